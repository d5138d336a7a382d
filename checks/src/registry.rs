//! An ordered list of checks, and the rules for running it.

use std::time::Instant;

use scrutineer_host::Unknown;

use crate::{About, Check, Contract, Coverage, Finding, Outcome, Selection, Verdict};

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
        let selection = selection.resolve(&known)?;
        let applies =
            |check: &Check<C>| C::declaration(subject).is_none_or(|it| check.applies_to(it));
        let coverage =
            self.drive(&selection, applies, |check| check.run(subject), |it| verdicts.push(it));
        verdicts.extend(coverage.verdict());
        Ok(verdicts)
    }

    /// Has `execute` run each check that is in a [resolved](Selection::resolve) selection and
    /// `belongs` here, perhaps in another process. Passes each verdict to `emit` as it is reached.
    pub fn drive(
        &self,
        selection: &Selection,
        belongs: impl Fn(&Check<C>) -> bool,
        mut execute: impl FnMut(&Check<C>) -> Outcome,
        mut emit: impl FnMut(Verdict),
    ) -> Coverage {
        let (mut unmet, mut coverage): (Option<&str>, _) = (None, Coverage::default());
        for check in
            self.0.iter().filter(|check| selection.reports(&check.about.name) && belongs(check))
        {
            let (name, start) = (check.about.name.as_str(), Instant::now());
            let outcome = match (selection.skip_message(name), unmet) {
                (Some(message), _) => Err(Finding::Skip(message)),
                (None, Some(unmet)) => {
                    Err(Finding::Skip(format!("not run: `{unmet}` did not pass")))
                }
                (None, None) => execute(check),
            };
            if check.is_prerequisite && !matches!(outcome, Ok(_) | Err(Finding::Skip(_))) {
                unmet = Some(name);
            }
            let broke_rule = matches!(outcome, Err(Finding::Fail(_)));
            let (status, message) = selection.judge(name, outcome);
            if selection.runs(name) {
                coverage.count(check, status);
            }
            let seconds = start.elapsed().as_secs_f64();
            emit(Verdict { check: name.to_owned(), status, message, broke_rule, seconds });
        }
        coverage
    }
}
