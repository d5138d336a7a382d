//! The job that runs a plugin for an inline test. It only reads the numbers that the test wants,
//! so formulas, references and tolerances stay in the kit's process.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::sync::Arc;

use scrutineer_checks::internal::stepped;
use scrutineer_checks::{Batch, Drive, Finding, Sample, Snapshot};
use scrutineer_host::device::Value;
use scrutineer_host::{Error as HostError, OnInvalid, Unit, Unknown};
use scrutineer_sdk::{Element, ElementType, Kind, ScalarType};
use serde::{Deserialize, Serialize};

use super::number::integers;
use super::numbers::{Nested, Numbers};
use crate::options::{MIN_ENVS, Options};
use crate::runner::{Context, Extras, Handler, Job, JobError, Setup};

const MAX_NUMBERS: usize = 2 << 20;

/// What an assertion reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Wanted {
    /// A channel, or a path in the result of a `from_fn`.
    pub(super) channel: String,
    /// For a component, the step after which it is read.
    pub(super) step: Option<usize>,
}

/// An input that the test gives the plugin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct InputArray {
    pub(super) name: String,
    /// The code of its element type, if the test names one.
    pub(super) type_code: Option<u32>,
    pub(super) numbers: Numbers,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ObserveJob {
    /// If there are none, each input file or sample gets one, from 0.
    pub(super) seeds: Vec<u64>,
    pub(super) arrays: Vec<InputArray>,
    pub(super) wanted: BTreeSet<Wanted>,
    pub(super) test_id: String,
}

/// What the plugin gave.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub(super) seeds: Vec<u64>,
    pub(super) params: BTreeMap<String, f64>,
    readings: Vec<Reading>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Reading {
    wanted: Wanted,
    /// The field of each env, or why there is none.
    fields: Result<Vec<Field>, String>,
}

/// One env's numbers in one channel.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Field {
    pub(super) numbers: Numbers,
    /// Whether the numbers are a row of vectors.
    pub(super) is_points: bool,
}

impl Observation {
    /// The field of each env, or why there is none.
    pub(super) fn fields_of(&self, wanted: &Wanted) -> Result<&[Field], &String> {
        let index = self.readings.binary_search_by(|reading| reading.wanted.cmp(wanted));
        self.readings[index.expect("all that is wanted is read, in order")].fields.as_deref()
    }

    fn number_count(&self) -> usize {
        let fields = self.readings.iter().flat_map(|reading| &reading.fields).flatten();
        fields.map(|field| field.numbers.len()).sum()
    }
}

impl Job for ObserveJob {
    const NAME: &str = "observe";

    type Request = ();
    type Answer = Observation;

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        Ok(Box::new(move |()| self.observe(context)))
    }

    fn describe(&self, (): &()) -> String {
        format!("the test `{}`", self.test_id)
    }
}

impl ObserveJob {
    fn observe(&self, context: &Context<'_>) -> Result<Observation, JobError> {
        let observation = match context.plugin.declare().kind {
            Kind::Component => self.step(context)?,
            _ => self.generate(context)?,
        };
        if observation.number_count() > MAX_NUMBERS {
            return Err(JobError::usage(format!(
                "the test reads more than the limit of {MAX_NUMBERS} numbers: use fewer seeds"
            )));
        }
        Ok(observation)
    }

    /// The seeds of a test that gives the plugin this many input files or samples.
    fn seeds_for(&self, inputs: usize) -> Result<Vec<u64>, JobError> {
        match self.seeds.len() {
            0 => Ok((0..inputs.max(1) as u64).collect()),
            seeds if seeds < inputs => Err(JobError::usage(format!(
                "{inputs} inputs need a seed each, but there are {seeds}"
            ))),
            _ => Ok(self.seeds.clone()),
        }
    }

    fn generate(&self, context: &Context<'_>) -> Result<Observation, JobError> {
        let mut extras = context.extras.clone();
        for array in self.arrays.clone() {
            extras.arrays.push(Arc::new(move |unit| give_array(unit, &array)));
        }
        let mut setup = Setup::new(context.plugin, &extras, &context.options)?;
        let has_arrays = !self.arrays.is_empty();
        if has_arrays && setup.unit.declaration().kind == Kind::Stage {
            setup.pipeline = None;
            setup.upstream.clear();
        }
        let seeds =
            self.seeds_for(if has_arrays { setup.unit.samples() } else { setup.files().len() })?;
        let program = setup.generate(context.device, &seeds, OnInvalid::Keep);
        let program = program.map_err(Finding::from)?;

        let name = setup.unit.name();
        let inputs = program.inputs_in_effect(name).map_err(JobError::usage)?;
        if let Some(unread) = self.arrays.iter().find(|array| inputs.get(&array.name).is_err()) {
            return Err(JobError::usage(format!("nothing reads the array `{}`", unread.name)));
        }
        let batch = Batch::new(seeds.clone());
        let own_channels = program.taps(Some(name)).map_err(Finding::from)?;
        let snapshots = [
            Snapshot::take(&program, &batch)?,
            Snapshot::of(&own_channels, program.stream(), &batch)?,
        ];
        let mut readings = Vec::new();
        for wanted in &self.wanted {
            let fields = (0..seeds.len()).map(|env| read_field(&snapshots, &wanted.channel, env));
            readings.push(Reading { wanted: wanted.clone(), fields: fields.collect() });
        }
        Ok(Observation { seeds, params: params_of(&setup.unit), readings })
    }

