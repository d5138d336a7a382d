//! The builder through which runs are set up. Its methods only set options or delegate.

use std::fmt::Display;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array, Dimension};
use scrutineer_checks::{Check, Drive, DrivenEnv, Finding, Policy, Sample, Units};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::{Component, Domain, Element, Generator, IntoPlugin, Plugin, Stage};

#[cfg(feature = "record")]
use crate::check::Digests;
use crate::check::{KitConfig, PlanListener, check_library, check_linked, check_targets};
use crate::error::Error;
use crate::options::{Options, Shard};
use crate::report::{CheckResult, Report};
use crate::runner::Library;
use crate::target::Target;
#[cfg(feature = "generate")]
use crate::tools::generate::{self, BatchFile, Generated};
#[cfg(feature = "record")]
use crate::tools::record;
#[cfg(feature = "soak")]
use crate::tools::soak::{self, Soak};

/// Sets up a run, and runs it.
///
/// Where a method takes a pattern, a check's exact name selects only that check, and `hot_path` or
/// `determinism.*` selects a group. A bad option is an [`Error`] of the method that runs.
#[derive(Clone, Debug, Default)]
#[must_use = "a kit checks nothing until `generator`, `stage`, `component`, `library` or `targets` is called"]
pub struct Kit {
    config: KitConfig,
}

impl From<Options> for Kit {
    fn from(options: Options) -> Self {
        Self { config: KitConfig { options, ..KitConfig::default() } }
    }
}

impl From<Kit> for KitConfig {
    fn from(kit: Kit) -> Self {
        kit.config
    }
}

impl Kit {
    /// A kit that runs every check, on 8 envs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the size of a batch, at least 2.
    pub fn envs(mut self, envs: usize) -> Self {
        self.config.options.envs = Some(envs);
        self
    }

    /// Gives env `e` of the first batch the seed `first + e`. The second batch follows clear of it.
    pub fn seed(mut self, first: u64) -> Self {
        self.config.options.seeds = vec![first];
        self
    }

    /// Sets the first seed of each batch. Their ranges must not overlap.
    pub fn seeds(mut self, first: u64, second: u64) -> Self {
        self.config.options.seeds = vec![first, second];
        self
    }

    /// Sets the steps that a component is taken through: 32 by default, and at least 4. An
    /// environment is driven until episodes have ended, and this is then the most.
    pub fn steps(mut self, steps: usize) -> Self {
        self.config.options.steps = Some(steps);
        self
    }

    /// Writes a linked component's inputs, for one env and one step at a time. The kit drives those
    /// that `drive` leaves alone.
    pub fn drive(
        mut self,
        drive: impl Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        self.config.extras.extension.drives = vec![Drive::new(drive)];
        self
    }

    /// Helps the search of a linked environment. `policy` is given what one env last showed, and
    /// writes its next actions. The kit adds noise of its own, and plays in its other ways too.
    pub fn policy(
        mut self,
        policy: impl Fn(&Sample<'_>, &mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        self.config.extras.extension.policy = Some(Policy::new(policy));
        self
    }

    /// Takes an environment through a seed and its actions, in place of a search. `replay` is as a
    /// failure's repeat line has it: `11:1x70,0`, or `@` and a file that holds such a text.
    pub fn replay(mut self, replay: impl Into<String>) -> Self {
        self.config.options.replay = Some(replay.into());
        self
    }

    /// Sets a parameter to a number, a `bool` or the name of a choice.
    ///
    /// `SLOT.NAME` is a parameter of another plugin of the pipeline, and `PLUGIN.NAME` one of what
    /// runs before a component, or a stage that has no pipeline.
    pub fn param(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.config.options.params.insert(name.into(), value.to_string());
        self
    }

    /// Adds an input file, or a folder of them. Each file gets an env.
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.options.inputs.push(path.into());
        self
    }

