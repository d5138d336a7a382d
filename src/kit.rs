//! The builder through which runs are set up.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array, Dimension};
use scrutineer_checks::{Check, Drive, DrivenEnv, Finding, Sample, Units};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::{Component, Domain, Element, Generator, IntoPlugin, Plugin, Stage};

use crate::run::Run;
use crate::run::setup::Extras;
use crate::{CheckResult, Error, Library, Options, Report, Shard, Target};

type Listener = dyn Fn(&CheckResult) + Send + Sync;

/// Sets up a run, and runs it.
///
/// Where a method takes a pattern, a check's exact name selects only that check, and `hot_path` or
/// `determinism.*` selects a group. A bad option is an [`Error`] of the method that runs.
#[derive(Clone, Default)]
#[must_use = "a kit checks nothing until `generator`, `stage`, `component`, `library` or `targets` is called"]
pub struct Kit {
    pub(crate) options: Options,
    pub(crate) checks: Vec<Check<Units>>,
    pub(crate) extras: Extras<'static>,
    pub(crate) listener: Option<Arc<Listener>>,
    pub(crate) planned: Option<Arc<dyn Fn(usize) + Send + Sync>>,
}

impl From<Options> for Kit {
    fn from(options: Options) -> Self {
        Self { options, ..Self::default() }
    }
}

impl Kit {
    /// Every check, on 8 envs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the size of a batch, at least 2.
    pub fn envs(mut self, envs: usize) -> Self {
        self.options.envs = Some(envs);
        self
    }

    /// Gives env `e` of the first batch the seed `first + e`. The second batch follows clear of it.
    pub fn seed(mut self, first: u64) -> Self {
        self.options.seeds = vec![first];
        self
    }

    /// Sets the first seed of each batch. Their ranges must not overlap.
    pub fn seeds(mut self, first: u64, second: u64) -> Self {
        self.options.seeds = vec![first, second];
        self
    }

    /// Sets the steps that a component is taken through: 32 by default, and at least 4. An
    /// environment is driven until episodes have ended, and this is then the most.
    pub fn steps(mut self, steps: usize) -> Self {
        self.options.steps = Some(steps);
        self
    }

    /// Writes a linked component's inputs, for one env and one step at a time. The kit drives those
    /// that `drive` leaves alone.
    pub fn drive(
        mut self,
        drive: impl Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        self.extras.drive = Some(Drive::new(drive));
        self
    }

    /// Sets a parameter to a number, a `bool` or the name of a choice.
    ///
    /// `SLOT.NAME` is a parameter of another plugin of the pipeline, and `PLUGIN.NAME` one of what
    /// runs before a component, or a stage that has no pipeline.
    pub fn param(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.options.params.insert(name.into(), value.to_string());
        self
    }

