//! The options of a run, for the library and the command line alike.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use scrutineer_checks::Selection;
use scrutineer_host::{DeviceKind, Unknown, parse_value};
use scrutineer_sdk::{Declaration, Kind};
use serde::{Deserialize, Serialize};

use crate::suite::texts;
use crate::{Error, Shard};

const DEFAULT_ENVS: usize = 8;
const QUICK_ENVS: usize = 4;
pub(crate) const MIN_ENVS: usize = 2;
pub(crate) const MAX_ENVS: usize = 1 << 20;
pub(crate) const STEPS: RangeInclusive<usize> = 4..=1 << 16;
const DEFAULT_SEEDS: [u64; 2] = [11, 1009];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TIMEOUT_SECONDS: f64 = 1e9;

/// The options of a run. [`Kit`](crate::Kit) has a method for each, and unset ones take defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// Which checks run, and what is expected of them.
    pub checks: Selection,
    /// The plugins to check; all if empty.
    pub subjects: Vec<String>,
    /// The devices to check on; all that are present if empty.
    pub devices: Vec<DeviceKind>,
    /// The size of a batch: 8, or the number of input files.
    pub envs: Option<usize>,
    /// The first seed of the first batch and, if given, of the second: 11 and 1009.
    pub seeds: Vec<u64>,
    /// The steps that a component is taken through: 32. For an environment, the most.
    pub steps: Option<usize>,
    /// Parameter values, each for the plugins that have that parameter.
    #[serde(deserialize_with = "texts")]
    pub params: BTreeMap<String, String>,
    /// Files and folders, for the plugins that read files.
    pub inputs: Vec<PathBuf>,
    /// The plugins that take the place of the pipeline's defaults, or run before a component or a
    /// stage that has none.
    pub upstream: Vec<String>,
    /// The channel that each of these ports of a plugin leads to.
    pub ports: BTreeMap<String, String>,
    /// The domain whose pipeline is used; that which a plugin declares if unset.
    pub domain: Option<String>,
    /// The seconds that loading, or one check, may take: 60.
    pub timeout: Option<f64>,
    /// Whether a failure is reported as it was found, and not at its smallest.
    pub no_shrink: bool,
    /// Whether only small batches are run, by default of 4 envs.
    pub quick: bool,
    /// A file of [digests](crate::Digests) that the plugins must still match.
    pub against: Option<PathBuf>,
    /// How many plugins are checked at once: one for each core.
    pub jobs: Option<usize>,
    /// The part of the run to do; all if unset.
    pub shard: Option<Shard>,
}

fn usage<T>(message: String) -> Result<T, Error> {
    Err(Error::Usage(message))
}

/// Whether other plugins can run with this one.
fn has_company(plugin: &Declaration) -> bool {
    plugin.kind != Kind::Generator || plugin.place.is_some()
}

fn takes_domain(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Component || plugin.place.is_some()
}