    /// Takes a component through the steps that are wanted, for each seed alone.
    fn step(&self, context: &Context<'_>) -> Result<Observation, JobError> {
        let extras = self.with_drive(&context.extras);
        let files = Setup::new(context.plugin, &extras, &context.options)?.files().len();
        let steps: BTreeSet<_> = self.wanted.iter().filter_map(|wanted| wanted.step).collect();
        let steps: Vec<_> = steps.into_iter().collect();
        let empty = |wanted: &Wanted| Reading { wanted: wanted.clone(), fields: Ok(Vec::new()) };
        let mut readings: Vec<_> = self.wanted.iter().map(empty).collect();
        let mut params = BTreeMap::new();
        let seeds = self.seeds_for(files)?;
        for (index, seed) in seeds.iter().enumerate() {
            // A run's seeds are consecutive, so it starts where this file's env gets this seed.
            let env = index % files.max(1);
            let options = Options {
                seeds: vec![seed.wrapping_sub(env as u64)],
                envs: Some(files.max(MIN_ENVS)),
                ..context.options.clone()
            };
            let subject = context.subject_with(&extras, &options)?;
            let run = stepped(&subject, env, &steps)?;
            let frames: BTreeMap<_, _> = steps.iter().copied().zip(run.frames()).collect();
            for reading in &mut readings {
                let step = reading.wanted.step.expect("an assertion on a component has a step");
                reading.add_env(frames[&step]);
            }
            params = params_of(subject.unit());
        }
        Ok(Observation { seeds, params, readings })
    }

    /// Replaces any drive of the user's with one that writes the test's arrays, if it has any.
    fn with_drive<'a>(&self, extras: &Extras<'a>) -> Extras<'a> {
        let mut extras = extras.clone();
        if self.arrays.is_empty() {
            return extras;
        }
        let arrays = self.arrays.clone();
        let values: Vec<_> = arrays.iter().map(|array| array.numbers.values()).collect();
        extras.extension.drives = vec![Drive::new(move |env| {
            for (array, values) in arrays.iter().zip(&values) {
                env.set_numbers(&array.name, &array.numbers.shape, values)?;
            }
            Ok(())
        })];
        extras
    }
}

impl Reading {
    /// Adds the field of the only env of `frame`.
    fn add_env(&mut self, frame: &Snapshot) {
        let field = read_field(slice::from_ref(frame), &self.wanted.channel, 0);
        match (field, &mut self.fields) {
            (Ok(field), Ok(fields)) => fields.push(field),
            (Ok(_), Err(_)) => {}
            (Err(cause), _) => self.fields = Err(cause),
        }
    }
}

fn params_of(unit: &Unit<'_>) -> BTreeMap<String, f64> {
    unit.params().map(|(param, value)| (param.name.clone(), value)).collect()
}

fn give_array(unit: &mut Unit<'_>, array: &InputArray) -> Result<(), HostError> {
    let InputArray { name, type_code, numbers } = array;
    let element = type_code.and_then(ElementType::from_code).unwrap_or(f32::TYPE);
    let lanes = element.lanes();
    let shape = match numbers.shape.split_last() {
        _ if lanes == 1 => numbers.shape.as_slice(),
        Some((&last, rest)) if last == lanes => rest,
        _ => {
            let cause =
                format!("the last axis of `{name}` must have the {lanes} lanes of its type");
            return Err(HostError::Invalid(cause));
        }
    };
    let bytes = match encode_wide_integers(element, numbers) {
        Some(bytes) => bytes,
        None => Value::encode(element, &numbers.values())?,
    };
    unit.set_input_bytes(name, element, shape, &bytes)
}

/// The bytes of integers that an `f64` would round, if the numbers fit such a type.
fn encode_wide_integers(element: ElementType, numbers: &Numbers) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for integer in integers(&numbers.elements())? {
        bytes.extend(match element.scalar() {
            ScalarType::U64 => u64::try_from(integer).ok()?.to_ne_bytes(),
            ScalarType::I64 => i64::try_from(integer).ok()?.to_ne_bytes(),
            _ => return None,
        });
    }
    Some(bytes)
}

fn read_array(sample: Sample<'_>, name: &str, scalar: ScalarType) -> Result<Numbers, Finding> {
    Ok(match scalar {
        ScalarType::F32 | ScalarType::F64 => Numbers::of_reals(sample.numbers(name)?),
        ScalarType::U64 => Numbers::of_integers(sample.array::<u64>(name)?),
        ScalarType::I64 => Numbers::of_integers(sample.array::<i64>(name)?),
        // An `f64` holds every narrower integer.
        _ => Numbers::of_integers(sample.numbers(name)?.mapv(|number| number as i64)),
    })
}

/// Reads one env's channel from the first of the snapshots that has it.
fn read_field(snapshots: &[Snapshot], name: &str, env: usize) -> Result<Field, String> {
    for snapshot in snapshots {
        let found = snapshot.layouts().find(|layout| layout.name == name || layout.is_document);
        let Some(layout) = found else { continue };
        let sample = snapshot.sample(env);
        let numbers = if layout.is_document {
            sample.part(name).map(|Nested(numbers)| numbers)
        } else {
            read_array(sample, name, layout.element.scalar())
        };
        let numbers = numbers.map_err(|finding| finding.message)?;
        let is_points = layout.shape.len() == 1 && layout.element.lanes() > 1;
        return Ok(Field { numbers, is_points });
    }
    let names = snapshots.iter().flat_map(Snapshot::layouts).map(|layout| &layout.name);
    Err(Unknown::new("channel", name, names).to_string())
}
