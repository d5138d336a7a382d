//! What is reported of one check.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Evidence, Finding, FindingKind, Judgement, Location};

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
    /// How the check ended.
    pub status: Status,
    /// What sort of finding there was. A pass has none.
    pub kind: Option<FindingKind>,
    /// What was exercised, or why the check did not pass.
    pub message: String,
    /// Where the finding is.
    pub at: Location,
    /// The numbers and the picture behind the message.
    pub evidence: Evidence,
    /// The check that is about the root cause, if that is another one.
    pub caused_by: Option<String>,
    /// How long the check ran.
    pub seconds: f64,
}

impl Verdict {
    /// The verdict of a check of which nothing special is expected.
    pub fn new(check: impl Into<String>, judgement: Judgement) -> Self {
        let check = check.into();
        match judgement {
            Ok(pass) => Self {
                check,
                status: Status::Pass,
                kind: None,
                message: pass.note,
                at: Location::default(),
                evidence: pass.evidence,
                caused_by: None,
                seconds: 0.0,
            },
            Err(finding) => Self {
                check,
                status: finding.kind.status(),
                kind: Some(finding.kind),
                message: finding.message,
                at: *finding.at,
                evidence: *finding.evidence,
                caused_by: finding.caused_by,
                seconds: 0.0,
            },
        }
    }

    /// Whether a failure of this kind can be an expected one. After a crash, a hang or a panic no
    /// rule was judged, so those cannot.
    #[doc(hidden)]
    pub fn can_expect(kind: FindingKind) -> bool {
        !matches!(kind, FindingKind::Crashed | FindingKind::TimedOut | FindingKind::Panicked)
    }

    /// Turns a failure into an expected one, and a pass into a failure. A crash, a hang or a panic
    /// stays a failure.
    pub fn expecting_failure(mut self, reason: &str) -> Self {
        match self.status {
            Status::Pass => {
                self.status = Status::Fail;
                self.kind = Some(FindingKind::UnexpectedPass);
                self.message = with_reason("passed, but was expected to fail", reason);
            }
            Status::Fail if !self.kind.is_none_or(Self::can_expect) => {
                let heading = "a crash, a hang or a panic cannot be expected, so mend or skip it";
                self.message = format!("{heading}; {}", self.message);
            }
            Status::Fail => {
                self.status = Status::Xfail;
                self.message = format!("{}; {}", with_reason("expected", reason), self.message);
            }
            Status::Skip | Status::Xfail | Status::Error => {}
        }
        self
    }

    /// Turns a skip into a failure.
    pub(super) fn required(mut self) -> Self {
        if self.status == Status::Skip {
            self.status = Status::Fail;
            self.message = format!("required, but not exercised: {}", self.message);
        }
        self
    }
}

impl Finding {
    /// Says that the user asked to skip a check. The reason may be empty.
    pub fn skipped_on_request(reason: &str) -> Self {
        Self::new(FindingKind::SkippedOnRequest, with_reason("skipped on request", reason))
    }
}

fn with_reason(what: &str, reason: &str) -> String {
    if reason.is_empty() { what.to_owned() } else { format!("{what}: {reason}") }
}
