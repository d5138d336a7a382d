//! Turns the status and message of plugin code into a result.

use std::cell::RefCell;
use std::ffi::c_char;

use scrutineer_sdk::abi::{SCR_OK, SCR_REFUSED, ScrStatus};

use super::read;
use crate::{Error, scope};

const MAX_MESSAGE: usize = 4096;

thread_local! {
    static MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// `ScrHost.fail`
pub(super) unsafe extern "C" fn fail(message: *const c_char) {
    scope::suspend(|| {
        // SAFETY: the plugin passes null or a terminated string.
        let message = unsafe { read::text(message) };
        let message = message.map(|message| message.chars().take(MAX_MESSAGE).collect());
        let _ = MESSAGE.try_with(|kept| kept.replace(message));
    });
}

/// The outcome of plugin code that has just returned `status` on this thread.
pub(super) fn outcome(status: ScrStatus) -> scrutineer_sdk::Result<()> {
    let message = MESSAGE.try_with(RefCell::take).ok().flatten();
    let message = || message.unwrap_or_else(|| format!("status {status}, with no message"));
    match status {
        SCR_OK => Ok(()),
        SCR_REFUSED => Err(scrutineer_sdk::Error::Refused(message())),
        _ => Err(scrutineer_sdk::Error::Failed(message())),
    }
}

/// The host's error for a failure of the plugin code called `code`.
pub(super) fn blame(code: &dyn std::fmt::Display, error: scrutineer_sdk::Error) -> Error {
    if let scrutineer_sdk::Error::Refused(reason) = error {
        return Error::Refused(reason);
    }
    let message = error.to_string();
    let has_verb = ["panicked", "failed at"].iter().any(|verb| message.starts_with(verb));
    let message = if has_verb { message } else { format!("failed: {message}") };
    Error::Plugin { code: code.to_string(), message }
}
