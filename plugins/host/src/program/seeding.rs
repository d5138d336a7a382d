//! Each env's seed and epoch, and the seed that plugins see.

use scrutineer_sdk::{GENERATION, effective_seed, kernel};

use super::Generation;
use crate::device::{Arg, Kernel, Launch, SEEDS, Shape, Value};
use crate::{Buffer, Result, Stream};

#[kernel]
fn derive_seeds(
    masked: bool,
    selected: &bool,
    advance: bool,
    seed: &u64,
    epoch: &mut u64,
    effective: &mut u64,
    generation: &mut u64,
) {
    if *selected || !masked {
        *epoch = epoch.wrapping_add(advance as u64);
        *effective = effective_seed(*seed, *epoch);
        *generation = generation.wrapping_add(1);
    }
}

pub(super) struct Seeding {
    kernel: Kernel,
    pub(super) seeds: Buffer,
    pub(super) epochs: Buffer,
    pub(super) effective: Buffer,
    /// How often each env has been generated. Unlike an epoch, it also tells of a reseed.
    pub(super) generations: Buffer,
    pub(super) mask: Buffer,
}

impl Seeding {
    pub(super) fn new(stream: &Stream, seeds: &[u64]) -> Result<Self> {
        let device = stream.device();
        let envs = seeds.len();
        let seeding = Self {
            kernel: Kernel::of::<derive_seeds>(device)?,
            seeds: device.alloc_of::<u64>("base seeds", envs, 1)?,
            epochs: device.alloc_of::<u64>("epochs", envs, 1)?,
            effective: device.alloc_of::<u64>(SEEDS, envs, 1)?,
            generations: device.alloc_of::<u64>(GENERATION, envs, 1)?,
            mask: device.alloc_of::<bool>("mask", envs, 1)?,
        };
        stream.upload(&seeding.seeds, seeds)?;
        stream.upload(&seeding.effective, seeds)?;
        Ok(seeding)
    }

    pub(super) fn enqueue(&self, stream: &Stream, generation: Generation) -> Result<()> {
        let args = vec![
            Arg::Value(Value::of(generation.masked)),
            Arg::Buffer(self.mask.clone()),
            Arg::Value(Value::of(generation.advance)),
            Arg::Buffer(self.seeds.clone()),
            Arg::Buffer(self.epochs.clone()),
            Arg::Buffer(self.effective.clone()),
            Arg::Buffer(self.generations.clone()),
        ];
        let shape = Shape::new(self.seeds.rows(), 1, [0; 3], [0; 3])?;
        stream.launch(Launch::new(&self.kernel, shape, args)?)
    }
}
