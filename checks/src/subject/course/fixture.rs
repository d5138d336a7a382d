//! What a component is checked on, and for how long.

use parking_lot::Mutex;
use scrutineer_host::{ChannelLayout, Course, Pipeline, Unit};
use scrutineer_sdk::Kind;

use super::drive::{Drive, DrivenEnv, Turn};
use super::inputs::KnownInputs;
use super::schedule::DEFAULT_STEPS;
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
    pub const DEFAULT_STEPS: usize = DEFAULT_STEPS;
}

/// A component's surroundings, with the producer's result in the producer's place.
pub(crate) struct ComponentFixture<'a> {
    /// What the producer gave for both batches. A batch's samples are envs of this.
    pub(crate) recording: Snapshot,
    /// The components that run beside the subject.
    pub(crate) components: Vec<Unit<'a>>,
    drives: Vec<Drive>,
    known_inputs: Mutex<KnownInputs>,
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

    /// Appends one env's row of each of the course's `inputs` to the bytes of that input.
    pub(super) fn append_rows(
        &self,
        turn: Turn,
        course: &Course,
        inputs: &[ChannelLayout],
        bytes_of_inputs: &mut [Vec<u8>],
    ) -> Result<(), Finding> {
        let len = inputs.iter().map(row_bytes).sum();
        let mut append = |mut rows: &[u8]| {
            for (layout, bytes) in inputs.iter().zip(&mut *bytes_of_inputs) {
                let (row, rest) = rows.split_at(row_bytes(layout));
                bytes.extend_from_slice(row);
                rows = rest;
            }
        };
        if let Some(known) = self.known_inputs.lock().get(turn, len) {
            append(known);
            return Ok(());
        }
        let mut env = DrivenEnv::new(turn, &self.recording, inputs);
        for drive in &self.drives {
            drive.call(&mut env)?;
        }
        let rows = env.into_rows(course)?.concat();
        self.known_inputs.lock().insert(turn, &rows);
        append(&rows);
        Ok(())
    }
}

fn row_bytes(layout: &ChannelLayout) -> usize {
    layout.row_len() * layout.element.size()
}
