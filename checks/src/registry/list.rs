//! An ordered list of checks.

use std::time::Instant;

use scrutineer_host::Unknown;

use super::{About, Check, Contract, Scorer, Selection, Verdict};

/// The checks of the contract `C`, in the order in which they run.
#[derive(Debug)]
pub struct Registry<C: Contract>(Vec<Check<C>>);

impl<C: Contract> FromIterator<Check<C>> for Registry<C> {
    fn from_iter<I: IntoIterator<Item = Check<C>>>(checks: I) -> Self {
        Self(checks.into_iter().collect())
    }
}

impl<C: Contract> Clone for Registry<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<C: Contract> Registry<C> {
    /// Appends a check.
    pub fn add(&mut self, check: Check<C>) {
        self.0.push(check);
    }

    /// Adds a check before the lengthy ones, so that it runs while a second worker has those.
    #[doc(hidden)]
    pub fn add_before_lengthy(&mut self, check: Check<C>) {
        let place = self.0.iter().position(Check::is_lengthy).unwrap_or(self.0.len());
        self.0.insert(place, check);
    }

    /// Adds a check of interpreted plugins. For those, it takes the place of any with its name.
    #[doc(hidden)]
    pub fn add_for_interpreted(&mut self, check: Check<C>) {
        match self.0.iter_mut().find(|known| known.name() == check.name()) {
            Some(known) => known.set_stand_in(check),
            None => self.add_before_lengthy(check),
        }
    }

    /// Every check.
    pub fn iter(&self) -> std::slice::Iter<'_, Check<C>> {
        self.0.iter()
    }

    /// The manual entry of each check.
    pub fn entries(&self) -> impl Iterator<Item = &About> + Clone {
        self.iter().map(Check::about)
    }

    /// The check with this exact name.
    pub fn get(&self, name: &str) -> Result<&Check<C>, Unknown> {
        let found = self.iter().find(|check| check.name() == name);
        found.ok_or_else(|| Unknown::new("check", name, self.iter().map(Check::name)))
    }

    /// Runs the selected checks on `subject`.
    pub fn run(
        &self,
        subject: &C::Subject<'_>,
        selection: &Selection,
    ) -> Result<Vec<Verdict>, Unknown> {
        let names: Vec<_> = self.iter().map(Check::name).collect();
        let selection = selection.resolve(&names)?;
        let mut scorer = Scorer::new(&selection);
        let mut verdicts = Vec::new();
        for check in self.iter() {
            let applies = C::declaration(subject).is_none_or(|plugin| check.applies_to(plugin));
            if !applies || !selection.reports(check.name()) {
                continue;
            }
            let start = Instant::now();
            let judgement = scorer.admit(check).and_then(|()| check.run(subject));
            let mut verdict = scorer.score(check, judgement);
            verdict.seconds = start.elapsed().as_secs_f64();
            verdicts.push(verdict);
        }
        verdicts.extend(scorer.coverage().verdict());
        Ok(verdicts)
    }
}
