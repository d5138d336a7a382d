//! Runs the checks of one plugin, and turns what they give into results.

use std::time::{Duration, Instant};

use scrutineer_checks::internal::{Coverage, DRIFT, Scorer};
use scrutineer_checks::{Check, Finding, FindingKind, Units, Verdict};
use scrutineer_host::DeviceKind;

use super::digests::Recordings;
use super::missed::why_not_compared;
use super::shrink::{Failure, Shrinker, TimeBudget};
use super::{CheckJob, CheckPlan};
use crate::error::Error;
use crate::options::{Options, Origin, Repeat};
use crate::report::CheckResult;
use crate::runner::{JobError, Runner, Session};

/// One subject on one device.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) subject: &'a str,
    pub(crate) origin: Origin<'a>,
    pub(crate) device: DeviceKind,
}

impl<'a> Case<'a> {
    pub(crate) fn of(runner: &'a Runner<'_>, device: DeviceKind) -> Self {
        Self { subject: &runner.plugin().name, origin: runner.origin(), device }
    }

    /// The path of the subject's library, as a result has it.
    pub(crate) fn library(self) -> Option<String> {
        self.origin.library().map(|path| path.display().to_string())
    }

    /// A result with no advice and no repeat line.
    pub(crate) fn result(self, verdict: Verdict) -> CheckResult {
        CheckResult {
            library: self.library(),
            ..CheckResult::new(self.subject, self.device, verdict)
        }
    }

    /// What a line must say to run this case with `options`.
    pub(crate) fn repeat(self, options: Options, needs_kit: bool) -> Repeat<'a> {
        let Self { subject, origin, device } = self;
        Repeat { subject, origin, device, needs_kit, options }
    }
}

impl CheckPlan<'_> {
    /// Checks one plugin on each device, and adds an error if nothing was exercised or the
    /// plugin was rebuilt meanwhile.
    pub(crate) fn check_plugin(&self, runner: &Runner<'_>) -> Result<Vec<CheckResult>, Error> {
        let options = self.config.options.for_plugin(runner.plugin());
        let job = CheckJob { recordings: self.recordings_of(&runner.plugin().name) };
        let mut results = Vec::new();
        let mut coverage = Coverage::default();
        let shrink_time = &TimeBudget::default();
        for &device in &self.devices.kinds {
            let run =
                DeviceRun { plan: self, runner, job: &job, options: &options, device, shrink_time };
            coverage += run.run(&mut results)?;
        }
        let not_compared = why_not_compared(self, runner).map(Finding::fell_short);
        if not_compared.is_some() {
            results.retain(|result| result.check != DRIFT);
        }
        let drift_verdict = not_compared.map(|finding| Verdict::new(DRIFT, Err(finding)));
        let of_whole_plugin = [drift_verdict, coverage.verdict(), rebuild_verdict(runner)];
        for verdict in of_whole_plugin.into_iter().flatten() {
            let last_device = *self.devices.kinds.last().expect("a run has a device");
            let result = Case::of(runner, last_device).result(verdict);
            self.config.announce_result(&result);
            results.push(result);
        }
        Ok(results)
    }

    /// The part of the digests that is about one plugin, so that a worker is sent no more.
    fn recordings_of(&self, plugin: &str) -> Option<Recordings> {
        let all = self.checks.digests.as_ref()?.recordings();
        let own = all.iter().filter(|(name, _)| *name == plugin);
        Some(own.map(|(name, recording)| (name.clone(), recording.clone())).collect())
    }
}

/// An `error`, if the plugin's checks did not all run on one build.
fn rebuild_verdict(runner: &Runner<'_>) -> Option<Verdict> {
    let build = runner.build();
    let path = &build.replaced_file()?.path;
    let message = format!(
        "{path} has been replaced since the library was opened, so no one build was judged: run \
         the checks again"
    );
    let finding = Finding::new(FindingKind::Incomplete, message);
    Some(Verdict::new(CheckResult::COMPLETENESS, Err(finding)))
}

/// The checks of one plugin on one device.
struct DeviceRun<'a> {
    plan: &'a CheckPlan<'a>,
    runner: &'a Runner<'a>,
    job: &'a CheckJob,
    /// The options for this plugin alone.
    options: &'a Options,
    device: DeviceKind,
    shrink_time: &'a TimeBudget,
}

