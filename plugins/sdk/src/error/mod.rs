//! What plugin code returns when it cannot go on.

mod failure;

use std::fmt::Display;
use std::panic::Location;

pub use failure::{FailedThread, Failure, SourceLine};

/// The result of plugin code.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why plugin code stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The plugin declines this setting or these files, which is no defect.
    #[error("{0}")]
    Refused(String),
    /// The plugin failed.
    #[error("{0}")]
    Failed(String),
    /// The plugin failed or panicked at a known place.
    #[error("{0}")]
    Located(Box<Failure>),
    /// The host refused a call. It knows the cause and the line, and reports them itself.
    #[error("the host refused a call: return this error and the host will report the cause")]
    Host,
}

impl Error {
    /// Declines a setting or a file. Say what would be accepted.
    pub fn refuse(reason: impl Display) -> Self {
        Self::Refused(reason.to_string())
    }

    /// Fails with `cause` and the caller's line.
    #[track_caller]
    pub fn fail(cause: impl Display) -> Self {
        Self::Located(Box::new(Failure {
            line: Some(Location::caller().into()),
            message: cause.to_string(),
            ..Failure::default()
        }))
    }
}
