//! Runs the subject in its domain's pipeline, which only the domain's checks do.

use scrutineer_host::{Generation, OnInvalid, Pipeline, Program};

use crate::check::skip;
use crate::{Batch, Finding, Snapshot, Subject};

impl<'a> Subject<'a> {
    /// The pipeline that the plugin is in. With none, the check is skipped.
    pub fn pipeline(&self) -> Result<&Pipeline<'a>, Finding> {
        match (&self.pipeline, &self.declaration().place) {
            (Some(pipeline), _) => Ok(pipeline),
            (None, Some(place)) => skip!("the domain `{}` is unknown", place.domain),
            (None, None) => skip!("it belongs to no domain"),
        }
    }

    /// A fresh instance of `pipeline` that has generated `batch`, and its result with invalid envs kept.
    pub fn run_pipeline(
        &self,
        pipeline: &Pipeline<'_>,
        batch: &Batch,
    ) -> Result<(Program, Snapshot), Finding> {
        let builder = Program::builder(&self.late_device()?, batch.seeds());
        let mut program = builder
            .samples(batch.samples())
            .pipeline(pipeline)
            .on_invalid(OnInvalid::Keep)
            .build()?;
        let result = self.step(&mut program, batch, Generation::REPEAT)?;
        Ok((program, result))
    }
}
