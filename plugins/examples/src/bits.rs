//! Hand-written PTX, with a twin for the CPU.

use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::*;

// SAFETY: with 64 threads per env, each reads its env's seed and writes 0 or 1 to its own cell.
const SPREAD_BITS: CudaCode<'_> = unsafe { CudaCode::ptx(include_str!("bits.ptx"), "spread_bits") };

/// An 8 by 8 grid of obstacles, from the bits of one hash.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bits;

fn spread_bits(thread: Thread, _envs: u32, seed: &u64, cell: &mut bool) {
    let word = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    *cell = (word ^ word >> 32) >> thread.index & 1 == 1;
}

impl Generator for Bits {
    fn declare(&self) -> Declaration {
        Declaration::new("bits").summary("A grid of obstacles, in PTX")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let args = (b.envs() as u32, b.seeds()?, b.output(Channel::new("blocked").shape([8, 8]))?);
        let spread = b.cuda_with_twin(SPREAD_BITS, spread_bits)?;
        Ok(Instance::new(move |ctx| ctx.launch(spread, Threads::per_env(64), args)))
    }
}
