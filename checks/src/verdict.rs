//! What is reported of one check.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The rule was exercised and held.
    Pass,
    /// The rule was broken, an expected failure passed, or a required check was skipped.
    Fail,
    /// There was nothing to exercise, or the user asked to skip it.
    Skip,
    /// The rule was broken, as expected.
    Xfail,
    /// The subject could not be judged.
    Error,
}

impl Status {
    /// Whether a run with this result can still be green.
    pub fn is_ok(self) -> bool {
        !matches!(self, Self::Fail | Self::Error)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Xfail => "xfail",
            Self::Error => "error",
        })
    }
}

/// One check's result for one subject.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The check's name.
    pub check: String,
    /// How it ended.
    pub status: Status,
    /// What was exercised, or why it did not pass.
    pub message: String,
    /// Whether the subject broke the check's own rule, so that its cure applies.
    pub broke_rule: bool,
    /// How long it ran.
    pub seconds: f64,
}
