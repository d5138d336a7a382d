//! Sets a plugin up as the options say, in whichever process runs it.

use std::collections::HashSet;
use std::sync::Arc;

use scrutineer_checks::{Drive, Finding, Subject, Surroundings};
use scrutineer_host::{self as host, DeviceKind, Pipeline, Unit, Unknown};
use scrutineer_sdk::{Domain, Kind, Plugin};
use scrutineer_track::BUILTINS;
use serde::{Deserialize, Serialize};

use super::{devices, surroundings};
use crate::target::with_trial_settings;
use crate::{Error, Options};

/// Why there is no subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Unready {
    /// The user's options or files are at fault.
    Usage(String),
    /// The plugin is.
    Plugin(Finding),
}

impl Unready {
    /// The plugin's fault, or else the user's.
    pub(crate) fn blame(self) -> Result<Finding, Error> {
        match self {
            Self::Usage(message) => Err(Error::Usage(message)),
            Self::Plugin(finding) => Ok(finding),
        }
    }

    /// What it means for a command that makes a file.
    pub(crate) fn into_error(self, plugin: &str) -> Error {
        self.blame().map_or_else(
            |usage| usage,
            |it| Error::Generate { plugin: plugin.to_owned(), cause: it.to_string() },
        )
    }
}

pub(crate) fn usage(cause: impl ToString) -> Unready {
    Unready::Usage(cause.to_string())
}

type SetInput = dyn Fn(&mut Unit<'_>) -> host::Result<()> + Send + Sync;

/// What the options can name besides the built-ins, and what no option can hold.
#[derive(Clone, Default)]
pub(crate) struct Extras<'a> {
    pub(crate) plugins: Vec<Plugin<'a>>,
    pub(crate) domains: Vec<Domain>,
    pub(crate) arrays: Vec<Arc<SetInput>>,
    pub(crate) drive: Option<Drive>,
}

impl<'a> Extras<'a> {
    /// With those of `plugin` and of its plugins, and theirs in turn.
    fn with_companions_of(&self, plugin: Plugin<'a>) -> Self {
        let (mut extras, mut seen) = (self.clone(), HashSet::new());
        let mut pending =
            Vec::from_iter(self.plugins.iter().chain([&plugin]).flat_map(|it| it.companions()));
        while let Some(companion) = pending.pop() {
            if seen.insert(companion.declare().name) {
                pending.extend(companion.companions());
                extras.plugins.push(companion);
            }
        }
        extras
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.plugins.is_empty()
            && self.domains.is_empty()
            && self.arrays.is_empty()
            && self.drive.is_none()
    }
}

