//! Turns what the checks of one subject gave into verdicts, wherever those checks ran.

use std::ops::AddAssign;

use super::{Check, Contract, Finding, FindingKind, Judgement, Selection, Status, Verdict};

/// A crash that so many checks in a row have met would stop most others too.
const MAX_CHECKS_WITH_ONE_CRASH: usize = 3;

/// A crash, an exception or another accident, and the checks that have met it.
#[derive(Debug)]
struct Accident {
    finding: Finding,
    first_check: String,
    /// The checks that have met it since one last passed.
    checks: usize,
}

/// Follows the checks of one subject in their order.
#[derive(Debug)]
pub struct Scorer<'s> {
    selection: &'s Selection,
    /// The prerequisite that did not pass.
    unmet: Option<String>,
    /// The check that is about the reason for that, if there is one.
    cause_of_unmet: Option<String>,
    follows_causes: bool,
    accidents: Vec<Accident>,
    coverage: Coverage,
}

impl<'s> Scorer<'s> {
    /// The selection must be [resolved](Selection::resolve).
    pub fn new(selection: &'s Selection) -> Self {
        Self {
            selection,
            unmet: None,
            cause_of_unmet: None,
            follows_causes: false,
            accidents: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    /// Lets the check that is about the failure of a prerequisite run all the same. A fault in CUDA
    /// code stops any run, and must still be reported under its own rule.
    pub fn following_causes(self) -> Self {
        Self { follows_causes: true, ..self }
    }

    /// Gives the reason why `check` is not to be run, if there is one.
    pub fn admit<C: Contract>(&self, check: &Check<C>) -> Result<(), Finding> {
        if let Some(reason) = self.selection.skip.get(check.name()) {
            return Err(Finding::skipped_on_request(reason));
        }
        if self.follows_causes && self.cause_of_unmet.as_deref() == Some(check.name()) {
            return Ok(());
        }
        if let Some(unmet) = &self.unmet {
            let message = format!("not run: `{unmet}` did not pass");
            return Err(Finding::new(FindingKind::NotRun, message).caused_by(unmet));
        }
        match self.accidents.iter().find(|accident| accident.would_stop(check)) {
            Some(Accident { first_check, .. }) => {
                let message = format!("not run: it would meet what stopped `{first_check}`");
                Err(Finding::new(FindingKind::NotRun, message).caused_by(first_check))
            }
            None => Ok(()),
        }
    }

    /// Whether `finding` is an accident that an earlier check has met.
    pub fn has_met(&self, finding: &Finding) -> bool {
        self.accidents.iter().any(|accident| accident.is(finding))
    }

    /// Keeps a new accident. One that is known becomes an error that points to its first check.
    fn note_accident(&mut self, check: &str, finding: Finding) -> Finding {
        if !finding.kind.is_accident() || finding.caused_by.is_some() {
            return finding;
        }
        let Some(known) = self.accidents.iter_mut().find(|accident| accident.is(&finding)) else {
            let first_check = check.to_owned();
            self.accidents.push(Accident { finding: finding.clone(), first_check, checks: 1 });
            return finding;
        };
        known.checks += 1;
        if finding.kind != FindingKind::Crashed {
            return finding.caused_by(&known.first_check);
        }
        Finding::blocked_by(&known.first_check, "it meets the same crash")
    }

    /// Gives the verdict of `check`, by what the selection expects of it.
    pub fn score<C: Contract>(&mut self, check: &Check<C>, judgement: Judgement) -> Verdict {
        let name = check.name();
        if check.is_prerequisite()
            && let Err(finding) = &judgement
            && !finding.is_skip()
        {
            self.unmet = Some(name.to_owned());
            self.cause_of_unmet.clone_from(&finding.caused_by);
        }
        if judgement.is_ok() {
            let ongoing = self.accidents.iter_mut();
            for accident in ongoing.filter(|accident| accident.checks < MAX_CHECKS_WITH_ONE_CRASH) {
                accident.checks = 0;
            }
        }
        let judgement = judgement.map_err(|finding| self.note_accident(name, finding));
        let verdict = Verdict::new(name, judgement);
        let verdict = match self.selection.expect_failure.get(name) {
            Some(reason) => verdict.expecting_failure(reason),
            None => verdict,
        };
        let verdict = if self.selection.requires(name) { verdict.required() } else { verdict };
        if self.selection.runs(name) {
            self.coverage.count(check, verdict.status);
        }
        verdict
    }

    /// Whether a prerequisite has not passed.
    pub fn is_blocked(&self) -> bool {
        self.unmet.is_some()
    }

    /// What the checks so far have exercised.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }
}

impl Accident {
    fn is(&self, finding: &Finding) -> bool {
        self.finding.is_same_accident(finding)
    }

    /// Whether `check` would most likely only meet this accident again.
    fn would_stop<C: Contract>(&self, check: &Check<C>) -> bool {
        match self.finding.kind {
            // Each meeting would cost a whole timeout.
            FindingKind::TimedOut => check.runs_subject(),
            FindingKind::Crashed if check.explains_crashes() => false,
            FindingKind::Crashed => {
                check.runs_subject() && self.checks >= MAX_CHECKS_WITH_ONE_CRASH
            }
            _ => false,
        }
    }
}

/// How far a group of checks has got. The order is that of progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    #[default]
    NoneTried,
    AllSkipped,
    OneJudged,
}

/// Whether a subject's checks, taken together, exercised anything. Add those of its devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "a subject on which nothing was exercised must get the verdict of this"]
pub struct Coverage {
    /// The checks that run the subject.
    behaviour: Progress,
    /// The checks that only look at its code.
    code: Progress,
}

impl Coverage {
    /// The name of the result that says that nothing was exercised.
    pub const CHECK: &str = "exercised";

    fn count<C: Contract>(&mut self, check: &Check<C>, status: Status) {
        // A prerequisite that fails as expected still leaves everything unexercised.
        let is_expected_block = status == Status::Xfail && check.is_prerequisite();
        let progress = if status == Status::Skip || is_expected_block {
            Progress::AllSkipped
        } else {
            Progress::OneJudged
        };
        let group = if check.runs_subject() { &mut self.behaviour } else { &mut self.code };
        *group = progress.max(*group);
    }

    /// An `error`, if checks were tried and none exercised the subject.
    pub fn verdict(self) -> Option<Verdict> {
        let progress = match self.behaviour {
            Progress::NoneTried => self.code,
            tried => tried,
        };
        if progress != Progress::AllSkipped {
            return None;
        }
        let message =
            "every selected check that runs the subject was skipped, so nothing is known of it";
        Some(Verdict::new(Self::CHECK, Err(Finding::Error(message.to_owned()))))
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        self.behaviour = self.behaviour.max(other.behaviour);
        self.code = self.code.max(other.code);
    }
}
