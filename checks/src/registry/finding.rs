//! What a check gives: a pass, or a finding that says why there is none.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Comparison, Evidence, Location, Picture, Status, Symptom};

/// What a check's body returns: a note of what it exercised, or why it did not pass.
pub type Outcome = Result<String, Finding>;

/// An [`Outcome`] whose pass may carry evidence too.
pub type Judgement = Result<Pass, Finding>;

/// What a check exercised, and how well the rule held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pass {
    /// What was exercised, for people.
    pub note: String,
    /// The numbers behind the note.
    pub evidence: Evidence,
}

impl Pass {
    /// A pass with a note and no evidence.
    pub fn new(note: impl Into<String>) -> Self {
        Self { note: note.into(), evidence: Evidence::default() }
    }

    /// Adds the comparison that came closest to failing.
    pub fn with_comparison(mut self, comparison: Option<Comparison>) -> Self {
        self.evidence.comparison = comparison;
        self
    }

    /// Adds a count to the details.
    pub fn with_count(mut self, name: &str, count: usize) -> Self {
        self.evidence.add_count(name, count);
        self
    }
}

/// What sort of thing a finding is. It is the field `kind` of a JSON report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// The subject broke the check's rule.
    BrokeRule,
    /// The subject's code returned an error.
    Failed,
    /// The subject's code panicked.
    Panicked,
    /// The subject's code ended its process, by a signal or by `exit`.
    Crashed,
    /// The subject's code did not return in time.
    TimedOut,
    /// The subject needs more memory or threads than the device has.
    TooLarge,
    /// The check passed, but was expected to fail.
    UnexpectedPass,

    /// The subject declined its settings or its files.
    Refused,
    /// A defect that another check is about left nothing to judge.
    Blocked,
    /// A plugin that runs before the subject failed.
    Upstream,
    /// A part of the run is missing, such as a shard or some seeds of a soak.
    Incomplete,
    /// The check did not get as far as it promises, and the user had not asked for less.
    FellShort,
    /// The subject could not be judged, for any other reason.
    Unjudged,

    /// There was nothing for the check to exercise.
    NothingToCheck,
    /// The user asked to skip the check.
    SkippedOnRequest,
    /// A quick run leaves the check out.
    LeftOut,
    /// The check was not run, since one that it depends on did not pass.
    NotRun,
    /// A kernel has an instruction that the emulator does not run.
    NotEmulated,
    /// The check applies, but the kit lacks the means to see what it is about.
    Unobserved,
}

impl FindingKind {
    /// The status of a check with such a finding, unless the user expects or requires another.
    pub fn status(self) -> Status {
        use FindingKind::*;
        match self {
            BrokeRule | Failed | Panicked | Crashed | TimedOut | TooLarge | UnexpectedPass => {
                Status::Fail
            }
            Refused | Blocked | Upstream | Incomplete | FellShort | Unjudged => Status::Error,
            NothingToCheck | SkippedOnRequest | LeftOut | NotRun | NotEmulated | Unobserved => {
                Status::Skip
            }
        }
    }

    /// Whether the subject broke the check's own rule, so that the check's cure applies.
    pub fn breaks_rule(self) -> bool {
        matches!(self, Self::BrokeRule | Self::TooLarge)
    }

    /// Whether the subject's code did not run to its end, so that no rule was judged.
    pub fn is_accident(self) -> bool {
        matches!(self, Self::Failed | Self::Panicked | Self::Crashed | Self::TimedOut)
    }
}

/// Why a check did not pass.
///
/// The message is for people. Code decides by the kind, the location and the evidence.
///
/// ```
/// use scrutineer_checks::{Finding, FindingKind};
///
/// let mut finding = Finding::Fail("the corner is open".to_owned());
/// finding.at.seed = Some(7);
/// assert_eq!(finding.kind, FindingKind::BrokeRule);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing happened.
    pub kind: FindingKind,
    /// What happened, for people.
    pub message: String,
    /// Where it happened.
    pub at: Box<Location>,
    /// The numbers and the picture behind the message.
    pub evidence: Box<Evidence>,
    /// The check that is about the root cause, if that is another one.
    pub caused_by: Option<String>,
    /// For [`FindingKind::Upstream`], what happened to the plugin that runs before the subject.
    pub upstream_kind: Option<FindingKind>,
    /// Whether it is a difference of digests, whose values a second run can show.
    #[serde(skip)]
    pub(crate) lacks_values: bool,
    /// The two runs that differ, if their writes were logged.
    #[serde(skip)]
    pub(crate) logged_runs: Option<Box<[LoggedRun; 2]>>,
    /// The line of the check that made the finding. It tells two failures of one check apart when
    /// neither has a location.
    made_at: Box<str>,
}

