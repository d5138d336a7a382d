//! Runs a plugin through its pipeline, and saves the batch.

mod npz;
mod sheet;

use std::fmt;
use std::path::PathBuf;

use scrutineer_checks::Batch;
use scrutineer_checks::internal::counted;
use scrutineer_host::{DeviceKind, Error as HostError, OnInvalid, Program};
use scrutineer_sdk::Plugin;
use serde::{Deserialize, Serialize};

use crate::check::KitConfig;
use crate::error::Error;
use crate::files::{Destination, FileKind};
use crate::options::{MAX_ENVS, Options};
use crate::runner::{Context, Handler, Job, JobError, Library, Runner, Setup};
use crate::target::Target;

const DEFAULT_ENVS: usize = 16;
const MAX_REJECTIONS_SHOWN: usize = 10;

/// The forms in which a batch can be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BatchFormat {
    /// An array for each field of the result, envs first, that NumPy opens.
    Npz,
    /// A contact sheet, for a domain that [says how it is drawn](scrutineer_sdk::Domain::drawn_as).
    Svg,
}

impl BatchFormat {
    pub(crate) fn file_kind(self) -> FileKind {
        match self {
            Self::Npz => FileKind { name: "a saved batch", matches: npz::is_saved_batch },
            Self::Svg => FileKind { name: "a contact sheet", matches: sheet::is_sheet },
        }
    }
}

/// Where and how [`Kit::generate`](crate::Kit::generate) saves a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchFile {
    /// The file. It may hold an earlier batch, which is replaced, but nothing else.
    pub path: PathBuf,
    /// The file's format.
    pub format: BatchFormat,
    /// What the file holds for invalid envs.
    pub on_invalid: OnInvalid,
}

/// What a saved batch holds. It displays as a short summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Generated {
    /// The number of envs in the batch.
    pub envs: usize,
    /// The number of valid envs.
    pub valid: usize,
    /// The first 10 invalid envs, each with the rules that it broke.
    pub rejections: Vec<String>,
}

impl Generated {
    fn of(envs: &[EnvLabel]) -> Self {
        let mut generated = Self { envs: envs.len(), valid: 0, rejections: Vec::new() };
        for (index, env) in envs.iter().enumerate() {
            match &env.broken_rules {
                None => generated.valid += 1,
                Some(rules) if generated.rejections.len() < MAX_REJECTIONS_SHOWN => {
                    generated.rejections.push(format!("env {index} ({}): {rules}", env.name));
                }
                Some(_) => {}
            }
        }
        generated
    }
}

impl fmt::Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} valid", self.valid, counted(self.envs, "env"))?;
        for rejection in &self.rejections {
            write!(f, "\n  {rejection}")?;
        }
        match self.envs - self.valid - self.rejections.len() {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

/// One env of a batch, in words.
struct EnvLabel {
    /// The env's file or seed.
    name: String,
    /// The rules that the env broke, if it is invalid.
    broken_rules: Option<String>,
}

pub(crate) fn generate(
    config: &KitConfig,
    target: &Target,
    file: &BatchFile,
) -> Result<Generated, Error> {
    let options = &config.options;
    let destination = Destination::prepare(&file.path, file.format.file_kind(), &options.inputs)?;
    let library = Library::of(target, options.timeout()?)?;
    let runner = Runner::one_of(&library, &options.subjects)?;
    let (first_seed, device) = options.single_seed_and_device("a batch")?;
    if device == DeviceKind::Emulated {
        return Err(Error::usage("the emulator is only for checks: generate on `cpu` or `cuda`"));
    }
    let draft = destination.draft()?;
    let path = draft.share().map_err(Error::path(&file.path))?;
    let job = GenerateJob { file: BatchFile { path, ..file.clone() }, first_seed };
    let generated = runner.ask_once(&job, config.job_settings(options, device), ());
    let name = &runner.plugin().name;
    let generated = generated.map_err(|error| error.into_error(Error::generate(name)))?;
    destination.replace_with(&draft)?;
    Ok(generated)
}

/// Generates one batch, and writes its file.
#[derive(Serialize, Deserialize)]
pub(crate) struct GenerateJob {
    file: BatchFile,
    first_seed: u64,
}

impl Job for GenerateJob {
    const NAME: &str = "generate";

    type Request = ();
    type Answer = Generated;

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        if let Plugin::Component(component) = context.plugin {
            let name = component.declare().name;
            return Err(JobError::usage(format!(
                "`{name}` is a component, which makes no batch: name a generator"
            )));
        }
        let setup = context.setup()?;
        require_each_upstream_placed(&setup, &context.options)?;
        Ok(Box::new(move |()| self.save(&setup, context)))
    }

    fn describe(&self, (): &()) -> String {
        "a batch".to_owned()
    }
}

