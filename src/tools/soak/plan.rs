//! What a soak is asked to do, once that has been found possible.

use std::ops::Range;
use std::path::Path;

use scrutineer_checks::internal::counted;
use scrutineer_checks::{Check, Selection, SoakRole};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cpu;
use scrutineer_sdk::Declaration;

use super::covered::{self, Covered, Seeds};
use super::{Progress, Soak};
use crate::check::{KitConfig, registry};
use crate::error::Error;
use crate::options::{MAX_ENVS, Options};
use crate::report::{Narrowing, ShardPlan};
use crate::runner::Runner;

const MAX_TASKS: usize = 1000;
const MAX_FAILURES: usize = 1000;
/// Fewer seeds are not worth a task.
const MIN_SEEDS_PER_TASK: u64 = 16;

pub(super) struct SoakPlan<'a> {
    /// The kit for this plugin alone, with one device and its checks by their exact names.
    pub(super) config: KitConfig,
    pub(super) runner: Runner<'a>,
    /// The selection of checks in the user's own patterns.
    pub(super) given_selection: Selection,
    pub(super) narrowing: Narrowing,
    pub(super) soak: &'a Soak,
    /// The seeds of this shard.
    pub(super) seeds: Range<u64>,
    /// Deals out the parts of the seeds, one to each shard.
    pub(super) shard: ShardPlan<usize>,
}

impl<'a> SoakPlan<'a> {
    pub(super) fn new(
        config: &KitConfig,
        runner: Runner<'a>,
        soak: &'a Soak,
    ) -> Result<Self, Error> {
        let given = &config.options;
        let plugin = runner.plugin();
        runner.accept(&config.extras)?;
        // A soak's batch may have a single env.
        Options { envs: None, ..given.clone() }.validate()?;
        given.validate_for(&[plugin])?;
        require_within(given.envs.unwrap_or(1), MAX_ENVS, "envs")?;
        require_within(soak.tasks.unwrap_or(1), MAX_TASKS, "tasks")?;
        require_within(soak.max_failures, MAX_FAILURES, "failures")?;
        let (first_seed, device) = given.single_seed_and_device("a soak")?;
        if given.quick || given.against.is_some() || !given.checks.expect_failure.is_empty() {
            return Err(Error::usage(
                "a soak has no quick mode, digests or expected failures: skip a check instead",
            ));
        }
        let shards = given.shard.map_or(1, |shard| shard.count);
        let all_seeds = seed_range(first_seed, soak.seeds, shards)?;

        let mut options = given.for_plugin(plugin);
        options.checks = select_checks(config, plugin)?;
        options.devices = vec![device];
        options.seeds.clear();
        options.subjects.clear();
        let identity = (plugin, all_seeds.start, all_seeds.end, soak.max_failures);
        let shard = ShardPlan::new(&options, (0..shards).collect(), identity);
        options.shard = None;
        let own_seeds = covered::part(&covered::set_of(all_seeds), shard.items[0], shards);
        Ok(Self {
            config: config.with_options(options),
            given_selection: given.checks.clone(),
            narrowing: Narrowing::of_soak(given, plugin),
            soak,
            seeds: own_seeds.first().cloned().expect("each shard has a seed"),
            shard,
            runner,
        })
    }

    pub(super) fn plugin_name(&self) -> &str {
        &self.runner.plugin().name
    }

    pub(super) fn device(&self) -> DeviceKind {
        self.config.options.devices[0]
    }

    /// How many tasks run at once on this machine.
    pub(super) fn local_jobs(&self) -> usize {
        local_jobs(&self.config.options)
    }

    pub(super) fn remaining(&self, covered: &Covered) -> Seeds {
        covered.remaining(&covered::set_of(self.seeds.clone()), self.soak.max_failures)
    }

    /// Whether the failures are known that end the soak before its last seed.
    pub(super) fn is_decided(&self, covered: &Covered) -> bool {
        covered.failures.len() >= self.soak.max_failures && self.remaining(covered).is_empty()
    }

    /// Cuts what is left to do into a part for each task.
    pub(super) fn parts(&self, covered: &Covered, default_tasks: usize) -> Vec<Seeds> {
        let remaining = self.remaining(covered);
        let wanted = self.soak.tasks.unwrap_or(default_tasks).clamp(1, MAX_TASKS);
        let worthwhile = covered::count(&remaining).div_ceil(MIN_SEEDS_PER_TASK);
        let tasks = worthwhile.min(wanted as u64) as usize;
        (0..tasks).map(|index| covered::part(&remaining, index, tasks)).collect()
    }

    /// `state` is the folder from which the soak can be resumed.
    pub(super) fn announce_progress(&self, covered: &Covered, state: Option<&Path>) {
        let Some(listener) = &self.soak.listener else { return };
        listener(&Progress {
            tried: covered::count(&covered.tried),
            seeds: self.seeds.end - self.seeds.start,
            failures: covered.failures.len(),
            yielded: covered.tally.yielded.clone(),
            state: state.map(Path::to_owned),
        });
    }
}

/// How many tasks run at once on this machine with these options. One GPU is no faster for being
/// shared.
pub(crate) fn local_jobs(options: &Options) -> usize {
    match options.jobs {
        Some(jobs) => jobs,
        None if options.devices == [DeviceKind::Cuda] => 1,
        None => Cpu::cores(),
    }
}

fn require_within(value: usize, most: usize, what: &str) -> Result<(), Error> {
    if !(1..=most).contains(&value) {
        return Err(Error::usage(format!("use from 1 to {most} {what}, not {value}")));
    }
    Ok(())
}

fn seed_range(first: u64, count: u64, shards: usize) -> Result<Range<u64>, Error> {
    let Some(end) = first.checked_add(count) else {
        return Err(Error::usage(format!("{count} seeds from {first} are past the largest seed")));
    };
    if count < shards as u64 {
        let least = counted(shards, "seed");
        return Err(Error::usage(format!("soak at least {least}, not {count}")));
    }
    Ok(first..end)
}

/// Resolves the user's patterns among the checks that a soak makes of every batch.
fn select_checks(config: &KitConfig, plugin: &Declaration) -> Result<Selection, Error> {
    let registry = registry(&config.extras.extension, None);
    let of_soak = registry
        .iter()
        .filter(|check| check.soak_role().is_some_and(|role| role != SoakRole::Explainer));
    let names: Vec<_> = of_soak.map(Check::name).collect();
    let mut selection = config.options.checks.resolve(&names)?;
    if !names.iter().any(|name| selection.runs(name)) {
        return Err(Error::usage("nothing is selected: every check of a soak is skipped"));
    }
    let runs_on_plugin =
        |check: &Check<_>| selection.runs(check.name()) && check.applies_to(plugin);
    if !registry.iter().filter(|check| names.contains(&check.name())).any(runs_on_plugin) {
        let name = &plugin.name;
        return Err(Error::usage(format!(
            "nothing is selected: no selected check applies to `{name}`"
        )));
    }
    let reported = names.into_iter().filter(|name| selection.reports(name));
    selection.only = reported.map(str::to_owned).collect();
    Ok(selection)
}
