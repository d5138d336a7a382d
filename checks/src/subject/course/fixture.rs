//! What a component is checked on, and for how long.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_host::{ChannelLayout, Course, Pipeline, Unit};
use scrutineer_sdk::Kind;

use super::drive::{Drive, DrivenEnv, Turn};
use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;

/// What a component is checked on.
#[derive(Clone, Debug, Default)]
pub struct Surroundings<'a> {
    /// The producer, if it is a pipeline.
    pub pipeline: Option<Pipeline<'a>>,
    /// Any generators and stages of the producer, and the components that run beside the subject.
    pub units: Vec<Unit<'a>>,
    /// What writes the inputs, in this order. The kit draws those that are left unwritten.
    pub drives: Vec<Drive>,
    /// The steps of a run, at least 4. For an environment, the most.
    pub steps: Option<usize>,
}

impl Surroundings<'_> {
    /// The steps of a run, unless others are chosen.
    pub const DEFAULT_STEPS: usize = 32;
}

/// How a component is stepped.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// The steps of one run.
    pub(crate) steps: usize,
    /// The most steps that the user allows an environment.
    pub(crate) max_steps: Option<usize>,
    /// Whether all envs get the same inputs and no resets.
    pub(crate) is_driven_alike: bool,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { steps: Surroundings::DEFAULT_STEPS, max_steps: None, is_driven_alike: false }
    }
}

impl Schedule {
    /// The steps before a reset or a regeneration, and those after it.
    pub(crate) fn halves(&self) -> [Range<usize>; 2] {
        let middle = self.steps / 2;
        [0..middle, middle..self.steps]
    }

    /// A step near the end of a run, with a few to follow.
    pub(crate) fn late_step(&self) -> usize {
        self.steps * 7 / 8
    }
}

/// One env's row of each input.
type InputRows = Arc<[Vec<u8>]>;

/// All that an env's input rows depend on.
#[derive(PartialEq, Eq, Hash)]
struct InputKey {
    turn: Turn,
    /// The length of all rows together, since a parameter may resize the inputs.
    elements: usize,
}

/// A component's surroundings, with the producer's result in the producer's place.
pub(crate) struct ComponentFixture<'a> {
    /// What the producer gave for both batches. A batch's samples are envs of this.
    pub(crate) recording: Snapshot,
    /// The components that run beside the subject.
    pub(crate) components: Vec<Unit<'a>>,
    drives: Vec<Drive>,
    /// The inputs so far, so that even a drive with random numbers of its own repeats itself.
    known_inputs: Mutex<HashMap<InputKey, InputRows>>,
}

impl<'a> ComponentFixture<'a> {
    pub(crate) fn new(recording: Snapshot, surroundings: Surroundings<'a>) -> Self {
        let mut components = surroundings.units;
        components.retain(|unit| unit.declaration().kind == Kind::Component);
        Self { recording, components, drives: surroundings.drives, known_inputs: Mutex::default() }
    }

    /// The recorded env that stands for `sample` at `epoch`. A regeneration moves to the other
    /// batch's.
    pub(super) fn recorded_env(&self, sample: usize, epoch: u64) -> usize {
        let envs = self.recording.batch().envs();
        (sample + epoch as usize * (envs / 2)) % envs
    }

    /// What a fresh instance needs to start where a regeneration of `batch` leads.
    pub(crate) fn regenerated(&self, batch: &Batch) -> Batch {
        let samples = batch.samples().iter().map(|&sample| self.recorded_env(sample, 1));
        batch.at_epoch(1).with_samples(samples)
    }

    /// One env's row for each of the course's `inputs`.
    pub(super) fn input_rows(
        &self,
        turn: Turn,
        course: &Course,
        inputs: &[ChannelLayout],
    ) -> Result<InputRows, Finding> {
        let key = InputKey { turn, elements: inputs.iter().map(ChannelLayout::row_len).sum() };
        if let Some(known) = self.known_inputs.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let mut env = DrivenEnv::new(turn, &self.recording, inputs);
        for drive in &self.drives {
            drive.call(&mut env)?;
        }
        let rows: InputRows = env.into_rows(course)?.into();
        self.known_inputs.lock().insert(key, Arc::clone(&rows));
        Ok(rows)
    }
}
