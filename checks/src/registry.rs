//! An ordered list of checks, and the rules for running it.

use std::time::Instant;

use scrutineer_host::Unknown;

use crate::{About, Check, Contract, Finding, Outcome, Selection, Status, Verdict};

/// The name under which a subject is reported if none of its checks exercised anything.
const NOTHING_EXERCISED: &str = "exercised";

/// The checks of the contract `C`, in the order in which they run.
#[derive(Debug)]
pub struct Registry<C: Contract>(Vec<Check<C>>);

impl<C: Contract> FromIterator<Check<C>> for Registry<C> {
    fn from_iter<I: IntoIterator<Item = Check<C>>>(checks: I) -> Self {
        Self(checks.into_iter().collect())
    }
}

impl<C: Contract> Registry<C> {
    /// Appends a check.
    pub fn add(&mut self, check: Check<C>) {
        self.0.push(check);
    }

    /// The manual entry of each check.
    pub fn entries(&self) -> impl Iterator<Item = &About> + Clone {
        self.0.iter().map(Check::about)
    }

    /// The check with this exact name.
    pub fn get(&self, name: &str) -> Result<&Check<C>, Unknown> {
        (self.0.iter().find(|check| check.about.name == name))
            .ok_or_else(|| Unknown::new("check", name, self.entries().map(|about| &about.name)))
    }

    /// Runs the selected checks on `subject`.
    pub fn run(
        &self,
        subject: &C::Subject<'_>,
        selection: &Selection,
    ) -> Result<Vec<Verdict>, Unknown> {
        let known: Vec<_> = self.entries().map(|about| about.name.as_str()).collect();
        let mut verdicts = Vec::new();
        self.drive(&selection.resolve(&known)?, |check| check.run(subject), |it| verdicts.push(it));
        Ok(verdicts)
    }

    /// Has `execute` run each check of a [resolved](Selection::resolve) selection, perhaps in
    /// another process, and passes each verdict to `emit` as it is reached.
    pub fn drive(
        &self,
        selection: &Selection,
        mut execute: impl FnMut(&Check<C>) -> Outcome,
        mut emit: impl FnMut(Verdict),
    ) {
        let mut unmet: Option<&str> = None;
        let (mut attempted, mut judged) = (false, false);
        for check in self.0.iter().filter(|check| selection.reports(&check.about.name)) {
            let (name, start) = (check.about.name.as_str(), Instant::now());
            let outcome = match (selection.skip_message(name), unmet) {
                (Some(message), _) => Err(Finding::Skip(message)),
                (None, Some(unmet)) => {
                    Err(Finding::Skip(format!("not run: `{unmet}` did not pass")))
                }
                (None, None) => execute(check),
            };
            if check.is_prerequisite && matches!(outcome, Err(Finding::Fail(_) | Finding::Error(_)))
            {
                unmet = Some(name);
            }
            let broke_rule = matches!(outcome, Err(Finding::Fail(_)));
            let (status, message) = selection.judge(name, outcome);
            attempted |= selection.runs(name);
            // A prerequisite that fails as expected still leaves everything unexercised.
            judged |= status != Status::Skip && !(status == Status::Xfail && check.is_prerequisite);
            let seconds = start.elapsed().as_secs_f64();
            emit(Verdict { check: name.to_owned(), status, message, broke_rule, seconds });
        }
        if attempted && !judged {
            emit(Verdict {
                check: NOTHING_EXERCISED.to_owned(),
                status: Status::Error,
                message: "no selected check exercised this subject: select one that applies".into(),
                broke_rule: false,
                seconds: 0.0,
            });
        }
    }
}
