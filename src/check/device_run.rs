//! Runs checks of one plugin on one device, and turns what they give into results.

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};

use scrutineer_checks::internal::{Coverage, DRIFT, Scorer};
use scrutineer_checks::{AuthorLanguage, Check, Finding, FindingKind, Location, Units, Verdict};
use scrutineer_host::DeviceKind;

use super::job::{Request, run_check};
use super::shrink::{Failure, Shrinker, TimeBudget};
use super::{CheckJob, CheckPlan, source};
use crate::error::Error;
use crate::options::{Options, Origin, Repeat};
use crate::report::CheckResult;
use crate::runner::{JobError, Runner, Session};

const DEBUGGING: &str = "Add --in-process to the repeat, and put `gdb --args` before it.";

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
        Repeat { subject, origin, device, needs_kit, options, plugin: None }
    }
}

/// What some checks of one plugin gave.
#[derive(Default)]
pub(super) struct Checked {
    pub(super) results: Vec<CheckResult>,
    pub(super) coverage: Coverage,
}

impl Checked {
    pub(super) fn append(&mut self, other: Self) {
        self.results.extend(other.results);
        self.coverage += other.coverage;
    }
}

/// The checks of one plugin on one device.
#[derive(Clone, Copy)]
pub(super) struct DeviceRun<'a> {
    pub(super) plan: &'a CheckPlan<'a>,
    pub(super) runner: &'a Runner<'a>,
    pub(super) job: &'a CheckJob,
    /// The options for this plugin alone.
    pub(super) options: &'a Options,
    pub(super) device: DeviceKind,
    pub(super) shrink_time: &'a TimeBudget,
}

impl<'a> DeviceRun<'a> {
    /// Gives `body` a session that has started, and in which it will ask for about these `checks`.
    pub(super) fn session<T: Send>(
        &self,
        checks: &[&Check<Units>],
        body: impl FnOnce(&mut dyn Session<CheckJob>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let settings = self.plan.config.job_settings(self.options, self.device);
        self.runner.session(self.job, settings, |session| {
            self.announce_lengthy(session, checks);
            session.start()?;
            body(session)
        })
    }

    pub(super) fn scorer(&self) -> Scorer<'a> {
        let scorer = Scorer::new(&self.plan.checks.selection);
        if self.device.runs_cuda() { scorer.following_causes() } else { scorer }
    }

    /// Runs `checks`, and announces each result.
    pub(super) fn judge_all(
        &self,
        session: &mut dyn Session<CheckJob>,
        mut scorer: Scorer<'_>,
        checks: &[&Check<Units>],
    ) -> Checked {
        let mut results = Vec::new();
        for check in checks {
            let result = self.judge(session, &mut scorer, check);
            self.plan.config.announce_result(&result);
            results.push(result);
        }
        Checked { results, coverage: scorer.coverage() }
    }

    /// Skips `checks` for `reason`, and announces each result.
    pub(super) fn skip_all(&self, checks: &[&Check<Units>], reason: &str) -> Checked {
        let mut scorer = self.scorer();
        let mut results = Vec::new();
        for check in checks {
            let judgement = scorer.admit(check).and(Err(Finding::unobserved(reason)));
            let result = self.result(check, scorer.score(check, judgement), self.options);
            self.plan.config.announce_result(&result);
            results.push(result);
        }
        Checked { results, coverage: scorer.coverage() }
    }

    /// Lets the lengthy checks run beside the others. That is done however busy the cores are, so
    /// that no verdict depends on the load.
    fn announce_lengthy(&self, session: &mut dyn Session<CheckJob>, checks: &[&Check<Units>]) {
        let selection = &self.plan.checks.selection;
        let running = checks.iter().filter(|check| selection.runs(check.name()));
        let (lengthy, others): (Vec<&&Check<Units>>, Vec<_>) =
            running.partition(|check| check.goes_with_lengthy(self.runner.plugin()));
        if self.device == DeviceKind::Cuda || others.is_empty() {
            return;
        }
        // On the emulator, the last check takes as long as the other lengthy ones together.
        let is_last_alone = self.device == DeviceKind::Emulated;
        let (first, last) = lengthy.split_at(lengthy.len().saturating_sub(is_last_alone.into()));
        for share in [first, last].into_iter().filter(|share| !share.is_empty()) {
            let requests = share.iter().map(|check| Request::Check(check.name().to_owned()));
            session.announce(requests.collect());
        }
    }

    pub(super) fn judge(
        &self,
        session: &mut dyn Session<CheckJob>,
        scorer: &mut Scorer<'_>,
        check: &Check<Units>,
    ) -> CheckResult {
        if let Err(reason) = scorer.admit(check) {
            return self.result(check, scorer.score(check, Err(reason)), self.options);
        }
        let judgement = run_check(session, check.name()).map_err(JobError::into_any_finding);
        let duration = session.last_duration();
        let start = Instant::now();
        let (judgement, smallest_options) = match judgement {
            Ok(pass) => (Ok(pass), None),
            Err(finding) if scorer.has_met(&finding) => (Err(finding), None),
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
                Ok(run_check(session, check.name()))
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
        let mut result = case.result(verdict);
        if result.has_broken_rule() {
            let language = self.language_at(&result.at);
            result = result.with_advice(check.about(), language);
        }
        if !result.status.is_ok() {
            result.source = source::line_at(&result.at, case.origin.library());
            let mut options = options.clone();
            options.checks = self.plan.checks.only(check.name());
            if check.name() != DRIFT {
                options.against = None;
            }
            let needs_kit = self.plan.config.repeat_needs_kit(check.name());
            let plugin = self.plan.call.and_then(source::borrowed_argument);
            result.repeat = Some(Repeat { plugin, ..case.repeat(options, needs_kit) }.of_checks());
            let has_died =
                matches!(result.kind, Some(FindingKind::Crashed | FindingKind::TimedOut));
            if has_died
                && self.runner.has_workers(self.options)
                && !self.runner.plugin().interpreted
            {
                result.debug = Some(DEBUGGING.to_owned());
            }
        }
        result
    }

    /// The language of the code at a finding. A program in Rust may have linked a plugin in C.
    fn language_at(&self, at: &Location) -> AuthorLanguage {
        let extension = at.file.as_ref().and_then(|file| Path::new(file).extension());
        match extension.and_then(OsStr::to_str) {
            Some("c" | "h" | "cc" | "cpp" | "cxx" | "hpp") => AuthorLanguage::C,
            _ => self.runner.language(),
        }
    }
}
