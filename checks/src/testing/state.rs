//! Keeps a test from changing the process for the tests after it.

use parking_lot::ReentrantMutex;

use crate::system::state::ProcessState;

/// Guarded code takes turns, so that no guard sees the changes of another guard's code.
static TURN: ReentrantMutex<()> = ReentrantMutex::new(());

/// Runs `body` and sets back what it changed of the state that `process.state` watches, even after
/// a panic. Gives the changes in words.
///
/// Guarded code takes turns, but a change that an unguarded test makes meanwhile is set back too.
/// The standard streams and the thread's processors are not set back.
///
/// ```
/// # use scrutineer_checks::testing::*;
/// let before = std::env::current_dir()?;
/// let (_, changes) = restore_process_state(|| std::env::set_current_dir("/"));
/// assert_eq!(changes, ["changed the working directory"]);
/// assert_eq!(std::env::current_dir()?, before);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn restore_process_state<T>(body: impl FnOnce() -> T) -> (T, Vec<String>) {
    let _turn = TURN.lock();
    let before = ProcessState::now();
    let mut changes = Vec::new();
    let result = {
        let _restore = scopeguard::guard((), |()| {
            let now = ProcessState::now();
            for change in now.changes_since(&before) {
                before.restore(change.aspect, &now);
                changes.push(change.deed);
            }
        });
        body()
    };
    (result, changes)
}

/// Runs `body` within [`restore_process_state`], and panics if it changed anything.
///
/// ```should_panic
/// # use scrutineer_checks::testing::*;
/// guard_process_state(|| std::env::set_current_dir("/").unwrap());
/// ```
#[track_caller]
pub fn guard_process_state<T>(body: impl FnOnce() -> T) -> T {
    let (result, changes) = restore_process_state(body);
    assert!(
        changes.is_empty(),
        "the guarded code {}, which has been set back",
        changes.join(" and ")
    );
    result
}
