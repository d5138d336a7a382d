//! Watches the heap blocks of plugin code.
//!
//! Under a watch, the hooks put each block between margins of marks or between guard pages, and
//! fill it. A freed block is held back for a while. A misuse is noted and does no harm, so the
//! plugin goes on.

pub(super) mod allocator;
mod block;
mod fault;
mod memory;
mod plan;
mod table;
mod watch;

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use scopeguard::defer;
use scrutineer_host::scope;

use super::origin::Origin;
use super::{calls, pages, with_value};
pub(crate) use fault::{BlockFacts, Fault, Misuse, Seen};
pub(crate) use plan::{Fills, Plan};
use table::with_table;
use watch::Watch;

const NO_WATCH: usize = 0;

static PROCESS_WATCH: AtomicUsize = AtomicUsize::new(NO_WATCH);

thread_local! {
    static THREAD_WATCH: Cell<usize> = const { Cell::new(NO_WATCH) };
}

/// The id of the watch that this thread is under.
#[inline(always)]
fn current_watch() -> usize {
    match THREAD_WATCH.get() {
        NO_WATCH => PROCESS_WATCH.load(Relaxed),
        id => id,
    }
}

/// Watches the plugin code that this thread runs during `body`. It gets no guard pages, so any
/// program may do this.
pub(crate) fn watch_thread<T>(plan: &Plan, body: impl FnOnce() -> T) -> (T, Seen) {
    scope::ask_about_heap_with(allocator::watches_every_block);
    let id = with_table(|table| table.open(plan.without_guards()));
    defer! { with_table(|table| table.close(id)) }
    let result = with_value(&THREAD_WATCH, id, || scope::naming(body));
    (result, with_table(|table| table.inspect(id, |maker| maker == id)))
}

/// Watches plugin code on all threads from now on, in place of any earlier such watch. Guard pages
/// take over the process's faults for good, so only a worker may do this.
pub(crate) fn watch_process(plan: &Plan) {
    scope::ask_about_heap_with(allocator::watches_every_block);
    if plan.guard.is_some() {
        pages::handle_faults_for_good(open_guard_at);
    }
    with_table(|table| {
        let earlier = PROCESS_WATCH.swap(table.open(plan.clone()), Relaxed);
        table.close(earlier);
    });
}

/// Gives the blocks that come next as many guard pages as the first ones had.
pub(crate) fn renew_guards() {
    with_table(|table| table.watch(PROCESS_WATCH.load(Relaxed)).map(Watch::renew_guards));
}

/// All that the watch of the process has seen so far.
pub(crate) fn seen_in_process() -> Seen {
    with_table(|table| table.inspect(PROCESS_WATCH.load(Relaxed), |_| true))
}

/// Notes a stray access to `address` and opens its guard. Returns whether that was done.
fn open_guard_at(address: usize) -> bool {
    if table::is_locked_by_this_thread() {
        return false;
    }
    let by = calls::unwatched(Origin::here);
    with_table(|table| table.open_guard(PROCESS_WATCH.load(Relaxed), address, by))
}
