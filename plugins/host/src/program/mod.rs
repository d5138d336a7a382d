//! Programs: units that generate a batch together.

mod assembly;
mod builder;
mod commit;
mod course;
mod gradients;
mod outputs;
mod pipeline;
mod plan;
mod ports;
mod provider;
mod seeding;
mod segments;
mod unit;

use std::collections::HashMap;
use std::fmt;

use ndarray::ArrayD;
use scrutineer_sdk::Element;

use assembly::Assembly;
pub use builder::ProgramBuilder;
pub use commit::OnInvalid;
pub use course::{Action, Course};
pub use gradients::Gradients;
pub use outputs::Outputs;
pub use pipeline::Pipeline;
pub use plan::FailBit;
pub use segments::Segment;
pub use unit::{Unit, declaration_of};

use crate::abi::Running;
use crate::error::require;
use crate::{Buffer, ChannelLayout, Device, Graph, Result, Stream, Unknown, params};
use commit::Commit;
use plan::Plan;
use seeding::Seeding;

/// Which envs a generation rewrites, and whether their epochs advance first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Generation {
    advance: bool,
    masked: bool,
}

impl Generation {
    /// Every env, at its present epoch.
    pub const REPEAT: Self = Self { advance: false, masked: false };
    /// Every env, at its next epoch.
    pub const ADVANCE: Self = Self { advance: true, masked: false };

    /// Limits the generation to the envs that [`Program::mask`] selects. The rest keep their bytes.
    pub const fn masked(self) -> Self {
        Self { masked: true, ..self }
    }
}

/// A unit's instance, and what the host provided while it was built.
struct BuiltUnit {
    running: Running,
    assembly: Assembly,
}

/// Instances of a list of units, and the batch that they generate.
///
/// A generation derives the seeds, latches dynamic parameters and inputs, runs every unit into
/// staging buffers, and commits the selected envs' rows to the outputs. Only the commit writes the
/// outputs, so a masked generation leaves other envs untouched at every moment.
///
/// The setters wait for the program's own stream and apply from each env's next generation. No
/// graph needs recording again after them.
pub struct Program {
    id: u64,
    /// The recorded graphs, by the kind of generation and the first unit of their segment.
    graphs: HashMap<(Generation, usize), Graph>,
    units: Vec<BuiltUnit>,
    plan: Plan,
    commit: Commit,
    seeding: Seeding,
    staging: Outputs,
    outputs: Outputs,
    stream: Stream,
}

impl Program {
    /// Starts a program with an env for each of `seeds`, all at epoch 0.
    pub fn builder<'a>(device: &Device, seeds: &[u64]) -> ProgramBuilder<'a> {
        ProgramBuilder::new(device, seeds)
    }

    /// Tells this program from every other. See [`Buffer::owner`].
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The number of envs.
    pub fn envs(&self) -> usize {
        self.seeding.seeds.rows()
    }

    /// The program's own stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Where the batch is committed.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// The buffers that the units write, before the commit.
    pub fn staging(&self) -> &Outputs {
        &self.staging
    }

    /// One `bool` for each env, which a masked generation reads. Device work may write it.
    pub fn mask(&self) -> &Buffer {
        &self.seeding.mask
    }

    /// The names of its units, in the order in which they run.
    pub fn units(&self) -> impl Iterator<Item = &str> {
        self.plan.units[..self.units.len()].iter().map(String::as_str)
    }

    /// The bits of the fail mask that its units have claimed.
    pub fn fail_bits(&self) -> &[FailBit] {
        &self.plan.fail_bits
    }

    /// Whether each env is valid. An env is rejected by a validity flag of 0, or by a document that
    /// is an `Err`.
    pub fn validity(&self) -> Result<Vec<bool>> {
        let mut validity = vec![true; self.envs()];
        if let Some((_, flags)) = self.outputs.validity() {
            let bytes = self.stream.read_bytes(flags)?;
            let is_set = |flag: &[u8]| flag.iter().any(|&byte| byte != 0);
            validity = bytes.chunks(flags.row_bytes()).map(is_set).collect();
        }
        let documents = self.stream.device().documents();
        for (_, buffer) in self.outputs.iter().filter(|(layout, _)| layout.is_document) {
            for (is_valid, number) in validity.iter_mut().zip(self.stream.read(buffer)?) {
                *is_valid &= !documents.is_error(number);
            }
        }
        Ok(validity)
    }

    /// Each env's fail mask: the domain's first diagnostic field of one `u32`, or else 0.
    pub fn fail_masks(&self) -> Result<Vec<u32>> {
        let Some(name) = &self.commit.fail_mask else { return Ok(vec![0; self.envs()]) };
        let (_, masks) = self.outputs.get(name)?;
        self.stream.read(masks)
    }

