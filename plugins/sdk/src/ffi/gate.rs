//! The gate through which the host enters Rust plugin code. No panic passes it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::mem::offset_of;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Once;

use crate::error::{Error, FailedThread, Failure, Result, SourceLine};
use crate::raw::{SCR_FAILED, SCR_OK, SCR_REFUSED, ScrFailure, ScrHost, ScrSite, ScrStatus};

thread_local! {
    /// Whether this thread is within [`catch`].
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    /// The line of the panic that is unwinding towards [`catch`].
    static PANIC_LINE: RefCell<Option<SourceLine>> = const { RefCell::new(None) };
}

/// Runs plugin code and tells the host why it failed or panicked, if it did.
pub(crate) fn guard(host: &ScrHost, body: impl FnOnce() -> Result<()>) -> ScrStatus {
    guard_kernel(host, || None, body)
}

/// Runs a kernel's threads and tells the host of a failure. After a panic, `reached` gives the
/// thread that was running.
pub(crate) fn guard_kernel(
    host: &ScrHost,
    reached: impl FnOnce() -> Option<FailedThread>,
    body: impl FnOnce() -> Result<()>,
) -> ScrStatus {
    match catch(body) {
        Ok(Ok(())) => return SCR_OK,
        Ok(Err(Error::Refused(reason))) => {
            report_message(host, &reason);
            return SCR_REFUSED;
        }
        Ok(Err(Error::Located(failure))) => report_failure(host, &failure),
        Ok(Err(error)) => report_message(host, &error.to_string()),
        Err(panic) => report_failure(host, &Failure { thread: reached(), ..panic }),
    }
    SCR_FAILED
}

fn report_message(host: &ScrHost, message: &str) {
    let message = terminated(message);
    // SAFETY: the message is terminated and outlives the call.
    unsafe { (host.fail)(message.as_ptr()) };
}

fn report_failure(host: &ScrHost, failure: &Failure) {
    if !has_fail_with(host) {
        return report_message(host, &failure.to_string());
    }
    let message = terminated(&failure.message);
    let site = match &failure.line {
        Some(SourceLine { file, number }) => {
            ScrSite { file: file.as_ptr().cast(), file_len: file.len() as u32, line: *number }
        }
        None => ScrSite { file: ptr::null(), file_len: 0, line: 0 },
    };
    let thread = failure.thread.unwrap_or(FailedThread { env: 0, index: 0, threads_per_env: 0 });
    let record = ScrFailure {
        size: size_of::<ScrFailure>(),
        message: message.as_ptr(),
        site,
        threads_per_env: thread.threads_per_env,
        env: thread.env,
        thread: thread.index,
        panicked: failure.is_panic,
    };
    // SAFETY: the host has this function, and the record's strings outlive the call.
    unsafe { (host.fail_with)(&record) };
}

fn terminated(message: &str) -> CString {
    CString::new(message.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs `body`, and returns a panic as a failure with its line.
pub(crate) fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Failure> {
    install_hook();
    let was_inside = INSIDE.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    INSIDE.set(was_inside);
    result.map_err(|payload| Failure {
        is_panic: true,
        thread: None,
        line: PANIC_LINE.take(),
        message: panic_message(&*payload).to_owned(),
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
                PANIC_LINE.set(info.location().map(SourceLine::from));
            }
            // Where panics abort, nothing else will get to report this one.
            if !INSIDE.get() || cfg!(panic = "abort") {
                previous(info);
            }
        }));
    });
}

/// The text of a caught panic.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    if let Some(literal) = payload.downcast_ref::<&str>() {
        return literal;
    }
    payload.downcast_ref::<String>().map_or("no message", String::as_str)
}

/// Whether `host` has the function `fail_with`, which the first hosts of ABI version 1 lack.
pub(crate) fn has_fail_with(host: &ScrHost) -> bool {
    host.size > offset_of!(ScrHost, fail_with)
}
