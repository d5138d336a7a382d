//! Runs a component on a course whose producer was recorded once.

mod drive;
mod episodes;
mod player;
mod script;
mod source;

use std::ops::Range;
use std::sync::Arc;

use scrutineer_host::{Pipeline, Unit};
use scrutineer_sdk::{GENERATION, Kind};

use drive::Turns;
pub use drive::{Drive, DrivenEnv};
pub(crate) use episodes::Episodes;
pub(crate) use player::Player;
pub(crate) use script::{Moment, Move, Script};
pub(crate) use source::{Twist, is_path};

use super::trace::alternating;
use crate::check::skip;
use crate::recipe::{Baseline, Recipe};
use crate::{Batch, Finding, Snapshot, Subject};

/// What a component is checked on.
#[derive(Clone, Debug, Default)]
pub struct Surroundings<'a> {
    /// The producer, if it is a pipeline.
    pub pipeline: Option<Pipeline<'a>>,
    /// Any generators and stages of the producer, and the components that run beside the subject.
    pub units: Vec<Unit<'a>>,
    /// What writes the inputs, beyond the kit's own drive.
    pub drive: Option<Drive>,
    /// The steps of a run, at least 4. For an environment, the most.
    pub steps: Option<usize>,
}

impl Surroundings<'_> {
    /// The steps of a run, unless others are chosen.
    pub const USUAL_STEPS: usize = 32;
}

/// The surroundings, with the producer's result in its place. A batch's samples are envs of that.
pub(crate) struct Rig<'a> {
    pub(crate) recording: Snapshot,
    pub(crate) components: Vec<Unit<'a>>,
    drive: Option<Drive>,
    turns: Turns,
}

impl<'a> Rig<'a> {
    pub(crate) fn new(
        recording: Snapshot,
        Surroundings { mut units, drive, .. }: Surroundings<'a>,
    ) -> Self {
        units.retain(|unit| unit.declaration().kind == Kind::Component);
        Self { recording, components: units, drive, turns: Turns::default() }
    }

    /// The recorded env that stands for `sample` at `epoch`. A regeneration moves to the other
    /// batch's.
    pub(crate) fn row(&self, sample: usize, epoch: u64) -> usize {
        let rows = self.recording.batch().envs();
        (sample + epoch as usize * (rows / 2)) % rows
    }

    /// What a fresh instance needs to start where a regeneration of `batch` leads.
    pub(crate) fn regenerated(&self, batch: &Batch) -> Batch {
        batch.at_epoch(1).with_samples(batch.samples().iter().map(|&sample| self.row(sample, 1)))
    }
}

impl Subject<'_> {
    pub(crate) fn is_component(&self) -> bool {
        self.declaration().kind == Kind::Component
    }

    /// A fresh instance on a device that runs work at once.
    pub(crate) fn player(&self, recipe: impl Into<Recipe>) -> Result<Player<'_>, Finding> {
        Player::new(self, &self.blocking_device()?, &recipe.into())
    }

    /// What a fresh instance gives for `script`.
    pub(crate) fn played(&self, batch: &Batch, script: Script) -> Result<Arc<Baseline>, Finding> {
        self.baseline(Recipe { script: Some(script), ..batch.into() })
    }

    /// A component's result after each of `steps`, which must rise, for one env of the first batch
    /// alone and with no reset or regeneration.
    pub fn stepped(&self, env: usize, steps: &[usize]) -> Result<Snapshot, Finding> {
        let starts = [0].into_iter().chain(steps.iter().map(|step| step + 1));
        let script = starts
            .zip(steps)
            .fold(Script::start(), |script, (start, &step)| script.unseen(start..step + 1).look());
        self.player(&self.batches()[0].pick([env]))?.play(&script)
    }

    /// The steps before a reset or a regeneration, and those after it.
    pub(crate) fn halves(&self) -> [Range<usize>; 2] {
        let steps = self.steps;
        [0..steps / 2, steps / 2..steps]
    }

    /// A step by which a clean driver has been round the course, with a few to follow.
    pub(crate) fn late_step(&self) -> usize {
        self.steps * 7 / 8
    }

    pub(crate) fn require_source(&self) -> Result<(), Finding> {
        if self.declaration().reads.fields().next().is_none() {
            skip!("it reads no source");
        }
        Ok(())
    }

    /// A script that regenerates with no reset, and what the same gives with one.
    pub(crate) fn self_reset(&self) -> Result<(Script, Arc<Baseline>), Finding> {
        let plugin = self.declaration();
        if !plugin.stateful {
            skip!("not declared stateful");
        }
        if plugin.reads.fields().all(|field| field != GENERATION) {
            skip!("it does not declare that it reads `{GENERATION}`");
        }
        let ([batch, _], [before, after]) = (self.usable_batches()?, self.halves());
        let late = self.late_step();
        let script = |regenerate: fn(Vec<bool>) -> Move| {
            let first =
                Script::start().unseen(before.clone()).then(regenerate(alternating(batch.envs())));
            first
                .steps(after.start..late)
                .then(regenerate(vec![true; batch.envs()]))
                .steps(late..after.end)
        };
        let kept =
            self.played(batch, Script::start().unseen(before.clone()).steps(after.clone()))?;
        if self.matches(&kept.snapshot, &*self.played(batch, Script::start().steps(after.clone()))?)
        {
            skip!("no env's result depended on its history");
        }
        Ok((script(Move::RegenerateWithoutReset), self.played(batch, script(Move::Regenerate))?))
    }
}
