//! Turns a batch that has failed into results, by running the checks themselves on its seeds.

use std::ops::Range;

use scrutineer_checks::internal::{BatchFailure, DETERMINISM};
use scrutineer_checks::{Selection, SoakRole, Status, Verdict};
use scrutineer_host::DeviceKind;

use crate::check::{Case, CheckPlan, KitConfig, registry};
use crate::error::Error;
use crate::options::{MIN_ENVS, Options};
use crate::report::CheckResult;
use crate::runner::Runner;

pub(super) struct Diagnoser<'a> {
    pub(super) config: &'a KitConfig,
    pub(super) runner: &'a Runner<'a>,
    pub(super) device: DeviceKind,
}

impl Diagnoser<'_> {
    /// Gives the failures that the checks find in a batch, shrunk.
    pub(super) fn run_checks(
        &self,
        first_seed: u64,
        envs: usize,
        failure: &BatchFailure,
    ) -> Result<Vec<CheckResult>, Error> {
        let checks = self.checks_that_explain();
        let options = Options { checks, ..self.options_for(first_seed, Some(envs)) };
        let config = self.config.with_options(options).without_listeners();
        let mut results = CheckPlan::new(&config)?.check_plugin(self.runner)?;
        self.runner.require_pinned_build()?;
        results.retain(|result| !result.status.is_ok());
        // Errors beside a failure only point to it.
        let has_failure = results.iter().any(|result| result.status == Status::Fail);
        if has_failure || failure.finding.is_failure() {
            results.retain(|result| result.status == Status::Fail);
        }
        Ok(results)
    }

    /// Reports a failure among `seeds` that the checks did not show again. Its repeat is a soak
    /// from `first_seed`, in batches of `envs`.
    pub(super) fn as_seen(
        &self,
        failure: &BatchFailure,
        seeds: &Range<u64>,
        first_seed: u64,
        envs: Option<usize>,
    ) -> Result<CheckResult, Error> {
        let finding = failure.finding.clone().reword(|message| {
            let range = format!("{} to {}", seeds.start, seeds.end - 1);
            format!("among seeds {range}, {message}. The checks alone did not show it again")
        });
        let case = Case::of(self.runner, self.device);
        let result = case.result(Verdict::new(&failure.check, Err(finding)));
        let registry = registry(&self.config.extras.extension, None);
        let result = result
            .with_advice_if_broken(registry.get(&failure.check)?.about(), self.runner.language());

        let skip = self.config.options.checks.skip.clone();
        let checks = Selection { skip, ..Selection::default() };
        let options = Options { checks, ..self.options_for(first_seed, envs) };
        let repeat = case.repeat(options, self.config.repeat_needs_kit(&failure.check));
        Ok(CheckResult { repeat: Some(repeat.of_soak(seeds.end - first_seed)), ..result })
    }

    /// The checks of the soak, and those that a difference between its two runs may stand for.
    fn checks_that_explain(&self) -> Selection {
        let of_soak = &self.config.options.checks;
        let mut only = Vec::new();
        for check in registry(&self.config.extras.extension, None).iter() {
            let explains = check.soak_role() == Some(SoakRole::Explainer);
            if of_soak.runs(check.name()) || (explains && of_soak.runs(DETERMINISM)) {
                only.push(check.name().to_owned());
            }
        }
        Selection { only, ..Selection::default() }
    }

    fn options_for(&self, first_seed: u64, envs: Option<usize>) -> Options {
        let envs = envs.map(|envs| envs.max(MIN_ENVS));
        Options { seeds: vec![first_seed], envs, ..self.config.options.clone() }
    }
}
