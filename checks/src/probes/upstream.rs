//! Runs what comes before the subject, once.

use std::sync::Arc;

use scrutineer_host::{Generation, OnInvalid, Pipeline, Program, ProgramBuilder, Unit};
use scrutineer_sdk::Kind;

use super::course::{Rig, Surroundings};
use crate::{Batch, Finding, Snapshot, Subject};

impl<'a> Subject<'a> {
    /// The same as the unit of its name in `pipeline`. A stage's inputs become what runs before it
    /// there.
    pub fn in_pipeline(mut self, mut pipeline: Pipeline<'a>) -> Result<Self, Finding> {
        self.unit = pipeline.unit_mut(self.unit.name())?.clone();
        let upstream = pipeline.units().take_while(|unit| unit.name() != self.unit.name());
        let upstream = upstream.cloned().collect();
        let subject = self.after(upstream)?;
        Ok(Self { pipeline: Some(pipeline), ..subject })
    }

    /// The same with the channels of `upstream` as its inputs. They are computed once, for the
    /// seeds of both batches.
    pub fn after(self, upstream: Vec<Unit<'_>>) -> Result<Self, Finding> {
        if upstream.is_empty() {
            return Ok(self);
        }
        let is_seeded = upstream.iter().any(|it| it.declaration().seeded);
        let seeds =
            self.batches().iter().flat_map(Batch::seeds).copied().filter(|_| is_seeded).collect();
        let (mut unit, program) = (self.unit.clone(), self.produce(|it| it.units(upstream))?);
        unit.feed_from(&program).map_err(Finding::upstream)?;
        Ok(Self { upstream_seeds: seeds, ..self.varied(unit, self.sampled_batches()) })
    }

    /// The same component on a course. The producer runs once, for the seeds of both batches.
    pub fn among(self, surroundings: Surroundings<'a>) -> Result<Self, Finding> {
        let units = surroundings.units.iter().filter(|it| it.declaration().kind != Kind::Component);
        let program = self.produce(|builder| {
            let builder = surroundings.pipeline.iter().fold(builder, ProgramBuilder::pipeline);
            builder.units(units.cloned()).on_invalid(OnInvalid::Keep)
        })?;
        let [first, second] = self.sampled_batches();
        let (most_steps, usual) = (surroundings.steps, Surroundings::USUAL_STEPS);
        let steps = most_steps
            .map_or(usual, |it| if self.declaration().is_environment { it.min(usual) } else { it });
        let rig = Rig::new(Snapshot::take(&program, &first.clone().then(&second))?, surroundings);
        Ok(Self {
            rig: Arc::new(rig),
            steps,
            most_steps,
            ..self.varied(self.unit.clone(), [first, second])
        })
    }

    fn produce<'u>(
        &self,
        fill: impl FnOnce(ProgramBuilder<'u>) -> ProgramBuilder<'u>,
    ) -> Result<Program, Finding> {
        let [first, second] = self.batches();
        // A component's regenerations take the rows of the second batch.
        let needs_second = !self.is_soak || self.is_component();
        let batch = if needs_second { first.clone().then(second) } else { first.clone() };
        let built = fill(Program::builder(&self.late_device()?, batch.seeds())).build();
        let generated = built.and_then(|mut it| it.generate(Generation::REPEAT).map(|()| it));
        generated.map_err(Finding::upstream)
    }

    /// The batches, with each env's sample as its place in what `produce` gives.
    fn sampled_batches(&self) -> [Batch; 2] {
        let envs = self.envs();
        [self.batches()[0].clone(), self.batches()[1].with_samples(envs..2 * envs)]
    }
}