impl DeviceRun<'_> {
    fn run(&self, results: &mut Vec<CheckResult>) -> Result<Coverage, Error> {
        let selected = &self.plan.checks;
        let mut scorer = Scorer::new(&selected.selection);
        // A run that only loads a library must not set its plugins up.
        if !selected.registry.iter().any(|check| selected.selection.reports(check.name())) {
            return Ok(scorer.coverage());
        }
        let checks = self.plan.checks_on(self.runner.plugin(), self.device);
        let settings = self.plan.config.job_settings(self.options, self.device);
        self.runner.session(self.job, settings, |session| {
            self.announce_lengthy(session, &checks);
            session.start()?;
            for check in checks {
                let result = self.judge(session, &mut scorer, check);
                self.plan.config.announce_result(&result);
                results.push(result);
            }
            Ok(scorer.coverage())
        })
    }

    /// Lets the lengthy checks run beside the others. That is done however busy the cores are, so
    /// that no verdict depends on the load.
    fn announce_lengthy(&self, session: &mut dyn Session<CheckJob>, checks: &[&Check<Units>]) {
        let selection = &self.plan.checks.selection;
        let running = checks.iter().filter(|check| selection.runs(check.name()));
        let (lengthy, others): (Vec<&&Check<Units>>, Vec<_>) =
            running.partition(|check| check.goes_with_lengthy(self.runner.plugin()));
        if self.device == DeviceKind::Cpu && !lengthy.is_empty() && !others.is_empty() {
            session.announce(lengthy.iter().map(|check| check.name().to_owned()).collect());
        }
    }

    fn judge(
        &self,
        session: &mut dyn Session<CheckJob>,
        scorer: &mut Scorer<'_>,
        check: &Check<Units>,
    ) -> CheckResult {
        if let Err(reason) = scorer.admit(check) {
            return self.result(check, scorer.score(check, Err(reason)), self.options);
        }
        let judgement = session.ask(check.name().to_owned()).map_err(JobError::into_any_finding);
        let duration = session.last_duration();
        let start = Instant::now();
        let (judgement, smallest_options) = match judgement {
            Ok(pass) => (Ok(pass), None),
            Err(finding) => {
                let smallest = self.shrink(check, finding, duration);
                (Err(smallest.finding), Some(smallest.options))
            }
        };
        let mut verdict = scorer.score(check, judgement);
        verdict.seconds = (duration + start.elapsed()).as_secs_f64();
        self.result(check, verdict, smallest_options.as_ref().unwrap_or(self.options))
    }

    /// `cost` is how long the check took to give `finding`.
    fn shrink(&self, check: &Check<Units>, finding: Finding, cost: Duration) -> Failure {
        let config = self.plan.config;
        let failure = Failure { options: self.options.clone(), finding };
        let expects_failure = self.plan.checks.selection.expect_failure.contains_key(check.name());
        if expects_failure && Verdict::can_expect(failure.finding.kind) {
            return failure;
        }
        let run_again = |options: &Options, deadline| {
            let settings = config.job_settings(options, self.device);
            let answer = self.runner.session(self.job, settings, |session| {
                session.give_up_at(deadline);
                Ok(session.ask(check.name().to_owned()))
            });
            match answer {
                Ok(Err(JobError::Plugin(finding))) => Some(finding),
                _ => None,
            }
        };
        let keeps_setup = config.repeat_needs_kit(check.name());
        let shrinker = Shrinker { run_again: &run_again, keeps_setup };
        self.shrink_time.spend(|deadline| shrinker.shrink(failure, cost, deadline))
    }

    /// `options` are those that gave the verdict.
    fn result(&self, check: &Check<Units>, verdict: Verdict, options: &Options) -> CheckResult {
        let case = Case::of(self.runner, self.device);
        let mut result = case.result(verdict).with_advice_if_broken(check.about());
        if !result.status.is_ok() {
            let mut options = options.clone();
            options.checks = self.plan.checks.only(check.name());
            if check.name() != DRIFT {
                options.against = None;
            }
            let needs_kit = self.plan.config.repeat_needs_kit(check.name());
            result.repeat = Some(case.repeat(options, needs_kit).of_checks());
        }
        result
    }
}
