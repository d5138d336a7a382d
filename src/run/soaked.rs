//! Turns what a soak saw into results.

use std::ops::Range;

use scrutineer_checks::{Check, Exhibit, Finding, Suspicion, Tally, Units};
use scrutineer_sdk::Declaration;

use super::{Case, Origin, Run, repeat};
use crate::CheckResult;

impl Run<'_> {
    fn soak_case<'c>(&self, plugin: &'c Declaration, origin: Origin<'c>) -> Case<'c> {
        let options = self.kit.options.clone();
        Case {
            subject: &plugin.name,
            plugin: Some(plugin),
            origin,
            device: self.devices[0],
            options,
        }
    }

    /// For each selected check that has none of the `failures`, what the `tally` says of it.
    pub(crate) fn tallied(
        &self,
        plugin: &Declaration,
        origin: Origin<'_>,
        tally: &Tally,
        failures: &[CheckResult],
    ) -> Vec<CheckResult> {
        let (case, mut results) = (self.soak_case(plugin, origin), Vec::new());
        let belongs = |check: &Check<Units>| {
            self.applies(check, plugin) && failures.iter().all(|it| it.check != check.about().name)
        };
        let outcome = |check: &Check<Units>| match tally.exercised.get(&check.about().name) {
            Some(envs) => Ok(format!("holds for {envs} valid envs")),
            None => Err((tally.idle.get(&check.about().name).cloned())
                .unwrap_or_else(|| Finding::Skip("no batch passed".to_owned()))),
        };
        let mut add = |verdict| results.push(self.result(&case, None, verdict, Exhibit::default()));
        let coverage = self.units.drive(&self.selection, belongs, outcome, &mut add);
        coverage.verdict().into_iter().filter(|_| failures.is_empty()).for_each(add);
        results
    }

    /// For what only `batch` has shown, in a soak from this kit's seed.
    pub(crate) fn suspected(
        &self,
        plugin: &Declaration,
        origin: Origin<'_>,
        suspicion: &Suspicion,
        batch: Range<u64>,
    ) -> Vec<CheckResult> {
        let (case, mut results) = (self.soak_case(plugin, origin), Vec::new());
        let repeat = Some(repeat::of_soak(
            &case,
            self.needs_kit(&suspicion.check),
            batch.end - case.options.seeds[0],
        ));
        let _ = self.units.drive(
            &Default::default(),
            |check| check.about().name == suspicion.check,
            |_| Err(suspicion.finding.clone()),
            |verdict| {
                let about = self.units.get(&verdict.check).ok().map(Check::about);
                let result = self.result(&case, about, verdict, Exhibit::default());
                let message = format!(
                    "among seeds {} to {}, {}. The checks alone did not show it again",
                    batch.start,
                    batch.end - 1,
                    result.message
                );
                results.push(CheckResult { repeat: repeat.clone(), message, ..result });
            },
        );
        results
    }
}
