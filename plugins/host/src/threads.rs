//! Starts the threads on which plugin code runs.
//!
//! Each has room for large locals, and its work counts as progress of the thread that started it.

use std::cell::Cell;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::{io, panic};

use rayon::ThreadPoolBuilder;

use crate::scope::Progress;

/// Twice the usual stack of a main thread, so that plugin code has all of that to itself.
pub const STACK_BYTES: usize = 16 << 20;

thread_local! {
    static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) };
}

/// Starts `body` on a new thread of `scope`.
pub fn try_spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    let mut builder = thread::Builder::new().stack_size(STACK_BYTES);
    // A panic then names the test that it belongs to.
    if let Some(name) = thread::current().name() {
        builder = builder.name(name.to_owned());
    }
    let progress = Progress::current();
    builder.spawn_scoped(scope, move || {
        HAS_LARGE_STACK.set(true);
        Progress::counting(progress.as_ref(), body)
    })
}

/// Does as [`try_spawn`], and panics if the system has no thread to give.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    try_spawn(scope, body).expect("the system refused a thread")
}

/// Waits for `thread`, and passes its panic on.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `body` on a new thread, and waits for it.
pub fn on_new_thread<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| join(spawn(scope, body)))
}

/// Runs `body` on this thread if it was started here, and otherwise on a new one.
pub fn with_large_stack<T: Send>(body: impl FnOnce() -> T + Send) -> io::Result<T> {
    if HAS_LARGE_STACK.get() {
        return Ok(body());
    }
    thread::scope(|scope| try_spawn(scope, body).map(join))
}

/// Begins a pool for plugin code. Each task must run in [`Progress::counting`].
pub fn pool_builder() -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().stack_size(STACK_BYTES)
}

/// Gives each of `items` to `work` on a thread of its own. The results are in the same order.
pub fn map_at_once<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let running: Vec<_> =
            items.into_iter().map(|item| spawn(scope, move || work(item))).collect();
        running.into_iter().map(join).collect()
    })
}
