//! Builds a program from its units.

use std::collections::HashMap;

use super::seeding::Seeding;
use super::{Assembly, Outputs, Program, Unit};
use crate::error::require;
use crate::{Device, Result, unique_id};

/// A program that has yet to be built. See [`Program::builder`].
#[derive(Debug)]
#[must_use]
pub struct ProgramBuilder<'a> {
    pub(super) device: Device,
    pub(super) seeds: Vec<u64>,
    pub(super) samples: Vec<usize>,
    pub(super) units: Vec<Unit<'a>>,
}

impl<'a> ProgramBuilder<'a> {
    /// Appends a unit.
    pub fn unit(mut self, unit: Unit<'a>) -> Self {
        self.units.push(unit);
        self
    }

    /// Chooses each env's input sample, wrapping around. By default env `e` gets sample `e`.
    pub fn samples(mut self, samples: &[usize]) -> Self {
        self.samples = samples.to_vec();
        self
    }

    /// Builds an instance of each unit. Nothing is generated yet.
    pub fn build(self) -> Result<Program> {
        let (id, envs) = (unique_id(), self.seeds.len());
        require!(
            envs > 0 && !self.units.is_empty(),
            "a program needs at least one seed and one unit"
        );
        require!(self.samples.len() == envs, "{envs} envs got {} samples", self.samples.len());
        let device = self.device.owned_by(id);
        let stream = device.stream()?;
        let seeding = Seeding::new(&stream, &self.seeds)?;
        let (mut units, mut staging) = (Vec::new(), Outputs::default());
        for unit in &self.units {
            unit.require_runs_on(device.kind())?;
            let earlier = staging.iter().count();
            let assembly =
                Assembly::new(unit, &stream, &seeding.effective, &self.samples, staging)?;
            let (running, mut assembly) = unit.plugin.instantiate(&stream, assembly)?;
            staging = std::mem::take(&mut assembly.staging);
            let name = &assembly.declaration.name;
            require!(
                staging.iter().count() > earlier,
                "`{name}` has no output: declare one in `build`"
            );
            units.push((running, assembly));
        }
        let outputs = staging.alloc_like(&device, envs)?;
        // Cold work may be on any stream, and hot work must find it done.
        device.synchronize()?;
        Ok(Program { id, graphs: HashMap::new(), units, seeding, staging, outputs, stream })
    }
}
