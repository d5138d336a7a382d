//! Runs a plugin for an inline test, in whichever process holds it, and gives what was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use scrutineer_checks::{Batch, Drive, Finding, Snapshot};
use scrutineer_host::device::Value;
use scrutineer_host::{DeviceKind, OnInvalid, Unit, Unknown};
use scrutineer_sdk::{Element, ElementType, Kind, Plugin};
use serde::{Deserialize, Serialize};

use super::numbers::{Nested, Numbers};
use crate::run::setup::{self, Extras, Setup, Unready, usage};
use crate::target::with_trial_settings;
use crate::{Options, generate};

const MOST_NUMBERS: usize = 2 << 20;

/// A channel or a path in a document, and for a component a step.
pub(super) type Key = (String, Option<usize>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(super) device: DeviceKind,
    /// If empty, one from 0 for each input file or sample that the test gives.
    pub(super) seeds: Vec<u64>,
    /// Each with the code of its type, if that is given.
    pub(super) arrays: Vec<(String, Option<u32>, Numbers)>,
    pub(super) wanted: BTreeSet<Key>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub(super) seeds: Vec<u64>,
    pub(super) params: BTreeMap<String, f64>,
    /// For each key that is wanted, the field of each env or why there is none.
    pub(super) fields: Vec<Result<Vec<Field>, String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Field {
    pub(super) numbers: Numbers,
    /// Whether it is a row of vectors.
    pub(super) is_points: bool,
}

impl Request {
    pub(crate) fn observe<'a>(
        &self,
        plugin: Plugin<'a>,
        extras: &Extras<'a>,
        options: &Options,
    ) -> Result<Observation, Unready> {
        let (declaration, mut extras) = (plugin.declare(), extras.clone());
        let options = Options {
            envs: None,
            devices: vec![self.device],
            ..with_trial_settings(&declaration.name, options.clone())
        };
        let observation = if declaration.kind == Kind::Component {
            let arrays = Vec::from_iter(
                self.arrays
                    .iter()
                    .map(|(name, _, it)| (name.clone(), it.shape.clone(), it.values())),
            );
            if !arrays.is_empty() {
                extras.drive = Some(Drive::new(move |env| {
                    arrays.iter().try_for_each(|(name, shape, it)| env.set_numbers(name, shape, it))
                }));
            }
            self.step(plugin, &extras, options)
        } else {
            extras.arrays.extend(
                self.arrays
                    .iter()
                    .cloned()
                    .map(|array| Arc::new(move |unit: &mut Unit<'_>| give(unit, &array)) as _),
            );
            self.generate(Setup::new(plugin, &extras, &options)?, &options)
        }?;
        match observation
            .fields
            .iter()
            .flatten()
            .flatten()
            .map(|it| it.numbers.len())
            .sum::<usize>()
            > MOST_NUMBERS
        {
            true => Err(usage(format_args!(
                "the test reads more than the limit of {MOST_NUMBERS} numbers: use fewer seeds"
            ))),
            false => Ok(observation),
        }
    }

    fn seeds_for(&self, inputs: usize) -> Result<Vec<u64>, Unready> {
        match self.seeds.len() {
            0 => Ok((0..inputs.max(1) as u64).collect()),
            seeds if seeds < inputs => {
                Err(usage(format_args!("{inputs} inputs need a seed each, but there are {seeds}")))
            }
            _ => Ok(self.seeds.clone()),
        }
    }

    fn generate(&self, mut setup: Setup<'_>, options: &Options) -> Result<Observation, Unready> {
        if !self.arrays.is_empty() && setup.unit.declaration().kind == Kind::Stage {
            (setup.pipeline, setup.upstream) = (None, Vec::new());
        }
        let seeds = self.seeds_for(if self.arrays.is_empty() {
            setup.reader().files().len()
        } else {
            setup.unit.samples()
        })?;
        let program = generate::run(&setup, &seeds, options, OnInvalid::Keep)
            .map_err(|it| Unready::Plugin(it.into()))?;
        let read = program.inputs_in_effect(setup.unit.name()).map_err(usage)?;
        if let Some((name, ..)) = self.arrays.iter().find(|(name, ..)| read.get(name).is_err()) {
            return Err(usage(format_args!("nothing reads the array `{name}`")));
        }
        let snapshots = || -> Result<_, Finding> {
            let batch = Batch::new(seeds.clone());
            Ok([
                Snapshot::take(&program, &batch)?,
                Snapshot::of(&program.taps(Some(setup.unit.name()))?, program.stream(), &batch)?,
            ])
        };
        let snapshots = snapshots().map_err(Unready::Plugin)?;
        let fields = self
            .wanted
            .iter()
            .map(|(name, _)| (0..seeds.len()).map(|env| field(&snapshots, name, env)).collect());
        Ok(Observation { fields: fields.collect(), params: params(&setup.unit), seeds })
    }

    fn step<'a>(
        &self,
        plugin: Plugin<'a>,
        extras: &Extras<'a>,
        options: Options,
    ) -> Result<Observation, Unready> {
        let steps = Vec::from_iter(BTreeSet::from_iter(self.wanted.iter().filter_map(|it| it.1)));
        let files = Setup::new(plugin, extras, &options)?.reader().files().len();
        let (seeds, fields) = (self.seeds_for(files)?, self.wanted.iter().map(|_| Ok(Vec::new())));
        let mut seen =
            Observation { seeds: seeds.clone(), params: BTreeMap::new(), fields: fields.collect() };
        for (env, seed) in seeds.into_iter().enumerate() {
            // A run's seeds are consecutive, so it starts where the env of this file gets this
            // seed.
            let env = env % files.max(1);
            let options = Options {
                seeds: vec![seed.wrapping_sub(env as u64)],
                envs: Some(files.max(2)),
                ..options.clone()
            };
            let subject = setup::subject(plugin, extras, &options, self.device)?;
            let run = subject.stepped(env, &steps).map_err(Unready::Plugin)?;
            for ((name, step), fields) in self.wanted.iter().zip(&mut seen.fields) {
                let (_, frame) = steps
                    .iter()
                    .zip(run.frames())
                    .find(|it| Some(*it.0) == *step)
                    .expect("each step is read");
                match (field(std::slice::from_ref(frame), name, 0), &mut *fields) {
                    (Ok(field), Ok(fields)) => fields.push(field),
                    (Err(cause), _) => *fields = Err(cause),
                    _ => {}
                }
            }
            seen.params = params(subject.unit());
        }
        Ok(seen)
    }
}

fn params(unit: &Unit<'_>) -> BTreeMap<String, f64> {
    unit.params().map(|(param, value)| (param.name.clone(), value)).collect()
}

fn give(
    unit: &mut Unit<'_>,
    (name, code, numbers): &(String, Option<u32>, Numbers),
) -> scrutineer_host::Result<()> {
    let element = code.and_then(ElementType::from_code).unwrap_or(f32::TYPE);
    let shape = match (element.lanes(), numbers.shape.split_last()) {
        (1, _) => &numbers.shape[..],
        (lanes, Some((&last, rest))) if last == lanes => rest,
        (lanes, _) => {
            return Err(scrutineer_host::Error::Invalid(format!(
                "the last axis of `{name}` must have the {lanes} lanes of its type"
            )));
        }
    };
    unit.set_input_bytes(name, element, shape, &Value::encode(element, &numbers.values())?)
}

/// From the first of the snapshots that has it.
fn field(snapshots: &[Snapshot], name: &str, env: usize) -> Result<Field, String> {
    let layouts = snapshots
        .iter()
        .flat_map(|snapshot| snapshot.layouts().map(move |it| (snapshot.sample(env), it)));
    let (sample, layout) = (layouts.clone().find(|(_, it)| it.name == name || it.is_document))
        .ok_or_else(|| {
            Unknown::new("channel", name, layouts.map(|(_, it)| &it.name)).to_string()
        })?;
    let numbers = if layout.is_document {
        sample.part(name).map(|Nested(it)| it)
    } else {
        sample.numbers(name).map(Numbers::from)
    };
    Ok(Field {
        numbers: numbers.map_err(|it| it.to_string())?,
        is_points: layout.shape.len() == 1 && layout.element.lanes() > 1,
    })
}