    /// Gives a linked plugin an input. The first axis counts the samples, of which each env gets
    /// one.
    pub fn array<T: Element, D: Dimension + 'static>(
        mut self,
        name: impl Into<String>,
        samples: Array<T, D>,
    ) -> Self {
        let name = name.into();
        self.config.extras.arrays.push(Arc::new(move |unit| unit.set_input(&name, samples.view())));
        self
    }

    /// Puts a built-in, or a plugin of the same library, in its slot of the pipeline. For a stage
    /// that has no pipeline, these run before it in the order given. For a component, they are its
    /// producer and the components that it reads.
    pub fn upstream(mut self, name: impl Into<String>) -> Self {
        self.config.options.upstream.push(name.into());
        self
    }

    /// Runs a linked plugin before the subject, as [`upstream`](Self::upstream) does a named one.
    pub fn upstream_plugin<W: ?Sized>(mut self, plugin: impl IntoPlugin<'static, W>) -> Self {
        let plugin = plugin.into_plugin();
        self.config.extras.extension.plugins.push(plugin);
        self.upstream(plugin.declare().name)
    }

    /// Connects one of the plugin's inputs to a channel with another name.
    pub fn port(mut self, port: impl Into<String>, channel: impl Into<String>) -> Self {
        self.config.options.ports.insert(port.into(), channel.into());
        self
    }

    /// Checks the plugin in this domain's pipeline, and not in the one that it declares.
    pub fn in_domain(mut self, name: impl Into<String>) -> Self {
        self.config.options.domain = Some(name.into());
        self
    }

    /// Makes a domain of your own known, for linked plugins. A library exports its own.
    pub fn domain(mut self, domain: Domain) -> Self {
        self.config.extras.extension.domains.push(domain);
        self
    }

    /// Runs only these checks, and those of other calls of this method.
    pub fn only(mut self, pattern: impl Into<String>) -> Self {
        self.config.options.checks.only.push(pattern.into());
        self
    }

    /// Reports these checks as skipped, with the reason, and does not run them.
    pub fn skip(mut self, pattern: impl Into<String>, reason: impl Into<String>) -> Self {
        self.config.options.checks.skip.insert(pattern.into(), reason.into());
        self
    }

    /// Runs these checks, and fails them if they are skipped, so that a plugin cannot waive them.
    pub fn require(mut self, pattern: impl Into<String>) -> Self {
        self.config.options.checks.require.push(pattern.into());
        self
    }

    /// Expects the check with this exact name to fail. If it passes, that is a failure. So is a
    /// crash, a hang or a panic.
    pub fn expect_failure(mut self, check: impl Into<String>, reason: impl Into<String>) -> Self {
        self.config.options.checks.expect_failure.insert(check.into(), reason.into());
        self
    }

    /// Checks only this plugin of a library, and those of other calls of this method.
    pub fn subject(mut self, name: impl Into<String>) -> Self {
        self.config.options.subjects.push(name.into());
        self
    }

    /// Checks only on this device, and those of other calls of this method. It must be present.
    pub fn device(mut self, device: DeviceKind) -> Self {
        self.config.options.devices.push(device);
        self
    }

    /// Sets how long one call into plugin code may take: 60 seconds by default. A check may take
    /// any time for as long as it goes on from call to call, or from env to env.
    ///
    /// A loaded plugin that overruns fails that check. A linked one cannot be stopped, so the kit
    /// names the stuck code on standard error and ends the process with status 1.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.options.timeout = Some(timeout.as_secs_f64());
        self
    }

    /// Reports a failure as it was found. By default the check is run again on fewer envs, smaller
    /// seeds, fewer steps and default parameters, and the smallest run that fails alike is
    /// reported.
    pub fn no_shrink(mut self) -> Self {
        self.config.options.no_shrink = true;
        self
    }

    /// Loads libraries into this process, where a debugger or Valgrind sees them. They are then
    /// checked as linked plugins are, and a crash ends the process.
    pub fn in_process(mut self) -> Self {
        self.config.options.in_process = true;
        self
    }

    /// Runs only one part of the subjects. [`Report::merge`] joins the parts.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.config.options.shard = Some(shard);
        self
    }

    /// Sets how many plugins are checked at once.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.config.options.jobs = Some(jobs);
        self
    }

    /// Adds a check of your own, which runs after the built-in ones on linked plugins.
    pub fn check(mut self, check: Check<Units>) -> Self {
        self.config.extras.extension.checks.push(check);
        self
    }

    /// Adds a check that `holds` is true of every valid env, over many seeds. See
    /// [`Check::invariant`].
    pub fn invariant(
        self,
        name: impl Into<String>,
        holds: impl Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync + 'static,
    ) -> Self {
        self.check(Check::invariant(name, holds))
    }

    /// Adds the check `drift`: each seed in this file of [digests](crate::Digests) must still give
    /// what it gave.
    pub fn against(mut self, digests: impl Into<PathBuf>) -> Self {
        self.config.options.against = Some(digests.into());
        self
    }

    /// Runs only small batches, by default of 4 envs, for a plugin that is expensive. The report
    /// names the checks that this leaves out.
    pub fn quick(mut self) -> Self {
        self.config.options.quick = true;
        self
    }

    /// Calls `listener` with each result as it is reached, on any thread.
    pub fn on_result(mut self, listener: impl Fn(&CheckResult) + Send + Sync + 'static) -> Self {
        self.config.on_result = Some(Arc::new(listener));
        self
    }

    /// Tells `listener` about how many results a run will have, before the first. It is told again
    /// when a plugin's CUDA code adds results on the emulator.
    pub fn on_plan(mut self, listener: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.config.on_plan = Some(Arc::new(PlanListener::new(listener)));
        self
    }

    /// Checks a linked generator in this process.
    #[track_caller]
    pub fn generator(&self, generator: &dyn Generator) -> Result<Report, Error> {
        self.plugin(Plugin::Generator(generator))
    }

    /// Checks a linked stage in this process.
    #[track_caller]
    pub fn stage(&self, stage: &dyn Stage) -> Result<Report, Error> {
        self.plugin(Plugin::Stage(stage))
    }

    /// Checks a linked component in this process.
    #[track_caller]
    pub fn component(&self, component: &dyn Component) -> Result<Report, Error> {
        self.plugin(Plugin::Component(component))
    }

    /// Checks a plugin of any kind in this process, such as one that the host has loaded.
    #[track_caller]
    pub fn plugin(&self, plugin: Plugin<'_>) -> Result<Report, Error> {
        check_linked(&self.config, plugin, Location::caller()).map(Report::collected)
    }

    /// Checks each plugin of a library, in worker processes.
    pub fn library(&self, library: &Library) -> Result<Report, Error> {
        check_library(&self.config, library).map(Report::collected)
    }

    /// Checks built-ins and libraries, in worker processes. A library that does not load fails
    /// `load.abi`, and the others are still checked.
    pub fn targets(&self, targets: &[Target]) -> Result<Report, Error> {
        check_targets(&self.config, targets).map(Report::collected)
    }

    /// Opens a built-in or a library as [`Library::open`] does, with this kit's timeout.
    pub fn open(&self, target: &Target) -> Result<Library, Error> {
        Library::of(target, self.config.options.timeout()?)
    }

    /// Records a linked generator or environment, for 256 seeds from 0 on the CPU. The kit's
    /// `envs`, `seed`, `steps`, `device` and parameters change that.
    #[cfg(feature = "record")]
    pub fn record<'a, W: ?Sized>(&self, plugin: impl IntoPlugin<'a, W>) -> Result<Digests, Error> {
        record::record_linked(&self.config, plugin.into_plugin())
    }

    /// Records the generators and environments among built-ins and libraries, in worker processes.
    /// The defaults are those of [`record`](Self::record).
    #[cfg(feature = "record")]
    pub fn record_targets(&self, targets: &[Target]) -> Result<Digests, Error> {
        record::record_targets(&self.config, targets)
    }

    /// Has a worker run the target's plugin through its pipeline, and save the batch.
    ///
    /// The batch has 16 envs, or one for each input file, with seeds from 0. It runs on the CPU.
    /// The kit's options change all of that, and say which plugin of a library is meant.
    #[cfg(feature = "generate")]
    pub fn generate(&self, target: &Target, file: &BatchFile) -> Result<Generated, Error> {
        generate::generate(&self.config, target, file)
    }

    /// Soaks a linked plugin on this process's threads, with the kit's own checks and
    /// [invariants](Self::invariant) too.
    ///
    /// A [`state`](Soak::state) is resumed only by the same build of the program.
    #[cfg(feature = "soak")]
    pub fn soak<'a, W: ?Sized>(
        &self,
        plugin: impl IntoPlugin<'a, W>,
        soak: &Soak,
    ) -> Result<Report, Error> {
        soak::soak_on_threads(&self.config, plugin.into_plugin(), soak)
    }

    /// Soaks a built-in, or one plugin of a library, in worker processes.
    ///
    /// The seeds of a task that did not end well are an `error` named `completeness`. To run the
    /// same soak on the same state again tries only those, and waits for tasks that still run.
    #[cfg(feature = "soak")]
    pub fn soak_target(&self, target: &Target, soak: &Soak) -> Result<Report, Error> {
        soak::soak_on_backend(&self.config, target, soak)
    }

    /// Cancels the tasks of the soak that these arguments started, and says whether any had not
    /// ended. What they have done is kept for a resume.
    #[cfg(feature = "soak")]
    pub fn cancel_soak(&self, target: &Target, soak: &Soak) -> Result<bool, Error> {
        soak::cancel(&self.config, target, soak)
    }
}

/// Runs every check on a linked generator, with the default options of [`Kit`].
#[track_caller]
pub fn check_generator(generator: &dyn Generator) -> Report {
    check_with_defaults(Plugin::Generator(generator))
}

/// Runs every check on a linked stage, with the default options of [`Kit`].
///
/// A stage that declares a slot reads what the default pipeline writes before it. Any other needs
/// samples of its own; [`Kit::array`] and [`Kit::upstream_plugin`] give it other inputs.
#[track_caller]
pub fn check_stage(stage: &dyn Stage) -> Report {
    check_with_defaults(Plugin::Stage(stage))
}

/// Runs every check on a linked component, with the default options of [`Kit`].
///
/// Its source is what it is [made for](scrutineer_sdk::Declaration::made_for). The kit drives its
/// inputs along a course, or draws them from their ranges; [`Kit::upstream_plugin`] and
/// [`Kit::drive`] choose others.
#[track_caller]
pub fn check_component(component: &dyn Component) -> Report {
    check_with_defaults(Plugin::Component(component))
}

#[track_caller]
fn check_with_defaults(plugin: Plugin<'_>) -> Report {
    Kit::new().plugin(plugin).unwrap_or_else(|error| panic!("the kit could not run: {error}"))
}