impl GenerateJob {
    fn save(&self, setup: &Setup<'_>, context: &Context<'_>) -> Result<Generated, JobError> {
        let envs = self.batch_size(setup.files().len(), &context.options)?;
        let batch = Batch::consecutive(self.first_seed, envs);
        let seeds = batch.seeds();
        let program = setup.generate(context.device, seeds, self.file.on_invalid).map_err(blame)?;
        let labels = label_envs(&program, setup, seeds).map_err(blame)?;
        let written = match self.file.format {
            BatchFormat::Npz => npz::write(&program, seeds, &self.file.path),
            BatchFormat::Svg => sheet::write(&program, setup.drawing(), &labels, &self.file.path),
        };
        written.map_err(JobError::usage)?;
        Ok(Generated::of(&labels))
    }

    fn batch_size(&self, files: usize, options: &Options) -> Result<usize, JobError> {
        let default = if files == 0 { DEFAULT_ENVS } else { files };
        let envs = options.envs.unwrap_or(default);
        let least = files.max(1);
        let most = match self.file.format {
            BatchFormat::Npz => MAX_ENVS,
            BatchFormat::Svg => sheet::MAX_ENVS,
        };
        if !(least..=most).contains(&envs) {
            return Err(JobError::usage(format!("use from {least} to {most} envs, not {envs}")));
        }
        Ok(envs)
    }
}

fn require_each_upstream_placed(setup: &Setup<'_>, options: &Options) -> Result<(), JobError> {
    for name in &options.upstream {
        if setup.surrounding_units().all(|unit| unit.name() != name) {
            return Err(JobError::usage(format!(
                "`{name}` and another plugin want the same slot: name only one"
            )));
        }
    }
    Ok(())
}

/// Tells what the user can mend with other options from what the plugin's author must.
fn blame(error: HostError) -> JobError {
    match error.root() {
        cause @ HostError::OutOfMemory { .. } => JobError::usage(cause),
        HostError::Absent(_)
        | HostError::BadSetting(_)
        | HostError::Refused(_)
        | HostError::Unsupported(_) => JobError::usage(error),
        _ => JobError::Plugin(error.into()),
    }
}

fn label_envs(
    program: &Program,
    setup: &Setup<'_>,
    seeds: &[u64],
) -> Result<Vec<EnvLabel>, HostError> {
    let files = setup.files();
    let validity = program.validity()?;
    let fail_masks = program.fail_masks()?;
    let mut labels = Vec::new();
    for (env, seed) in seeds.iter().enumerate() {
        let name = match env.checked_rem(files.len()) {
            Some(sample) => files[sample].file_name().unwrap_or_default().display().to_string(),
            None => format!("seed {seed}"),
        };
        let broken_rules = (!validity[env]).then(|| broken_rules(program, setup, fail_masks[env]));
        labels.push(EnvLabel { name, broken_rules });
    }
    Ok(labels)
}

/// Says why an env with this fail mask is invalid.
fn broken_rules(program: &Program, setup: &Setup<'_>, fail_mask: u32) -> String {
    let broken = program.fail_bits().iter().filter(|bit| bit.mask & fail_mask != 0);
    let names: Vec<_> = broken.map(|bit| bit.name.as_str()).collect();
    if !names.is_empty() {
        names.join(", ")
    } else if setup.upstream.is_empty() {
        format!("rejected by `{}`", setup.unit.name())
    } else {
        "its validity channel is false".to_owned()
    }
}
