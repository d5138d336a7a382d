//! Whether a subject's checks, taken together, exercised anything.

use std::ops::AddAssign;

use crate::{Check, Contract, Status, Verdict};

/// What the checks of one subject came to. Add those of its devices together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "a subject on which nothing was exercised must get the verdict of this"]
pub struct Coverage {
    /// For checks of behaviour and for the others: `None` if none was tried, and else whether one
    /// reached a verdict.
    behaviour: Option<bool>,
    other: Option<bool>,
}

impl Coverage {
    pub(crate) fn count<C: Contract>(&mut self, check: &Check<C>, status: Status) {
        // A prerequisite that fails as expected still leaves everything unexercised.
        let judged = status != Status::Skip && !(status == Status::Xfail && check.is_prerequisite);
        let tally = if check.runs_subject { &mut self.behaviour } else { &mut self.other };
        *tally = Some(judged).max(*tally);
    }

    /// The `error` named `exercised`, if checks were tried and none exercised the subject.
    pub fn verdict(self) -> Option<Verdict> {
        (self.behaviour.or(self.other) == Some(false)).then(|| Verdict {
            check: "exercised".to_owned(),
            status: Status::Error,
            message:
                "every selected check that runs the subject was skipped, so nothing is known of it"
                    .into(),
            broke_rule: false,
            seconds: 0.0,
        })
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            behaviour: self.behaviour.max(other.behaviour),
            other: self.other.max(other.other),
        };
    }
}