    /// Read-only, the channels as they stand after the unit called `after`, or after the last. They
    /// are not committed, so a masked generation rewrites all envs of them, and none is poisoned.
    pub fn taps(&self, after: Option<&str>) -> Result<Outputs> {
        let end = match after {
            Some(unit) => self.plan.find_unit(unit)? + 1,
            None => self.plan.units.len(),
        };
        let mut taps = Outputs::default();
        for index in self.plan.before(end) {
            if self.plan.staleness(index, end).is_none() {
                let version = &self.plan.versions[index];
                taps.push(version.layout.clone(), version.buffer.read_only());
            }
        }
        Ok(taps)
    }

    /// One channel of [`taps`](Self::taps), as [`Outputs::read`] gives it.
    pub fn tap<T: Element>(&self, channel: &str, after: Option<&str>) -> Result<ArrayD<T>> {
        self.taps(after)?.read(&self.stream, channel)
    }

    /// Read-only, the inputs that the unit called `unit` reads, as its kernels see them.
    pub fn inputs_in_effect(&self, unit: &str) -> Result<Outputs> {
        let mut inputs = Outputs::default();
        for (input, latch) in self.assembly(unit)?.latched_inputs() {
            inputs.push(input.layout.clone(), latch.in_effect.read_only());
        }
        Ok(inputs)
    }

    /// A channel of the batch, as [`Outputs::read`] gives it.
    pub fn read<T: Element>(&self, channel: &str) -> Result<ArrayD<T>> {
        self.outputs.read(&self.stream, channel)
    }

    /// Commits to `outputs` from now on, such as a [view](Outputs::view) of a larger batch. A graph
    /// that the caller recorded earlier keeps the old ones.
    pub fn set_outputs(&mut self, outputs: Outputs) -> Result<()> {
        let shape = |(layout, buffer): (&ChannelLayout, &Buffer)| (layout.clone(), buffer.rows());
        require!(
            outputs.iter().map(shape).eq(self.commit.sources.iter().map(shape)),
            "the outputs need the program's channels and {} envs: use `alloc_like` and `view`",
            self.envs()
        );
        self.graphs.clear();
        self.outputs = outputs;
        Ok(())
    }

    /// Sets each env's seed. Epochs stay as they are.
    pub fn set_seeds(&mut self, seeds: &[u64]) -> Result<()> {
        self.set(&self.seeding.seeds, seeds)
    }

    /// Sets each env's epoch.
    pub fn set_epochs(&mut self, epochs: &[u64]) -> Result<()> {
        self.set(&self.seeding.epochs, epochs)
    }

    /// Each env's epoch.
    pub fn epochs(&self) -> Result<Vec<u64>> {
        self.stream.read(&self.seeding.epochs)
    }

    /// Selects the envs of masked generations.
    pub fn set_mask(&mut self, mask: &[bool]) -> Result<()> {
        self.set(&self.seeding.mask, mask)
    }

    /// Chooses each env's input sample, wrapping around.
    pub fn set_samples(&mut self, samples: &[usize]) -> Result<()> {
        self.require_one_per_env(samples.len())?;
        for (input, latch) in self.units.iter().flat_map(|unit| unit.assembly.latched_inputs()) {
            self.stream.upload_bytes(&latch.live, &input.rows(samples))?;
        }
        self.stream.synchronize()
    }

    /// Sets each env's value of a dynamic parameter of the unit called `unit`.
    pub fn set_param(&mut self, unit: &str, param: &str, values: &[f64]) -> Result<()> {
        self.require_one_per_env(values.len())?;
        let (param, latch) = self.assembly(unit)?.dynamic_latch(param)?;
        self.stream.upload_bytes(&latch.live, &params::encode(param, values)?)?;
        self.stream.synchronize()
    }

    /// The values of a dynamic parameter that each env's present rows were made with.
    pub fn param_in_effect(&self, unit: &str, param: &str) -> Result<Buffer> {
        let (_, latch) = self.assembly(unit)?.dynamic_latch(param)?;
        Ok(latch.in_effect.read_only())
    }

    /// Drops the program, and reports what a plain drop would not: a failure of its last work, or
    /// of an instance's own drop.
    pub fn close(mut self) -> Result<()> {
        // Every unit is closed, and the first error is kept.
        let mut outcome = Ok(());
        for unit in &mut self.units {
            let closed = unit.running.close();
            outcome = outcome.and(closed);
        }
        outcome
    }

    fn assembly(&self, unit: &str) -> Result<&Assembly> {
        Ok(&self.units[self.find_unit(unit)?].assembly)
    }

    fn find_unit(&self, unit: &str) -> Result<usize> {
        let index = self.units().position(|name| name == unit);
        index.ok_or_else(|| Unknown::new("unit", unit, &self.plan.units).into())
    }

    fn set<T: Element>(&self, buffer: &Buffer, values: &[T]) -> Result<()> {
        self.require_one_per_env(values.len())?;
        self.stream.upload(buffer, values)?;
        self.stream.synchronize()
    }

    fn require_one_per_env(&self, values: usize) -> Result<()> {
        require!(values == self.envs(), "{} envs need a value each, but got {values}", self.envs());
        Ok(())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("outputs", &self.outputs).finish_non_exhaustive()
    }
}
