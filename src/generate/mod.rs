//! Runs a plugin through its pipeline, and saves the batch.

mod npz;
mod sheet;

use std::fmt;
use std::path::PathBuf;

use scrutineer_checks::{Batch, counted};
use scrutineer_host::device::{Cpu, Settings};
use scrutineer_host::{Device, DeviceKind, Generation, OnInvalid, Pipeline, Program};
use scrutineer_sdk::Plugin;
use serde::{Deserialize, Serialize};

use crate::options::MAX_ENVS;
use crate::run::devices;
use crate::run::setup::{Extras, Setup, Unready, usage};
use crate::worker::Worker;
use crate::{Error, Kit, Options, Target};

const DEFAULT_ENVS: usize = 16;
const MEMORY_LIMIT: usize = 8 << 30;
const MOST_REJECTIONS_SHOWN: usize = 10;

/// The forms in which a batch can be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BatchFormat {
    /// An array for each field of the result, envs first, that NumPy opens.
    Npz,
    /// A contact sheet of tracks or gate courses.
    Svg,
}

/// Where and how [`Kit::generate`] saves a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchFile {
    /// The file, which is replaced.
    pub path: PathBuf,
    /// Its form.
    pub format: BatchFormat,
    /// What it holds for invalid envs.
    pub on_invalid: OnInvalid,
}

/// What a saved batch came to. It displays as a short summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Generated {
    /// The envs in the batch.
    pub envs: usize,
    /// How many of them are valid.
    pub valid: usize,
    /// The first 10 of the others, each with the rules that it broke.
    pub rejections: Vec<String>,
}

impl fmt::Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} valid", self.valid, counted(self.envs, "env"))?;
        self.rejections.iter().try_for_each(|rejection| write!(f, "\n  {rejection}"))?;
        match self.envs - self.valid - self.rejections.len() {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

/// One env of a batch, in words.
struct Env {
    /// Its file or seed.
    label: String,
    /// The rules that it broke, if it is invalid.
    broke: Option<String>,
}

impl Kit {
    /// Has a worker run the target's plugin through its pipeline, and save the batch.
    ///
    /// The batch has 16 envs, or one for each input file, with seeds from 0. It runs on the CPU.
    /// The kit's options change all of that, and say which plugin of a library is meant.
    pub fn generate(&self, target: &Target, file: &BatchFile) -> Result<Generated, Error> {
        self.require_nothing_linked()?;
        let (library, options) = (self.open(target)?, &self.options);
        let plugin = library.only_plugin(&options.subjects)?;
        options.first_seed_and_device("a batch")?;
        let worker = Worker::opened(&library.source, options.timeout()?)?;
        worker
            .and_then(|mut it| it.generate(&plugin.name, options, file))
            .map_err(|it| it.into_error(&plugin.name))
    }
}

/// The worker's side of [`Kit::generate`].
pub(crate) fn save<'a>(
    plugin: Plugin<'a>,
    extras: &Extras<'a>,
    options: &Options,
    file: &BatchFile,
) -> Result<Generated, Unready> {
    if let Plugin::Component(component) = plugin {
        let name = component.declare().name;
        return Err(usage(format!(
            "`{name}` is a component, which makes no batch: name a generator"
        )));
    }
    let setup = Setup::new(plugin, extras, options)?;
    let units = setup.pipeline.iter().flat_map(Pipeline::units).chain(&setup.upstream);
    if let Some(lost) =
        options.upstream.iter().find(|name| units.clone().all(|unit| unit.name() != *name))
    {
        return Err(Unready::Usage(format!(
            "`{lost}` and another plugin want the same slot: name only one"
        )));
    }
    let files = setup.reader().files();
    let envs = options.envs.unwrap_or(if files.is_empty() { DEFAULT_ENVS } else { files.len() });
    let limits = files.len().max(1)..=if file.format == BatchFormat::Svg {
        sheet::MAX_ENVS
    } else {
        MAX_ENVS
    };
    if !limits.contains(&envs) {
        return Err(Unready::Usage(format!(
            "use from {} to {} envs, not {envs}",
            limits.start(),
            limits.end()
        )));
    }
    let first = options.seeds.first().copied().unwrap_or(0);
    let batch = Batch::consecutive(first, envs);
    let seeds = batch.seeds();
    let program = run(&setup, seeds, options, file.on_invalid).map_err(blame)?;
    let label = |env: usize| match env.checked_rem(files.len()) {
        Some(sample) => files[sample].file_name().unwrap_or_default().display().to_string(),
        None => format!("seed {}", seeds[env]),
    };
    let verdicts = verdicts(&program, &setup).map_err(blame)?.into_iter().enumerate();
    let described: Vec<_> = verdicts.map(|(env, broke)| Env { label: label(env), broke }).collect();
    match file.format {
        BatchFormat::Npz => npz::write(&program, seeds, &file.path),
        BatchFormat::Svg => sheet::write(&program, &described, &file.path),
    }
    .map_err(usage)?;
    let rejection =
        |(i, env): (usize, &Env)| Some(format!("env {i} ({}): {}", env.label, env.broke.as_ref()?));
    let rejections = described.iter().enumerate().filter_map(rejection);
    let valid = envs - rejections.clone().count();
    Ok(Generated { envs, valid, rejections: rejections.take(MOST_REJECTIONS_SHOWN).collect() })
}

fn blame(error: scrutineer_host::Error) -> Unready {
    use scrutineer_host::Error::{Absent, OutOfMemory, Refused, Unsupported};
    match &error {
        Absent(_) | OutOfMemory { .. } | Refused(_) | Unsupported(_) => usage(error),
        scrutineer_host::Error::Call { cause, .. } if matches!(**cause, OutOfMemory { .. }) => {
            usage(cause)
        }
        _ => Unready::Plugin(error.into()),
    }
}

pub(crate) fn run(
    setup: &Setup<'_>,
    seeds: &[u64],
    options: &Options,
    on_invalid: OnInvalid,
) -> scrutineer_host::Result<Program> {
    let settings = Settings { memory_limit: Some(MEMORY_LIMIT), ..Settings::default() };
    let device = match options.devices[..] {
        [DeviceKind::Cuda] => Device::new(devices::backends(DeviceKind::Cuda)()?, settings),
        _ => Device::new(Box::new(Cpu::fast()), settings),
    };
    let builder = Program::builder(&device, seeds);
    let builder = match &setup.pipeline {
        Some(pipeline) => builder.pipeline(pipeline),
        None => builder.units(setup.upstream.iter().chain([&setup.unit]).cloned()),
    };
    let mut program = builder.on_invalid(on_invalid).build()?;
    program.generate(Generation::REPEAT)?;
    Ok(program)
}

/// For each invalid env, the rules that it broke.
fn verdicts(program: &Program, setup: &Setup<'_>) -> scrutineer_host::Result<Vec<Option<String>>> {
    let verdict = |(is_valid, mask): (bool, u32)| {
        let broken = program.fail_bits().iter().filter(|bit| bit.mask & mask != 0);
        let rules = Vec::from_iter(broken.map(|bit| &*bit.name)).join(", ");
        let rules = match (rules.is_empty(), setup.upstream.is_empty()) {
            (false, _) => rules,
            (true, true) => format!("rejected by `{}`", setup.unit.name()),
            (true, false) => "its validity channel is false".to_owned(),
        };
        (!is_valid).then_some(rules)
    };
    Ok(program.validity()?.into_iter().zip(program.fail_masks()?).map(verdict).collect())
}
