//! Counts the threads that a plugin starts as plugin code, in a process that it has to itself.
//!
//! Such a thread never enters plugin code through the host, so it has no scope. But while the kit
//! keeps to one thread, any other can only be the plugin's.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use scopeguard::defer;
use scrutineer_host::scope;

static ARE_FOLLOWED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_THE_KITS: Cell<bool> = const { Cell::new(false) };
}

/// Counts every thread but this one as the plugin's from now on.
pub(crate) fn follow() {
    IS_THE_KITS.set(true);
    ARE_FOLLOWED.store(true, Relaxed);
}

/// Counts every thread but this one as the plugin's while `body` runs.
pub(crate) fn following<T>(body: impl FnOnce() -> T) -> T {
    follow();
    defer! {
        ARE_FOLLOWED.store(false, Relaxed);
        IS_THE_KITS.set(false);
    }
    body()
}

/// Whether this thread is followed as one that the plugin has started.
#[inline(always)]
pub(super) fn is_one() -> bool {
    ARE_FOLLOWED.load(Relaxed) && !IS_THE_KITS.get()
}

/// Whether this thread is running plugin code.
#[inline(always)]
pub(super) fn is_in_plugin() -> bool {
    scope::current().is_some() || is_one()
}
