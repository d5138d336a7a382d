//! What a component is checked on, and for how long.

use parking_lot::Mutex;
use scrutineer_host::{ChannelLayout, Course, Pipeline, Unit};
use scrutineer_sdk::Kind;

use super::drive::{Drive, DrivenEnv, Policy, Turn};
use super::inputs::KnownInputs;
use super::schedule::DEFAULT_STEPS;
use super::witness::Witness;
use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::play::Replay;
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
    /// What helps the search of an environment.
    pub policy: Option<Policy>,
    /// What an environment is taken through in place of a search.
    pub replay: Option<Replay>,
    /// It is set for an interpreted environment.
    pub witness: Option<Witness>,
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
    pub(crate) policy: Option<Policy>,
    pub(crate) replay: Option<Replay>,
    pub(crate) witness: Option<Witness>,
}

impl<'a> ComponentFixture<'a> {
    pub(crate) fn new(recording: Snapshot, surroundings: Surroundings<'a>) -> Self {
        let Surroundings { units: mut components, mut drives, policy, replay, witness, .. } =
            surroundings;
        components.retain(|unit| unit.declaration().kind == Kind::Component);
        let has_source = recording.layouts().next().is_some();
        drives.retain(|drive| has_source || !drive.needs_source);
        let known_inputs = Mutex::default();
        Self { recording, components, drives, known_inputs, policy, replay, witness }
    }

    /// Whether the user has given a policy.
    pub(crate) fn has_policy(&self) -> bool {
        self.policy.is_some() || self.witness.as_ref().is_some_and(|witness| witness.has_policy)
    }

    pub(super) fn has_drives(&self) -> bool {
        !self.drives.is_empty()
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

    /// Gives `take` one env's row of each of the course's `inputs`, with the input's place and
    /// whether a drive wrote the row.
    pub(super) fn each_row(
        &self,
        turn: Turn,
        course: &Course,
        inputs: &[ChannelLayout],
        mut take: impl FnMut(usize, &[u8], bool),
    ) -> Result<(), Finding> {
        // What is remembered is a byte for each input that says whether it is driven, then the rows.
        let len = inputs.len() + inputs.iter().map(row_bytes).sum::<usize>();
        let mut take_all = |remembered: &[u8]| {
            let (are_driven, mut rows) = remembered.split_at(inputs.len());
            for (input, layout) in inputs.iter().enumerate() {
                let (row, rest) = rows.split_at(row_bytes(layout));
                take(input, row, are_driven[input] != 0);
                rows = rest;
            }
        };
        if let Some(known) = self.known_inputs.lock().get(turn, len) {
            take_all(known);
            return Ok(());
        }
        let mut env = DrivenEnv::new(turn, &self.recording, inputs);
        for drive in &self.drives {
            drive.call(&mut env)?;
        }
        let mut remembered: Vec<u8> = env.written_rows().map(|row| row.is_some().into()).collect();
        remembered.extend(env.into_rows(course)?.concat());
        self.known_inputs.lock().insert(turn, &remembered);
        take_all(&remembered);
        Ok(())
    }
}

fn row_bytes(layout: &ChannelLayout) -> usize {
    layout.row_len() * layout.element.size()
}
