//! Hand-written PTX, with a twin for the CPU.

use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::*;

// SAFETY: with 64 threads per env, each reads its env's seed and writes 0 or 1 to its own cell.
const SPREAD_BITS: CudaCode<'_> = unsafe { CudaCode::ptx(include_str!("bits.ptx"), "spread_bits") };

const SIDE: usize = 8;

/// An 8 by 8 grid of obstacles, from the bits of one hash.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bits;

/// Does on the CPU what `bits.ptx` does on a GPU. Only the PTX needs the number of envs.
fn spread_bits(thread: Thread, _envs: u32, seed: &u64, cell: &mut bool) {
    let product = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let hash = product ^ (product >> 32);
    let bit = (hash >> thread.index) & 1;
    *cell = bit == 1;
}

impl Generator for Bits {
    fn declare(&self) -> Declaration {
        Declaration::new("bits").summary("A grid of obstacles, in PTX")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let envs = b.envs() as u32;
        let seeds = b.seeds()?;
        let blocked = b.output(Channel::new("blocked").shape([SIDE, SIDE]))?;
        let spread_bits = b.cuda_with_twin(SPREAD_BITS, spread_bits)?;
        let per_cell = Threads::per_env(SIDE * SIDE);
        Ok(Instance::new(move |ctx| ctx.launch(spread_bits, per_cell, (envs, seeds, blocked))))
    }
}
