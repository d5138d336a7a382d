//! Sets a plugin up as the options say, in whichever process runs it.

mod extras;
mod upstream;

use std::path::PathBuf;

use scrutineer_checks::internal::{
    Backends, Effort, Surroundings, after_upstream, among, in_pipeline, unwatched,
};
use scrutineer_checks::{Finding, Subject};
use scrutineer_host::{DeviceKind, Generation, OnInvalid, Pipeline, Program, Unit, Unknown};
use scrutineer_sdk::{Domain, Drawing, Kind, Plugin};

use super::{JobError, devices};
use crate::extension::Extension;
use crate::options::{Batches, Options};
pub(crate) use extras::Extras;
use upstream::Finder;

/// A plugin with what runs around it.
#[derive(Clone)]
pub(crate) struct Setup<'a> {
    pub(crate) unit: Unit<'a>,
    /// What runs before the plugin, outside any pipeline.
    pub(crate) upstream: Vec<Unit<'a>>,
    /// The pipeline that the plugin is in or, for a component, that is its producer.
    pub(crate) pipeline: Option<Pipeline<'a>>,
    /// How a component is driven. What runs around it is left out.
    driving: Surroundings<'a>,
}

fn kind_of(unit: &Unit<'_>) -> Kind {
    unit.declaration().kind
}

impl<'a> Setup<'a> {
    pub(crate) fn new(
        plugin: Plugin<'a>,
        extras: &Extras<'a>,
        options: &Options,
    ) -> Result<Self, JobError> {
        let known = extras.known_to(plugin);
        let options = &with_default_wiring(plugin, &known, options);
        let finder = Finder { known: &known, options, has_arrays: !extras.arrays.is_empty() };
        let mut unit = finder.unit_of(plugin)?;
        for set_input in &extras.arrays {
            set_input(&mut unit).map_err(JobError::usage)?;
        }
        let (upstream, domain) = finder.upstream_and_domain(&unit)?;

        let driving = Surroundings {
            drives: known.drives.clone(),
            steps: options.steps,
            policy: known.policy.clone(),
            witness: known.witness.clone(),
            replay: options.read_replay().map_err(JobError::usage)?,
            ..Surroundings::default()
        };
        let mut setup = Self { unit, upstream, pipeline: None, driving };
        setup.wire_ports(options)?;
        if let Some(domain) = domain {
            setup.build_pipeline(domain, options)?;
        }
        setup.set_params(options).map_err(JobError::usage)?;
        if !options.inputs.is_empty() && setup.files().is_empty() {
            let name = setup.unit.name();
            return Err(JobError::usage(format!(
                "input files were given, but nothing that runs with `{name}` reads files"
            )));
        }
        Ok(setup)
    }

    /// The units of the pipeline, and those that run before the plugin outside it.
    pub(crate) fn surrounding_units(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.pipeline.iter().flat_map(Pipeline::units).chain(&self.upstream)
    }

    /// The user's input files, as the unit that has read them lists them.
    pub(crate) fn files(&self) -> &[PathBuf] {
        let reader = self.surrounding_units().find(|unit| !unit.files().is_empty());
        reader.unwrap_or(&self.unit).files()
    }

