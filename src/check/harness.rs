//! A test program in which each subject and check is a test of its own.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use scrutineer_checks::Status;
use scrutineer_checks::internal::{CONSTRUCT, Coverage};
use scrutineer_sdk::{IntoPlugin, Plugin};

use super::{CheckPlan, KitConfig, with_notice_if_long};
use crate::error::Error;
use crate::report::{Narrowing, Report};
use crate::runner::{Library, Runner};
use crate::text::printable;

/// The `main` of a test target with `harness = false`, for `cargo test` and `cargo nextest`.
///
/// Its tests are named `SUBJECT::CHECK`. A check that is skipped is ignored, with its reason.
#[derive(Debug, Default)]
#[must_use = "a harness runs nothing until `run` is called"]
pub struct Harness {
    config: KitConfig,
    linked: Vec<Plugin<'static>>,
    loaded: Vec<Runner<'static>>,
}

impl Harness {
    /// A harness with the options and checks of a [`Kit`](crate::Kit).
    pub fn new(kit: impl Into<KitConfig>) -> Self {
        Self { config: kit.into(), ..Self::default() }
    }

    /// Adds a linked plugin. Use `Box::leak` for one that is no constant.
    pub fn plugin<W: ?Sized>(mut self, plugin: impl IntoPlugin<'static, W>) -> Self {
        self.linked.push(plugin.into_plugin());
        self
    }

    /// Adds every plugin of a library.
    pub fn library(mut self, library: Library) -> Self {
        self.loaded.extend(Runner::all_of(&library));
        self
    }

    /// Lists or runs the tests, as the command line says.
    pub fn run(self) -> Result<ExitCode, Error> {
        let plan = CheckPlan::new(&self.config)?;
        let options = &self.config.options;
        let mut runners = Vec::new();
        for &plugin in &self.linked {
            runners.push(self.config.runner_of(plugin)?);
        }
        runners.extend(self.loaded);
        runners.retain(|runner| options.selects(&runner.plugin().name));
        options.validate_for(&runners.iter().map(Runner::plugin).collect::<Vec<_>>())?;

        let mut tests = Vec::new();
        for runner in &runners {
            for check in plan.checks.of(runner.plugin()) {
                tests.push(test_of(&plan, runner, check.name()));
            }
        }
        if tests.is_empty() {
            return Err(Error::usage("nothing is selected: the harness has no tests"));
        }
        let run_tests = || libtest_mimic::run(&Arguments::from_args(), tests);
        Ok(with_notice_if_long(options, run_tests).exit_code())
    }
}

fn test_of(plan: &CheckPlan<'_>, runner: &Runner<'static>, check: &str) -> Trial {
    let name = format!("{}::{check}", runner.plugin().name);
    let mut config = plan.config.clone();
    config.options.checks = plan.checks.only(check);
    if let Some(reason) = config.options.checks.skip.get(check).cloned()
        && !config.options.checks.requires(check)
    {
        return Trial::ignorable_test(name, || Ok(Completion::Ignored { reason: Some(reason) }));
    }
    let runner = runner.clone();
    let check = check.to_owned();
    let narrowing = runner.narrowing(&plan.config.options);
    Trial::ignorable_test(name, move || run_test(&config, &runner, &check, narrowing))
}

/// `config` selects only `check`, and `narrowing` is that of the whole harness.
fn run_test(
    config: &KitConfig,
    runner: &Runner<'_>,
    check: &str,
    narrowing: Narrowing,
) -> Result<Completion, Failed> {
    let mut results = CheckPlan::new(config)?.check_plugin(runner)?;
    // One check may rightly be skipped, but a plugin that cannot even be built must not be green.
    if check != CONSTRUCT {
        results.retain(|result| result.check != Coverage::CHECK);
    }
    if results.is_empty() {
        let reason = "it has no device to run on for this plugin".to_owned();
        return Ok(Completion::Ignored { reason: Some(reason) });
    }
    let mut report = Report::new(results, Vec::new());
    runner.describe_in(&mut report, narrowing);
    let report = report.collected();
    if !report.is_ok() {
        return Err(report.to_string().into());
    }
    if report.iter().all(|result| result.status == Status::Skip) {
        let reason = report.iter().next().map(|result| printable(&result.message));
        return Ok(Completion::Ignored { reason });
    }
    Ok(Completion::Completed)
}