impl Options {
    /// Checks all that can be checked without a plugin.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.batches(0)?;
        self.timeout()?;
        if let Some(steps) = self.steps.filter(|steps| !STEPS.contains(steps)) {
            return usage(format!(
                "use from {} to {} steps, not {steps}",
                STEPS.start(),
                STEPS.end()
            ));
        }
        if self.jobs == Some(0) {
            return usage("0 jobs would check nothing: use at least 1".to_owned());
        }
        self.inputs.iter().try_for_each(|path| path.metadata().map(drop).map_err(Error::path(path)))
    }

    /// Checks that the parameters and inputs suit the plugins. Unless these are `all` that were
    /// asked for, a name may belong to one that would not load.
    pub(crate) fn validate_for(&self, plugins: &[&Declaration], all: bool) -> Result<(), Error> {
        let params = || {
            plugins.iter().flat_map(|plugin| plugin.params.iter().map(move |param| (plugin, param)))
        };
        for (name, text) in &self.params {
            if all && !plugins.iter().any(|plugin| self.takes_param(plugin, name)) {
                return Err(Unknown::new(
                    "parameter",
                    name,
                    params().map(|(_, param)| &param.name),
                )
                .into());
            }
            for (plugin, param) in params().filter(|(_, param)| param.name == *name) {
                parse_value(param, text)
                    .or_else(|cause| usage(format!("for `{}`, {cause}", plugin.name)))?;
            }
        }
        if all && !self.inputs.is_empty() && !plugins.iter().any(|plugin| self.takes_files(plugin))
        {
            return usage("input files were given, but no selected plugin reads files".to_owned());
        }
        if all && !self.upstream.is_empty() && !plugins.iter().any(|plugin| has_company(plugin)) {
            return usage(
                "an upstream was given, but no selected plugin is a stage or a component, or has a slot".to_owned(),
            );
        }
        if all && self.domain.is_some() && !plugins.iter().any(|plugin| takes_domain(plugin)) {
            return usage(
                "a domain was given, but no selected plugin declares a slot or is a component"
                    .to_owned(),
            );
        }
        Ok(())
    }

    pub(crate) fn require_subjects_among<'p>(
        &self,
        plugins: impl IntoIterator<Item = &'p Declaration>,
    ) -> Result<(), Error> {
        let names = Vec::from_iter(plugins.into_iter().map(|it| &it.name));
        let unknown = self.subjects.iter().find(|it| !names.contains(it));
        unknown.map_or(Ok(()), |it| Err(Unknown::new("plugin", it, names).into()))
    }

    /// For `what` has one of each: by default 0 and the CPU.
    pub(crate) fn first_seed_and_device(&self, what: &str) -> Result<(u64, DeviceKind), Error> {
        if self.seeds.len() > 1 || self.devices.len() > 1 {
            return usage(format!("{what} has one first seed and one device"));
        }
        Ok((
            self.seeds.first().copied().unwrap_or(0),
            self.devices.first().copied().unwrap_or(DeviceKind::Cpu),
        ))
    }

    /// These options, with those of `weaker` wherever these are unset. Tables are joined key by
    /// key, and a check is required if either requires it.
    pub(crate) fn or(self, weaker: &Self) -> Self {
        fn list<T: Clone>(ours: Vec<T>, theirs: &[T]) -> Vec<T> {
            if ours.is_empty() { theirs.to_vec() } else { ours }
        }
        let table = |ours: BTreeMap<_, _>, theirs: &BTreeMap<String, String>| {
            theirs.clone().into_iter().chain(ours).collect()
        };
        let Selection { only, skip, require, expect_failure } = self.checks;
        Self {
            checks: Selection {
                only: list(only, &weaker.checks.only),
                skip: table(skip, &weaker.checks.skip),
                require: [require, weaker.checks.require.clone()].concat(),
                expect_failure: table(expect_failure, &weaker.checks.expect_failure),
            },
            subjects: list(self.subjects, &weaker.subjects),
            devices: list(self.devices, &weaker.devices),
            envs: self.envs.or(weaker.envs),
            seeds: list(self.seeds, &weaker.seeds),
            steps: self.steps.or(weaker.steps),
            params: table(self.params, &weaker.params),
            inputs: list(self.inputs, &weaker.inputs),
            upstream: list(self.upstream, &weaker.upstream),
            ports: table(self.ports, &weaker.ports),
            domain: self.domain.or(weaker.domain.clone()),
            timeout: self.timeout.or(weaker.timeout),
            no_shrink: self.no_shrink || weaker.no_shrink,
            quick: self.quick || weaker.quick,
            against: self.against.or(weaker.against.clone()),
            jobs: self.jobs.or(weaker.jobs),
            shard: self.shard.or(weaker.shard),
        }
    }

    /// Its threads mostly wait for workers. Their number is that of the plugins checked at once.
    pub(crate) fn pool(&self) -> Result<rayon::ThreadPool, Error> {
        const MOST_JOBS: usize = 256;
        let jobs = self.jobs.map_or(0, |jobs| jobs.min(MOST_JOBS));
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs)
            .build()
            .map_err(|cause| Error::Worker(std::io::Error::other(cause)))
    }

    /// The same options without what is meant for other plugins.
    pub(crate) fn for_plugin(&self, plugin: &Declaration) -> Self {
        let mut options = self.clone();
        options.params.retain(|name, _| self.takes_param(plugin, name));
        options.inputs.retain(|_| self.takes_files(plugin));
        options.upstream.retain(|_| has_company(plugin));
        options.steps = options.steps.filter(|_| plugin.kind == Kind::Component);
        options
    }

    /// A name with a dot may be that of a plugin around this one, which only its set-up can tell.
    fn takes_param(&self, plugin: &Declaration, name: &str) -> bool {
        plugin.params.iter().any(|param| param.name == name)
            || name.contains('.')
                && (takes_domain(plugin)
                    || plugin.reads.made_for.is_some()
                    || has_company(plugin) && !self.upstream.is_empty())
    }

    fn takes_files(&self, plugin: &Declaration) -> bool {
        plugin.file_extension.is_some()
            || plugin.kind != Kind::Generator && !self.upstream.is_empty()
    }

    /// The size of the two batches and their first seeds, for a plugin with this many input files.
    pub(crate) fn batches(&self, files: usize) -> Result<(usize, [u64; 2]), Error> {
        let usual = if self.quick { QUICK_ENVS } else { DEFAULT_ENVS };
        let envs = self.envs.unwrap_or(if files == 0 { usual } else { files.max(MIN_ENVS) });
        if envs < MIN_ENVS {
            return usage(format!(
                "the checks compare envs, so use at least {MIN_ENVS} envs, not {envs}"
            ));
        }
        if envs > MAX_ENVS {
            return usage(format!("{envs} envs are past the limit of {MAX_ENVS}"));
        }
        if envs < files {
            return usage(format!(
                "{files} input files need an env each: use at least {files} envs, not {envs}"
            ));
        }
        let gap = (DEFAULT_SEEDS[1] - DEFAULT_SEEDS[0]).max(envs as u64);
        let [first, second] = match self.seeds[..] {
            [] => [DEFAULT_SEEDS[0], DEFAULT_SEEDS[0] + gap],
            [first] => [first, first.wrapping_add(gap)],
            [first, second] => [first, second],
            _ => return usage(format!("give one or two seeds, not {}", self.seeds.len())),
        };
        if first.wrapping_sub(second).min(second.wrapping_sub(first)) < envs as u64 {
            return usage(format!(
                "the seed ranges overlap: for {envs} envs, {first} and {second} must be at least {envs} apart"
            ));
        }
        Ok((envs, [first, second]))
    }

    pub(crate) fn timeout(&self) -> Result<Duration, Error> {
        match self.timeout {
            None => Ok(DEFAULT_TIMEOUT),
            Some(seconds) if seconds > 0.0 => {
                Ok(Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS)))
            }
            Some(seconds) => {
                usage(format!("the timeout must be a positive number of seconds, not {seconds}"))
            }
        }
    }
}
