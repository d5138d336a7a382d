//! Tells the user early that a run will be long, and how to ask for less.

use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::language;
use crate::options::Options;

/// A run that lasts longer gets the notice.
const USUAL_TIME: Duration = Duration::from_secs(5);
const NOTICE: &str = "scrutineer: this run will take a while, since a slow or large plugin is \
                      checked as far as any other. For a shorter run that checks less, use --quick \
                      or `Kit::quick`.";
const CLEAR_LINE: &str = "\r\x1b[2K";

/// Does a run with these `options`. If it proves long, that is said once for the process.
pub(crate) fn with_notice_if_long<T>(options: &Options, run: impl FnOnce() -> T) -> T {
    // Most runs of interpreted code take that long, and its manual says so.
    if options.quick || language::installed().is_some() {
        return run();
    }
    thread::scope(|threads| {
        // The sender is dropped when `run` returns or panics, which ends the wait.
        let (_running, ended) = mpsc::channel::<()>();
        // Without a thread the run is the same, and only has no notice.
        let _ = thread::Builder::new().spawn_scoped(threads, move || {
            if ended.recv_timeout(USUAL_TIME) == Err(RecvTimeoutError::Timeout) {
                static GIVEN: Once = Once::new();
                GIVEN.call_once(give_notice);
            }
        });
        run()
    })
}

/// Unlike `eprintln!`, this is not captured by a test harness.
fn give_notice() {
    let mut stderr = io::stderr().lock();
    // A progress bar may be on the line.
    let start = if stderr.is_terminal() { CLEAR_LINE } else { "" };
    let _ = writeln!(stderr, "{start}{NOTICE}");
}