/// One env of a run whose writes were logged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedRun {
    /// The id of its device.
    pub(crate) device: u64,
    /// The length that the log had when its result was read.
    pub(crate) log_len: usize,
    pub(crate) envs: usize,
    pub(crate) env: usize,
}

/// The line that made a finding does not count, so a test can compare one with what it expects.
impl PartialEq for Finding {
    fn eq(&self, other: &Self) -> bool {
        let Self { kind, message, at, evidence, caused_by, upstream_kind, .. } = self;
        *kind == other.kind
            && *message == other.message
            && *at == other.at
            && *evidence == other.evidence
            && *caused_by == other.caused_by
            && *upstream_kind == other.upstream_kind
    }
}

#[allow(non_snake_case, reason = "these read as the three statuses that a finding can have")]
impl Finding {
    /// The subject broke the rule. Say what differed, and where.
    #[track_caller]
    pub fn Fail(message: String) -> Self {
        Self::new(FindingKind::BrokeRule, message)
    }

    /// There was nothing to exercise.
    pub fn Skip(reason: String) -> Self {
        Self::new(FindingKind::NothingToCheck, reason)
    }

    /// The subject could not be judged.
    pub fn Error(reason: String) -> Self {
        Self::new(FindingKind::Unjudged, reason)
    }
}

