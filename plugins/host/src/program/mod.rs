//! Programs: units that generate a batch together.

mod assembly;
mod builder;
mod inputs;
mod layout;
mod outputs;
mod params;
mod seeding;
mod unit;

use std::collections::HashMap;
use std::fmt;

use ndarray::ArrayD;
use scrutineer_sdk::Element;

pub(crate) use assembly::Assembly;
pub use builder::ProgramBuilder;
pub(crate) use inputs::Input;
pub use inputs::files_in;
pub use layout::{ChannelLayout, Count};
pub use outputs::Outputs;
pub(crate) use params::require_well_formed;
pub use params::{check_value, describe_values, format_value, parse_value};
pub use unit::{Unit, declaration_of};

use crate::abi::Running;
use crate::error::require;
use crate::{Buffer, Device, Graph, Result, Stream, Unknown};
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

    /// The same for only the envs that [`Program::mask`] selects. The rest keep their bytes.
    pub const fn masked(self) -> Self {
        Self { masked: true, ..self }
    }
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
    graphs: HashMap<Generation, Graph>,
    units: Vec<(Running, Assembly)>,
    seeding: Seeding,
    staging: Outputs,
    outputs: Outputs,
    stream: Stream,
}

impl Program {
    /// Starts a program with an env for each of `seeds`, all at epoch 0.
    pub fn builder<'a>(device: &Device, seeds: &[u64]) -> ProgramBuilder<'a> {
        let samples = (0..seeds.len()).collect();
        ProgramBuilder { device: device.clone(), seeds: seeds.to_vec(), samples, units: Vec::new() }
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

    /// Enqueues a generation on `stream`, which may be recording. It runs the units' hot code.
    pub fn enqueue(&mut self, stream: &Stream, generation: Generation) -> Result<()> {
        let ours = self.stream.device().find_stream(stream.id()).is_some();
        require!(ours, "the stream belongs to another device than the program");
        let mask = generation.masked.then_some(&self.seeding.mask);
        self.seeding.enqueue(stream, generation)?;
        for latch in self.units.iter().flat_map(|(_, assembly)| assembly.latches()) {
            stream.copy(&latch.in_effect, &latch.live, mask)?;
        }
        for (running, _) in &mut self.units {
            running.generate(stream)?;
        }
        let mut commits = self.outputs.iter().zip(self.staging.iter());
        commits.try_for_each(|((_, output), (_, staged))| stream.copy(output, staged, mask))
    }

    /// Generates on the program's own stream and waits. It replays a graph, which the first call
    /// for each kind of generation records.
    pub fn generate(&mut self, generation: Generation) -> Result<()> {
        if !self.graphs.contains_key(&generation) {
            let stream = self.stream.clone();
            let graph = stream.capture(|| self.enqueue(&stream, generation))?;
            self.graphs.insert(generation, graph);
        }
        self.stream.launch_graph(&self.graphs[&generation])?;
        self.stream.synchronize()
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
            outputs.iter().map(shape).eq(self.staging.iter().map(shape)),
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
        for (input, latch) in self.units.iter().flat_map(|(_, assembly)| &assembly.inputs) {
            self.stream.upload_bytes(&latch.live, &input.rows(samples))?;
        }
        self.stream.synchronize()
    }

    /// Sets each env's value of a dynamic parameter of the plugin called `unit`.
    pub fn set_param(&mut self, unit: &str, param: &str, values: &[f64]) -> Result<()> {
        self.require_one_per_env(values.len())?;
        let (param, latch) = self.assembly(unit)?.dynamic_latch(param)?;
        self.stream.upload_bytes(&latch.live, &params::encode(param, values)?)?;
        self.stream.synchronize()
    }

    /// The values of a dynamic parameter that each env's present rows were made with.
    pub fn param_in_effect(&self, unit: &str, param: &str) -> Result<Buffer> {
        Ok(self.assembly(unit)?.dynamic_latch(param)?.1.in_effect.read_only())
    }

    /// Drops the program, and reports what a plain drop would not: a failure of its last work, or
    /// of an instance's own drop.
    pub fn close(mut self) -> Result<()> {
        self.units.iter_mut().map(|(running, _)| running.close()).fold(Ok(()), Result::and)
    }

    fn assembly(&self, unit: &str) -> Result<&Assembly> {
        let mut assemblies = self.units.iter().map(|(_, assembly)| assembly);
        let names = assemblies.clone().map(|assembly| &assembly.declaration.name);
        (assemblies.find(|assembly| assembly.declaration.name == unit))
            .ok_or_else(|| Unknown::new("unit", unit, names).into())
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