    /// Adds an input file, or a folder of them. Each file gets an env.
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.inputs.push(path.into());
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
        self.extras.arrays.push(Arc::new(move |unit| unit.set_input(&name, samples.view())));
        self
    }

    /// Puts a built-in, or a plugin of the same library, in its slot of the pipeline. For a stage
    /// that has no pipeline, these run before it in the order given. For a component, they are its
    /// producer and the components that it reads.
    pub fn upstream(mut self, name: impl Into<String>) -> Self {
        self.options.upstream.push(name.into());
        self
    }

    /// [`upstream`](Self::upstream) for a linked plugin.
    pub fn upstream_plugin<W: ?Sized>(mut self, plugin: impl IntoPlugin<'static, W>) -> Self {
        let plugin = plugin.into_plugin();
        self.extras.plugins.push(plugin);
        self.upstream(plugin.declare().name)
    }

    /// Leads one of the plugin's ports to another channel.
    pub fn port(mut self, port: impl Into<String>, channel: impl Into<String>) -> Self {
        self.options.ports.insert(port.into(), channel.into());
        self
    }

    /// Checks the plugin in this domain's pipeline, and not in the one that it declares.
    pub fn in_domain(mut self, name: impl Into<String>) -> Self {
        self.options.domain = Some(name.into());
        self
    }

    /// Makes a domain of your own known, for linked plugins.
    pub fn domain(mut self, domain: Domain) -> Self {
        self.extras.domains.push(domain);
        self
    }

    /// Runs only these checks, and those of other calls of this method.
    pub fn only(mut self, pattern: impl Into<String>) -> Self {
        self.options.checks.only.push(pattern.into());
        self
    }

    /// Reports these checks as skipped, with the reason, and does not run them.
    pub fn skip(mut self, pattern: impl Into<String>, reason: impl Into<String>) -> Self {
        self.options.checks.skip.insert(pattern.into(), reason.into());
        self
    }

    /// Runs these checks, and fails them if they are skipped, so that a plugin cannot waive them.
    pub fn require(mut self, pattern: impl Into<String>) -> Self {
        self.options.checks.require.push(pattern.into());
        self
    }

    /// Expects the check with this exact name to fail. If it passes, that is a failure.
    pub fn expect_failure(mut self, check: impl Into<String>, reason: impl Into<String>) -> Self {
        self.options.checks.expect_failure.insert(check.into(), reason.into());
        self
    }

    /// Checks only this plugin of a library, and those of other calls of this method.
    pub fn subject(mut self, name: impl Into<String>) -> Self {
        self.options.subjects.push(name.into());
        self
    }

    /// Checks only on this device, and those of other calls of this method. It must be present.
    pub fn device(mut self, device: DeviceKind) -> Self {
        self.options.devices.push(device);
        self
    }

    /// Sets how long loading, or one check, may take: 60 seconds by default.
    ///
    /// A loaded plugin that overruns fails that check. A linked one cannot be stopped, so the kit
    /// names the stuck code on standard error and ends the process with status 1.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout.as_secs_f64());
        self
    }

    /// Reports a failure as it was found. By default the check is run again on fewer envs, smaller
    /// seeds, fewer steps and default parameters, and the smallest run that fails alike is
    /// reported.
    pub fn no_shrink(mut self) -> Self {
        self.options.no_shrink = true;
        self
    }

    /// Runs only one part of the subjects. [`Report::merge`] joins the parts.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.options.shard = Some(shard);
        self
    }

    /// Sets how many plugins are checked at once.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.options.jobs = Some(jobs);
        self
    }

    /// Adds a check of your own, which runs after the built-in ones on linked plugins.
    pub fn check(mut self, check: Check<Units>) -> Self {
        self.checks.push(check);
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
        self.options.against = Some(digests.into());
        self
    }

    /// Runs only small batches, by default of 4 envs, for a plugin that is expensive. The report
    /// names the checks that this leaves out.
    pub fn quick(mut self) -> Self {
        self.options.quick = true;
        self
    }

    /// Calls `listener` with each result as it is reached, on any thread.
    pub fn on_result(mut self, listener: impl Fn(&CheckResult) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    /// Tells `listener` about how many results a run will have, before the first.
    pub fn on_plan(mut self, listener: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.planned = Some(Arc::new(listener));
        self
    }

    pub(crate) fn announce(&self, results: impl FnOnce() -> usize) {
        if let Some(listener) = &self.planned {
            listener(results());
        }
    }

    /// Checks a linked generator in this process.
    pub fn generator(&self, generator: &dyn Generator) -> Result<Report, Error> {
        self.plugin(Plugin::Generator(generator))
    }

    /// Checks a linked stage in this process.
    pub fn stage(&self, stage: &dyn Stage) -> Result<Report, Error> {
        self.plugin(Plugin::Stage(stage))
    }

    /// Checks a linked component in this process.
    pub fn component(&self, component: &dyn Component) -> Result<Report, Error> {
        self.plugin(Plugin::Component(component))
    }

    /// Checks a plugin of any kind in this process, such as one that the host has loaded.
    pub fn plugin(&self, plugin: Plugin<'_>) -> Result<Report, Error> {
        Run::new(self)?.linked(plugin).map(Report::collected)
    }

    /// Checks each plugin of a library, in worker processes.
    pub fn library(&self, library: &Library) -> Result<Report, Error> {
        Run::new(self)?.library(library).map(Report::collected)
    }

    /// Checks built-ins and libraries, in worker processes. A library that does not load fails
    /// `load.abi`, and the others are still checked.
    pub fn targets(&self, targets: &[Target]) -> Result<Report, Error> {
        Run::new(self)?.targets(targets).map(Report::collected)
    }

    /// [`Library::open`] with this kit's timeout, for any target.
    pub fn open(&self, target: &Target) -> Result<Library, Error> {
        Library::of(target, self.options.timeout()?)
    }

    /// A worker gets only the options.
    pub(crate) fn require_nothing_linked(&self) -> Result<(), Error> {
        let Extras { plugins, domains, arrays, drive } = &self.extras;
        let linked = (self
            .checks
            .first()
            .map(|check| format!("the check `{}`", check.about().name)))
        .or(plugins.first().map(|plugin| format!("the linked plugin `{}`", plugin.declare().name)))
        .or(domains.first().map(|domain| format!("the domain `{}`", domain.name)))
        .or(arrays.first().map(|_| "an input array".to_owned()))
        .or(drive.as_ref().map(|_| "a drive".to_owned()));
        linked.map_or(Ok(()), |what| Err(Error::NeedsLoader(what)))
    }
}

impl fmt::Debug for Kit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Kit").field("options", &self.options).field("checks", &self.checks))
            .finish_non_exhaustive()
    }
}