impl Finding {
    /// A finding with no location and no evidence.
    #[track_caller]
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            at: Box::default(),
            evidence: Box::default(),
            caused_by: None,
            upstream_kind: None,
            lacks_values: false,
            logged_runs: None,
            made_at: std::panic::Location::caller().to_string().into(),
        }
    }

    /// Says that nothing can be judged because of `cause`, which the check called `check` is about.
    pub fn blocked_by(check: &str, cause: impl fmt::Display) -> Self {
        Self::new(FindingKind::Blocked, format!("{cause}: see `{check}`")).caused_by(check)
    }

    /// Says that the check did not get as far as it promises. The message says how far it got, and
    /// what the user can do.
    pub fn fell_short(message: impl Into<String>) -> Self {
        Self::new(FindingKind::FellShort, message)
    }

    /// Says that the check applies, but that the kit cannot see what it is about.
    pub fn unobserved(reason: impl Into<String>) -> Self {
        Self::new(FindingKind::Unobserved, reason)
    }

    /// Says what was seen.
    pub fn with_symptom(mut self, symptom: Symptom) -> Self {
        self.evidence.symptom = Some(symptom);
        self
    }

    /// Sets where it happened.
    pub fn at(mut self, location: Location) -> Self {
        *self.at = location;
        self
    }

    /// Names the check that is about the root cause.
    pub fn caused_by(mut self, check: &str) -> Self {
        self.caused_by = Some(check.to_owned());
        self
    }

    /// Adds the comparison that failed.
    pub fn with_comparison(mut self, comparison: Option<Comparison>) -> Self {
        self.evidence.comparison = comparison;
        self
    }

    /// Adds a picture of what differed.
    pub fn with_picture(mut self, picture: Option<Picture>) -> Self {
        self.evidence.picture = picture;
        self
    }

    /// Adds a count to the details.
    pub fn with_count(mut self, name: &str, count: usize) -> Self {
        self.evidence.add_count(name, count);
        self
    }

    /// Replaces the message with what `reword` makes of it, and keeps every fact.
    pub fn reword(mut self, reword: impl FnOnce(String) -> String) -> Self {
        self.message = reword(self.message);
        self
    }

    /// Rewords a failure, and leaves an error or a skip as it is.
    pub fn reword_failure(self, reword: impl FnOnce(String) -> String) -> Self {
        if self.is_failure() { self.reword(reword) } else { self }
    }

    /// To the check that is about its cause, a failure of the subject's code is a broken rule.
    pub(super) fn found_by(mut self, check: &str) -> Self {
        if self.kind == FindingKind::Failed && self.caused_by.as_deref() == Some(check) {
            self.kind = FindingKind::BrokeRule;
            self.caused_by = None;
        }
        self
    }

    /// Puts `situation` before the message of a failure.
    pub(crate) fn when(self, situation: impl fmt::Display) -> Self {
        self.reword_failure(|cause| format!("{situation}, {cause}"))
    }

    /// Adds a sentence to the first line of a failure's message, which a traceback may follow.
    pub(crate) fn with_sentence(self, sentence: impl fmt::Display) -> Self {
        self.reword_failure(|message| {
            let (first_line, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
            format!("{first_line}. {sentence}{rest}")
        })
    }

    /// Puts `heading` and a colon before the message.
    pub(crate) fn headed(self, heading: impl fmt::Display) -> Self {
        self.reword(|detail| format!("{heading}: {detail}"))
    }

    /// Replaces the location with what `change` makes of it.
    pub(crate) fn relocate(mut self, change: impl FnOnce(Location) -> Location) -> Self {
        *self.at = change(*self.at);
        self
    }

    /// Whether it is a failure of a check's own rule, and no accident.
    pub(crate) fn broke_rule(&self) -> bool {
        self.kind.breaks_rule()
    }

    /// Whether the subject itself declined its settings or its files.
    pub(crate) fn is_refusal(&self) -> bool {
        self.kind == FindingKind::Refused
    }

    /// Whether it makes the check fail.
    pub fn is_failure(&self) -> bool {
        self.kind.status() == Status::Fail
    }

    /// Whether the subject could not be judged.
    pub fn is_error(&self) -> bool {
        self.kind.status() == Status::Error
    }

    /// Whether the check is skipped.
    pub fn is_skip(&self) -> bool {
        self.kind.status() == Status::Skip
    }

    /// Whether the subject, or a plugin that runs before it, is too large for the device.
    pub fn is_too_large(&self) -> bool {
        self.kind == FindingKind::TooLarge || self.upstream_kind == Some(FindingKind::TooLarge)
    }

    /// Whether both are likely to be the same bug: one kind and one cause, in one place.
    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.caused_by == other.caused_by
            && self.at.is_same_place(&other.at)
            && self.made_at == other.made_at
            && self.ending() == other.ending()
    }

    /// Whether both are accidents of one kind in one place, whichever checks met them.
    pub(super) fn is_same_accident(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.at, &other.at);
        let is_same_place = match (&ours.function, ours.line) {
            // One bad pointer, or a stack that is used up, crashes at any line of a function.
            (Some(_), _) => ours.function == theirs.function,
            (None, Some(_)) => ours.file == theirs.file && ours.line == theirs.line,
            (None, None) => ours.is_same_place(theirs),
        };
        self.kind == other.kind && is_same_place && self.ending() == other.ending()
    }

    /// For a crash, its details, which have the signal or the exit code.
    fn ending(&self) -> Option<&BTreeMap<String, u64>> {
        (self.kind == FindingKind::Crashed).then_some(&self.evidence.details)
    }
}

/// Returns a finding that the subject broke the rule, with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)+) => {
        return ::std::result::Result::Err($crate::Finding::Fail(::std::format!($($message)+)))
    };
}

/// Returns a finding that there was nothing to exercise, with a formatted reason.
#[macro_export]
macro_rules! skip {
    ($($reason:tt)+) => {
        return ::std::result::Result::Err($crate::Finding::Skip(::std::format!($($reason)+)))
    };
}

/// Returns a finding that the subject broke the rule at a location, with a formatted message.
macro_rules! fail_at {
    ($location:expr, $($message:tt)+) => {
        return Err($crate::registry::Finding::Fail(format!($($message)+)).at($location))
    };
}
pub(crate) use fail_at;