    /// Runs what comes before the plugin, and gives the plugin as the checks take it.
    pub(crate) fn into_subject(
        self,
        backends: &'a Backends,
        batches: Batches,
        effort: Effort,
    ) -> Result<Subject<'a>, Finding> {
        let Self { unit, upstream, pipeline, driving } = self;
        let kind = kind_of(&unit);
        let subject = Subject::new(unit, backends, batches.envs, batches.first_seeds);
        let subject = subject.with_effort(effort);
        if kind == Kind::Component {
            return among(subject, Surroundings { pipeline, units: upstream, ..driving });
        }
        match pipeline {
            Some(pipeline) => in_pipeline(subject, pipeline),
            None => after_upstream(subject, upstream),
        }
    }

    /// Runs the plugin and all around it once, as a simulator would and with no check watching.
    pub(crate) fn generate(
        &self,
        device: DeviceKind,
        seeds: &[u64],
        on_invalid: OnInvalid,
    ) -> scrutineer_host::Result<Program> {
        let device = devices::unchecked(device)?;
        let builder = Program::builder(&device, seeds);
        let builder = match &self.pipeline {
            Some(pipeline) => builder.pipeline(pipeline),
            None => builder.units(self.upstream.iter().chain([&self.unit]).cloned()),
        };
        let mut program = builder.on_invalid(on_invalid).build()?;
        program.generate(Generation::REPEAT)?;
        Ok(program)
    }

    /// How the pipeline's result is drawn, if its domain says so.
    pub(crate) fn drawing(&self) -> Option<&Drawing> {
        self.pipeline.as_ref()?.domain().drawing.as_ref()
    }

    fn wire_ports(&mut self, options: &Options) -> Result<(), JobError> {
        let own_name = self.unit.name().to_owned();
        for (key, channel) in &options.ports {
            let (owner, port) = key.split_once(':').unwrap_or((&own_name, key));
            let mut units = [&mut self.unit].into_iter().chain(&mut self.upstream);
            let Some(unit) = units.find(|unit| unit.name() == owner) else {
                let names = options.upstream.iter().chain([&own_name]);
                return Err(JobError::usage(Unknown::new("plugin", owner, names)));
            };
            unit.wire(port, channel);
        }
        Ok(())
    }

    /// Moves each generator and stage into its slot. Only components stay outside the pipeline.
    fn build_pipeline(&mut self, domain: Domain, options: &Options) -> Result<(), JobError> {
        // The slots' defaults only declare themselves here, and are not what is being judged.
        let mut pipeline = unwatched(|| Pipeline::new(domain)).map_err(JobError::usage)?;
        let kind = kind_of(&self.unit);
        for other in std::mem::take(&mut self.upstream) {
            // A generator that the plugin replaces must not leave its preferences behind.
            let is_replaced = other.name() == self.unit.name()
                || (kind == Kind::Generator && kind_of(&other) == Kind::Generator);
            if is_replaced {
                continue;
            }
            if kind == Kind::Component && kind_of(&other) == Kind::Component {
                self.upstream.push(other);
            } else {
                pipeline.place(other).map_err(JobError::usage)?;
            }
        }
        if kind != Kind::Component
            && let Err(cause) = pipeline.place(self.unit.clone())
        {
            // Whoever chose the domain is to blame if the plugin does not fit it.
            return Err(match options.domain {
                Some(_) => JobError::usage(cause),
                None => JobError::Plugin(cause.into()),
            });
        }
        self.pipeline = Some(pipeline);
        Ok(())
    }

    fn set_params(&mut self, options: &Options) -> scrutineer_host::Result<()> {
        for (key, text) in &options.params {
            if self.unit.params().any(|(param, _)| param.name == *key) {
                self.own_unit()?.parse_param(key, text)?;
            } else {
                self.set_param_of_another(key, text)?;
            }
        }
        self.unit = self.own_unit()?.clone();
        Ok(())
    }

    /// The plugin's unit. If it is in the pipeline, the copy there is the one that counts.
    fn own_unit(&mut self) -> scrutineer_host::Result<&mut Unit<'a>> {
        match &mut self.pipeline {
            Some(pipeline) if kind_of(&self.unit) != Kind::Component => {
                pipeline.unit_mut(self.unit.name())
            }
            _ => Ok(&mut self.unit),
        }
    }

    /// Sets `PLUGIN.NAME` of an upstream plugin, or else `SLOT.NAME` of the pipeline.
    fn set_param_of_another(&mut self, key: &str, text: &str) -> scrutineer_host::Result<()> {
        let owners = self.upstream.iter_mut().filter_map(|unit| {
            let param = key.strip_prefix(unit.name())?.strip_prefix('.')?;
            Some((unit, param))
        });
        // Of the plugins `a` and `a.b`, the key `a.b.c` means the one with the longer name.
        if let Some((unit, param)) = owners.min_by_key(|(_, param)| param.len()) {
            return unit.parse_param(param, text);
        }
        match &mut self.pipeline {
            Some(pipeline) => pipeline.set_param(key, text),
            // This fails, and lists the parameters that the plugin does have.
            None => self.unit.parse_param(key, text),
        }
    }
}

/// Adds the wiring that an extension has for `plugin`, unless the user has wired any port.
fn with_default_wiring(plugin: Plugin<'_>, known: &Extension<'_>, options: &Options) -> Options {
    let mut options = options.clone();
    let declaration = plugin.declare();
    if options.ports.is_empty()
        && let Some(wiring) =
            known.default_wiring.iter().find(|wiring| wiring.plugin == declaration)
    {
        options.ports.insert(wiring.port.clone(), wiring.channel.clone());
        options.upstream.insert(0, wiring.upstream.clone());
    }
    options
}
