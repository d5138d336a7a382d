//! The gate through which the host enters Rust plugin code. No panic passes it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::{SCR_FAILED, SCR_OK, SCR_REFUSED, ScrHost, ScrStatus};
use crate::{Error, Result};

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    static PANIC_SITE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs plugin code and tells the host why it failed or panicked, if it did.
///
/// `place` says where the code had got to, as in " in env 3".
pub(crate) fn guard(
    host: &ScrHost,
    place: impl FnOnce() -> String,
    body: impl FnOnce() -> Result<()>,
) -> ScrStatus {
    let (status, message) = match catch(body) {
        Ok(Ok(())) => return SCR_OK,
        Ok(Err(Error::Refused(reason))) => (SCR_REFUSED, reason),
        Ok(Err(error)) => (SCR_FAILED, error.to_string()),
        Err(panic) => (SCR_FAILED, format!("panicked{}{panic}", place())),
    };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // SAFETY: the message is terminated and outlives the call.
    unsafe { (host.fail)(message.as_ptr()) };
    status
}

/// Runs `body`, turning a panic into " at file:line: message".
pub(crate) fn catch<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    install_hook();
    let outer = INSIDE.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    INSIDE.set(outer);
    result.map_err(|payload| {
        format!("{}: {}", PANIC_SITE.take().unwrap_or_default(), panic_message(&*payload))
    })
}

/// Only a hook learns where a panic was raised. Panics outside the gate go to the previous one.
fn install_hook() {
    static INSTALL: Once = Once::new();
    if std::thread::panicking() {
        return;
    }
    INSTALL.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if INSIDE.get() {
                PANIC_SITE
                    .set(info.location().map(|at| format!(" at {}:{}", at.file(), at.line())));
            }
            // Where panics abort, nothing else will get to report this one.
            if !INSIDE.get() || cfg!(panic = "abort") {
                previous(info);
            }
        }));
    });
}

/// Where a kernel failed, to follow "panicked": " in env 3, thread 7,".
pub fn describe_thread(env: usize, index: usize, threads_per_env: usize) -> String {
    if threads_per_env == 1 {
        format!(" in env {env}")
    } else {
        format!(" in env {env}, thread {index},")
    }
}

/// The text of a caught panic.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
}
