//! Builds a program from its units.

use std::collections::HashMap;
use std::sync::Arc;

use scrutineer_sdk::{Domain, Kind};

use super::commit::Commit;
use super::plan::Plan;
use super::seeding::Seeding;
use super::segments::require_capturable;
use super::{Assembly, BuiltUnit, OnInvalid, Outputs, Pipeline, Program, Unit};
use crate::error::require;
use crate::id::unique_id;
use crate::{Buffer, Device, Result, Stream};

/// A program that has yet to be built. See [`Program::builder`].
#[derive(Debug)]
#[must_use]
pub struct ProgramBuilder<'a> {
    device: Device,
    seeds: Vec<u64>,
    samples: Vec<usize>,
    units: Vec<Unit<'a>>,
    given: Outputs,
    domain: Option<Arc<Domain>>,
    on_invalid: Option<OnInvalid>,
    must_be_capturable: bool,
}

impl<'a> ProgramBuilder<'a> {
    pub(super) fn new(device: &Device, seeds: &[u64]) -> Self {
        Self {
            device: device.clone(),
            seeds: seeds.to_vec(),
            samples: (0..seeds.len()).collect(),
            units: Vec::new(),
            given: Outputs::default(),
            domain: None,
            on_invalid: None,
            must_be_capturable: false,
        }
    }

    /// Appends a unit. Unless there is a pipeline, the outputs are the last version of each
    /// channel.
    pub fn unit(mut self, unit: Unit<'a>) -> Self {
        self.units.push(unit);
        self
    }

    /// Appends several units.
    pub fn units(mut self, units: impl IntoIterator<Item = Unit<'a>>) -> Self {
        self.units.extend(units);
        self
    }

    /// Appends the units of a pipeline, and makes its domain's result the outputs.
    pub fn pipeline(mut self, pipeline: &Pipeline<'a>) -> Self {
        self.units.extend(pipeline.units().cloned());
        Self { domain: Some(Arc::clone(&pipeline.domain)), ..self }
    }

    /// Commits these buffers, which your own code fills, in place of what units would write. A
    /// [`Course`](crate::Course) can so run on levels that no plugin makes.
    pub fn given(self, given: Outputs) -> Self {
        Self { given, ..self }
    }

    /// Chooses each env's input sample, wrapping around. By default env `e` gets sample `e`.
    pub fn samples(mut self, samples: &[usize]) -> Self {
        self.samples = samples.to_vec();
        self
    }

    /// Sets what the outputs hold for invalid envs. Only a pipeline poisons them by default.
    pub fn on_invalid(self, on_invalid: OnInvalid) -> Self {
        Self { on_invalid: Some(on_invalid), ..self }
    }

    /// Refuses to build a program that a caller could not record into a graph.
    pub fn require_capturable(self) -> Self {
        Self { must_be_capturable: true, ..self }
    }

    /// Builds an instance of each unit. Nothing is generated yet. With no units, it only keeps
    /// seeds and epochs.
    pub fn build(self) -> Result<Program> {
        let id = unique_id();
        let envs = self.seeds.len();
        require!(envs > 0, "a program needs at least one seed");
        require!(self.samples.len() == envs, "{envs} envs got {} samples", self.samples.len());
        if self.must_be_capturable {
            require_capturable(self.units.iter().map(|unit| (unit.name(), unit.declaration())))?;
        }
        let device = self.device.owned_by(id);
        let stream = device.stream()?;
        let seeding = Seeding::new(&stream, &self.seeds)?;
        let (units, plan) = self.build_units(&stream, &seeding.effective)?;
        let default = if self.domain.is_some() { OnInvalid::Poison } else { OnInvalid::Keep };
        let on_invalid = self.on_invalid.unwrap_or(default);
        let commit = Commit::new(&plan, self.domain.as_deref(), on_invalid, &stream)?;
        let outputs = commit.sources.alloc_like(&device, envs)?;
        let mut staging = Outputs::default();
        for version in plan.versions.iter().filter(|version| !version.is_input) {
            staging.push(version.layout.clone(), version.buffer.clone());
        }
        // Cold work may be on any stream, and hot work must find it done.
        device.synchronize()?;
        let graphs = HashMap::new();
        Ok(Program { id, graphs, units, plan, seeding, staging, commit, outputs, stream })
    }

    /// Builds the units in order. Returns them with the plan of what they write.
    fn build_units(&self, stream: &Stream, seeds: &Buffer) -> Result<(Vec<BuiltUnit>, Plan)> {
        let device = stream.device();
        let mut units = Vec::new();
        let mut plan = Plan::default();
        if !self.given.is_empty() {
            require!(self.units.is_empty(), "a program takes units or given buffers, not both");
            plan = Plan::from_source(&self.given, device, self.seeds.len())?;
        }
        for unit in &self.units {
            if unit.declaration().kind == Kind::Component {
                return Err(unit.refusal("is a component: attach it to a `Course`"));
            }
            if is_needless(unit, &plan) {
                continue;
            }
            unit.require_runs_on(device.kind())?;
            let assembly = Assembly::new(unit, stream, seeds, &self.samples, plan)?;
            let (running, mut assembly) = unit.plugin.instantiate(stream, assembly)?;
            plan = assembly.finish()?;
            units.push(BuiltUnit { running, assembly });
        }
        Ok((units, plan))
    }
}

/// Whether `unit` is a slot's default, and an earlier unit has written what that slot provides.
fn is_needless(unit: &Unit<'_>, plan: &Plan) -> bool {
    let Some(placement) = &unit.placement else { return false };
    let Some(provided) = &placement.slot().provides else { return false };
    placement.is_default && plan.latest(provided, plan.units.len()).is_some()
}
