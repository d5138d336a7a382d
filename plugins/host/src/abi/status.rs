//! Turns the status of plugin code, and what it reported, into a result.

use std::cell::RefCell;
use std::ffi::c_char;

use scrutineer_sdk::Error as PluginError;
use scrutineer_sdk::abi::{FailedThread, Failure, SourceLine};
use scrutineer_sdk::abi::{SCR_OK, SCR_REFUSED, ScrFailure, ScrStatus};

use super::read;
use crate::Error;
use crate::scope::{self, ToCode};

const MAX_MESSAGE: usize = 4096;

/// What plugin code said before it returned a failure.
enum Report {
    Message(String),
    Record(Failure),
}

thread_local! {
    static REPORT: RefCell<Option<Report>> = const { RefCell::new(None) };
}

/// `ScrHost.fail`
pub(super) unsafe extern "C" fn fail(message: *const c_char) {
    scope::suspend(|| {
        // SAFETY: the plugin passes null or a terminated string.
        let message = unsafe { read_message(message) };
        keep(message.map(Report::Message));
    });
}

/// `ScrHost.fail_with`
pub(super) unsafe extern "C" fn fail_with(failure: *const ScrFailure) {
    scope::suspend(|| {
        // SAFETY: the plugin passes null or a record that keeps the rules of the ABI.
        let report = match unsafe { read_failure(failure) } {
            Ok(failure) => Report::Record(failure),
            Err(malformed) => Report::Message(malformed.to_string()),
        };
        keep(Some(report));
    });
}

fn keep(report: Option<Report>) {
    let _ = REPORT.try_with(|kept| kept.replace(report));
}

/// # Safety
/// `raw` must be null or a terminated string.
unsafe fn read_message(raw: *const c_char) -> Option<String> {
    // SAFETY: passed on from the caller.
    let message = unsafe { read::text(raw) }?;
    Some(message.chars().take(MAX_MESSAGE).collect())
}

/// # Safety
/// `raw` must be null or a record that keeps the rules of the ABI.
unsafe fn read_failure(raw: *const ScrFailure) -> crate::Result<Failure> {
    // SAFETY: passed on from the caller.
    let raw = unsafe { read::sized(raw, "ScrFailure") }?;
    // SAFETY: passed on from the caller.
    let message = unsafe { read_message(raw.message) }.unwrap_or_else(|| "no message".to_owned());
    let mut failure = Failure { is_panic: raw.panicked, message, ..Failure::default() };
    if !raw.site.file.is_null() {
        // SAFETY: passed on from the caller.
        let site = unsafe { read::site(raw.site) };
        failure.line = Some(SourceLine { file: site.file.to_string(), number: site.line });
    }
    if raw.threads_per_env > 0 {
        let ScrFailure { env, thread: index, threads_per_env, .. } = raw;
        failure.thread = Some(FailedThread { env, index, threads_per_env });
    }
    Ok(failure)
}

/// The outcome of plugin code that has just returned `status` on this thread.
pub(super) fn outcome(status: ScrStatus) -> scrutineer_sdk::Result<()> {
    let report = REPORT.try_with(RefCell::take).ok().flatten();
    if status == SCR_OK {
        return Ok(());
    }
    let report =
        report.unwrap_or_else(|| Report::Message(format!("status {status}, with no message")));
    Err(match report {
        Report::Message(reason) if status == SCR_REFUSED => PluginError::Refused(reason),
        Report::Record(failure) if status == SCR_REFUSED => PluginError::Refused(failure.message),
        Report::Message(message) => PluginError::Failed(message),
        Report::Record(failure) => PluginError::Located(Box::new(failure)),
    })
}

/// The host's error for a failure of the plugin's `code`.
pub(super) fn blame(code: &dyn ToCode, error: PluginError) -> Error {
    let failure = match error {
        PluginError::Refused(reason) => return Error::Refused(reason),
        PluginError::Located(failure) => *failure,
        other => Failure { message: other.to_string(), ..Failure::default() },
    };
    Error::reported(code.to_code(), failure)
}
