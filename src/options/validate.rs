//! The defaults and limits of options, and which of them a plugin takes.

use std::ops::RangeInclusive;
use std::time::Duration;

use scrutineer_host::{DeviceKind, Unknown, parse_value};
use scrutineer_sdk::{Declaration, Kind};

use super::Options;
use crate::error::Error;

pub(crate) const MIN_ENVS: usize = 2;
pub(crate) const MAX_ENVS: usize = 1 << 20;
pub(crate) const STEPS: RangeInclusive<usize> = 4..=1 << 16;
const DEFAULT_ENVS: usize = 8;
const QUICK_ENVS: usize = 4;
const DEFAULT_FIRST_SEED: u64 = 11;
/// How far the second batch's seeds are from the first's, unless the batches are larger.
const DEFAULT_SEED_GAP: u64 = 998;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TIMEOUT_SECONDS: f64 = 1e9;

/// The two batches of a run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Batches {
    /// The size of each.
    pub(crate) envs: usize,
    pub(crate) first_seeds: [u64; 2],
}

fn can_have_upstream(plugin: &Declaration) -> bool {
    plugin.kind != Kind::Generator || plugin.place.is_some()
}

fn can_have_domain(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Component || plugin.place.is_some()
}

impl Options {
    /// Checks all that can be checked without a plugin.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.batches(0)?;
        self.timeout()?;
        self.read_replay()?;
        if let Some(steps) = self.steps
            && !STEPS.contains(&steps)
        {
            let (least, most) = STEPS.into_inner();
            return Err(Error::usage(format!("use from {least} to {most} steps, not {steps}")));
        }
        if self.jobs == Some(0) {
            return Err(Error::usage("0 jobs would check nothing: use at least 1"));
        }
        for path in &self.inputs {
            path.metadata().map_err(Error::path(path))?;
        }
        Ok(())
    }

    /// Checks that each option is of use to one of the plugins, and that its value suits them.
    pub(crate) fn validate_for(&self, plugins: &[&Declaration]) -> Result<(), Error> {
        for name in self.params.keys() {
            if !plugins.iter().any(|plugin| self.takes_param(plugin, name)) {
                let params = plugins.iter().flat_map(|plugin| &plugin.params);
                return Err(Unknown::new("parameter", name, params.map(|param| &param.name)).into());
            }
        }
        self.validate_param_values(plugins)?;
        if !self.inputs.is_empty() && !plugins.iter().any(|plugin| self.takes_files(plugin)) {
            return Err(Error::usage("input files were given, but no selected plugin reads files"));
        }
        if !self.upstream.is_empty() && !plugins.iter().any(|plugin| can_have_upstream(plugin)) {
            return Err(Error::usage(
                "an upstream was given, but no selected plugin is a stage or a component, or has a \
                 slot",
            ));
        }
        if self.replay.is_some() && !plugins.iter().any(|plugin| plugin.is_environment) {
            return Err(Error::usage(
                "a replay was given, but no selected plugin is an environment",
            ));
        }
        if self.domain.is_some() && !plugins.iter().any(|plugin| can_have_domain(plugin)) {
            return Err(Error::usage(
                "a domain was given, but no selected plugin declares a slot or is a component",
            ));
        }
        Ok(())
    }

    /// Checks each parameter's value against the plugins that have that parameter.
    ///
    /// That is all that can be checked when some plugins would not load, since any other option may
    /// be meant for one of those.
    pub(crate) fn validate_param_values(&self, plugins: &[&Declaration]) -> Result<(), Error> {
        for (name, text) in &self.params {
            for plugin in plugins {
                if let Some(param) = plugin.params.iter().find(|param| param.name == *name)
                    && let Err(cause) = parse_value(param, text)
                {
                    return Err(Error::usage(format!("for `{}`, {cause}", plugin.name)));
                }
            }
        }
        Ok(())
    }

    /// Checks that each subject that is named is one of `plugins`.
    pub(crate) fn require_subjects_among<'p>(
        &self,
        plugins: impl IntoIterator<Item = &'p Declaration>,
    ) -> Result<(), Error> {
        let names: Vec<_> = plugins.into_iter().map(|plugin| &plugin.name).collect();
        match self.subjects.iter().find(|subject| !names.contains(subject)) {
            Some(unknown) => Err(Unknown::new("plugin", unknown, names).into()),
            None => Ok(()),
        }
    }

    /// Whether the subject called `name` is among those to check.
    pub(crate) fn selects(&self, name: &str) -> bool {
        self.subjects.is_empty() || self.subjects.iter().any(|subject| subject == name)
    }

    /// Returns the seed and the device of a `job` that takes only one of each. They are 0 and the
    /// CPU by default.
    pub(crate) fn single_seed_and_device(&self, job: &str) -> Result<(u64, DeviceKind), Error> {
        if self.seeds.len() > 1 || self.devices.len() > 1 {
            return Err(Error::usage(format!("{job} has one first seed and one device")));
        }
        let seed = self.seeds.first().copied().unwrap_or(0);
        let device = self.devices.first().copied().unwrap_or(DeviceKind::Cpu);
        Ok((seed, device))
    }

    /// Copies the options without those that are meant for other plugins.
    pub(crate) fn for_plugin(&self, plugin: &Declaration) -> Self {
        let mut options = self.clone();
        options.params.retain(|name, _| self.takes_param(plugin, name));
        if !self.takes_files(plugin) {
            options.inputs.clear();
        }
        if !can_have_upstream(plugin) {
            options.upstream.clear();
        }
        if plugin.kind != Kind::Component {
            options.steps = None;
        }
        if !plugin.is_environment {
            options.replay = None;
        }
        options
    }

    fn takes_param(&self, plugin: &Declaration, name: &str) -> bool {
        let is_own = plugin.params.iter().any(|param| param.name == name);
        let has_upstream = can_have_upstream(plugin) && !self.upstream.is_empty();
        let runs_with_others =
            has_upstream || can_have_domain(plugin) || plugin.reads.made_for.is_some();
        // A name with a dot may belong to one of those others, which only the set-up can tell.
        is_own || (runs_with_others && name.contains('.'))
    }

    fn takes_files(&self, plugin: &Declaration) -> bool {
        let upstream_may_read = plugin.kind != Kind::Generator && !self.upstream.is_empty();
        plugin.file_extension.is_some() || upstream_may_read
    }

    /// The batches for a plugin with this many input files.
    pub(crate) fn batches(&self, files: usize) -> Result<Batches, Error> {
        let envs = self.batch_size(files)?;
        let gap = DEFAULT_SEED_GAP.max(envs as u64);
        let [first, second] = match self.seeds[..] {
            [] => [DEFAULT_FIRST_SEED, DEFAULT_FIRST_SEED + gap],
            [first] => [first, first.wrapping_add(gap)],
            [first, second] => [first, second],
            _ => {
                let count = self.seeds.len();
                return Err(Error::usage(format!("give one or two seeds, not {count}")));
            }
        };
        let distance = first.wrapping_sub(second).min(second.wrapping_sub(first));
        if distance < envs as u64 {
            return Err(Error::usage(format!(
                "the seed ranges overlap: for {envs} envs, {first} and {second} must be at least \
                 {envs} apart"
            )));
        }
        Ok(Batches { envs, first_seeds: [first, second] })
    }

    fn batch_size(&self, files: usize) -> Result<usize, Error> {
        let envs = match self.envs {
            Some(envs) => envs,
            None if files > 0 => files.max(MIN_ENVS),
            None if self.quick => QUICK_ENVS,
            None => DEFAULT_ENVS,
        };
        if envs < MIN_ENVS {
            return Err(Error::usage(format!(
                "the checks compare envs, so use at least {MIN_ENVS} envs, not {envs}"
            )));
        }
        if envs > MAX_ENVS {
            return Err(Error::usage(format!("{envs} envs are past the limit of {MAX_ENVS}")));
        }
        if envs < files {
            return Err(Error::usage(format!(
                "{files} input files need an env each: use at least {files} envs, not {envs}"
            )));
        }
        Ok(envs)
    }

    pub(crate) fn timeout(&self) -> Result<Duration, Error> {
        match self.timeout {
            None => Ok(DEFAULT_TIMEOUT),
            Some(seconds) if seconds > 0.0 => {
                Ok(Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS)))
            }
            Some(seconds) => Err(Error::usage(format!(
                "the timeout must be a positive number of seconds, not {seconds}"
            ))),
        }
    }
}