/// A plugin with what runs around it.
#[derive(Clone)]
pub(crate) struct Setup<'a> {
    pub(crate) unit: Unit<'a>,
    /// What runs before it, other than a pipeline.
    pub(crate) upstream: Vec<Unit<'a>>,
    pub(crate) pipeline: Option<Pipeline<'a>>,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(
        plugin: Plugin<'a>,
        extras: &Extras<'a>,
        options: &Options,
    ) -> Result<Self, Unready> {
        let (mut unit, extras) = (unit_of(plugin, options)?, &extras.with_companions_of(plugin));
        extras.arrays.iter().try_for_each(|set| set(&mut unit)).map_err(usage)?;
        let name = unit.name().to_owned();
        let named = |name: &String| unit_of(find(name, extras)?, options);
        let mut upstream = options.upstream.iter().map(named).collect::<Result<Vec<_>, _>>()?;
        let is_component = unit.declaration().kind == Kind::Component;
        let domain = match is_component {
            true => surroundings::complete(&unit, &mut upstream, extras, options)?,
            false => domain_of(&unit, extras, options)?,
        };
        surroundings::add_sources_of_stages(&unit, &mut upstream, extras, options)?;
        for (port, channel) in &options.ports {
            let (owner, port) = port.split_once(':').unwrap_or((&name, port));
            let mut units = [&mut unit].into_iter().chain(&mut upstream);
            let unknown =
                || usage(Unknown::new("plugin", owner, options.upstream.iter().chain([&name])));
            units.find(|unit| unit.name() == owner).ok_or_else(unknown)?.wire(port, channel);
        }
        let mut pipeline = domain.map(Pipeline::new).transpose().map_err(usage)?;
        if let Some(pipeline) = &mut pipeline {
            let is_generator = |unit: &Unit<'_>| unit.declaration().kind == Kind::Generator;
            // A generator that is replaced must not leave its preferences behind.
            upstream.retain(|other| {
                other.name() != unit.name() && !(is_generator(other) && is_generator(&unit))
            });
            let mut placed = upstream.extract_if(.., |other| {
                !is_component || other.declaration().kind != Kind::Component
            });
            placed.try_for_each(|other| pipeline.place(other)).map_err(usage)?;
        }
        if let Some(pipeline) = pipeline.as_mut().filter(|_| !is_component) {
            pipeline.place(unit.clone()).map_err(|error| match options.domain {
                Some(_) => usage(error),
                None => Unready::Plugin(error.into()),
            })?;
        }
        let mut setup = Self { unit, upstream, pipeline };
        options
            .params
            .iter()
            .try_for_each(|(key, text)| setup.set_param(key, text))
            .map_err(usage)?;
        if let Some(pipeline) = setup.pipeline.as_mut().filter(|_| !is_component) {
            setup.unit = pipeline.unit_mut(setup.unit.name()).map_err(usage)?.clone();
        }
        if !options.inputs.is_empty() && setup.reader().files().is_empty() {
            let name = setup.unit.name();
            return Err(usage(format!(
                "input files were given, but nothing that runs with `{name}` reads files"
            )));
        }
        Ok(setup)
    }

    /// Runs what comes before `subject`, which must be of this unit.
    pub(crate) fn surround(
        self,
        subject: Subject<'a>,
        extras: &Extras<'a>,
        options: &Options,
    ) -> Result<Subject<'a>, Finding> {
        match self.pipeline {
            pipeline if subject.declaration().kind == Kind::Component => {
                let (drive, steps) = (extras.drive.clone(), options.steps);
                subject.among(Surroundings { pipeline, units: self.upstream, drive, steps })
            }
            Some(pipeline) => subject.in_pipeline(pipeline),
            None => subject.after(self.upstream),
        }
    }

    /// The unit that has read the user's files, if one has.
    pub(crate) fn reader(&self) -> &Unit<'a> {
        let mut units = self.pipeline.iter().flat_map(Pipeline::units).chain(&self.upstream);
        units.find(|unit| !unit.files().is_empty()).unwrap_or(&self.unit)
    }

    /// The plugin's own parameters come first. Those of an upstream outside a pipeline follow its
    /// name and a dot.
    fn set_param(&mut self, key: &str, text: &str) -> host::Result<()> {
        let is_own = self.unit.params().any(|(param, _)| param.name == key);
        let is_placed = self.unit.declaration().kind != Kind::Component;
        // Of `checkpoints` and `checkpoints.gates`, the longer name is meant.
        let named = self.upstream.iter_mut().filter(|_| !is_own).filter_map(|unit| {
            key.strip_prefix(unit.name())?.strip_prefix('.').map(|name| (unit, name))
        });
        let (unit, name) = match (named.min_by_key(|(_, name)| name.len()), &mut self.pipeline) {
            (Some(upstream), _) => upstream,
            (None, Some(pipeline)) if !is_own => return pipeline.set_param(key, text),
            (None, Some(pipeline)) if is_placed => (pipeline.unit_mut(self.unit.name())?, key),
            (None, _) => (&mut self.unit, key),
        };
        unit.parse_param(name, text)
    }
}

pub(super) fn find<'a>(name: &str, extras: &Extras<'a>) -> Result<Plugin<'a>, Unready> {
    let plugins = extras.plugins.iter().chain(BUILTINS).copied();
    let names = plugins.clone().map(|plugin| plugin.declare().name);
    let found = plugins.zip(names.clone()).find(|(_, known)| known == name);
    found.map(|(plugin, _)| plugin).ok_or_else(|| usage(Unknown::new("plugin", name, names)))
}

pub(super) fn unit_of<'a>(plugin: Plugin<'a>, options: &Options) -> Result<Unit<'a>, Unready> {
    let files = if plugin.declare().file_extension.is_some() { &options.inputs[..] } else { &[] };
    Unit::with_files(plugin, files).map_err(|error| match error {
        host::Error::Refused(reason) if !files.is_empty() => Unready::Usage(reason),
        host::Error::Input { .. } => usage(error),
        _ => Unready::Plugin(error.into()),
    })
}

/// A domain that the user names must exist. One that the plugin names need not.
fn domain_of(
    unit: &Unit<'_>,
    extras: &Extras<'_>,
    options: &Options,
) -> Result<Option<Domain>, Unready> {
    let Some(place) = &unit.declaration().place else { return Ok(None) };
    match &options.domain {
        Some(chosen) => find_domain(chosen, extras).map(Some),
        None => Ok(find_domain(&place.domain, extras).ok()),
    }
}

pub(super) fn find_domain(name: &str, extras: &Extras<'_>) -> Result<Domain, Unready> {
    let domains = [&extras.domains[..], &scrutineer_track::domains()].concat();
    let unknown = || usage(Unknown::new("domain", name, domains.iter().map(|domain| &domain.name)));
    domains.iter().find(|domain| domain.name == name).cloned().ok_or_else(unknown)
}

/// `options` must be [those for this plugin](Options::for_plugin).
pub(crate) fn subject<'a>(
    plugin: Plugin<'a>,
    extras: &Extras<'a>,
    options: &Options,
    device: DeviceKind,
) -> Result<Subject<'a>, Unready> {
    let options = with_trial_settings(&plugin.declare().name, options.clone());
    let setup = Setup::new(plugin, extras, &options)?;
    let (envs, seeds) = options.batches(setup.reader().files().len()).map_err(usage)?;
    let subject = Subject::new(setup.unit.clone(), devices::backends(device), envs, seeds)
        .quick(options.quick);
    setup.surround(subject, extras, &options).map_err(Unready::Plugin)
}
