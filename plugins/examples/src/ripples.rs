//! Hand-written CUDA C, with a twin for the CPU.

use std::f32::consts::TAU;

use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::*;

const SAMPLES: u32 = 100;

// SAFETY: each thread below `envs * samples` reads its env's wave and writes its own height.
const RIPPLE: CudaCode<'_> = unsafe { CudaCode::c(include_str!("ripples.cu"), "ripple") };

/// The profile of a fading wave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ripples;

#[kernel]
fn draw_wave(seed: &u64, frequency_and_phase: &mut Vec2) {
    let mut rng = Rng::new(*seed);
    *frequency_and_phase = vec2(rng.range(5.0, 30.0), rng.range(0.0, TAU));
}

fn ripple(thread: Thread, _envs: u32, samples: u32, wave: &Vec2, height: &mut f32) {
    let along = thread.index as f32 / samples as f32;
    *height = (wave.x * along + wave.y).sin() * (-along).exp();
}

impl Generator for Ripples {
    fn declare(&self) -> Declaration {
        // CUDA has its own `sinf` and `expf`, and fuses the product with the sum.
        Declaration::new("ripples").summary("A fading wave, in CUDA C").tolerance(1e-5, 0.0)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (seeds, waves, envs) = (b.seeds()?, b.scratch("waves", 1)?, b.envs() as u32);
        let heights = b.output(Channel::new("height").shape([SAMPLES as usize]))?;
        let (draw, ripple) = (b.kernel::<draw_wave>()?, b.cuda_with_twin(RIPPLE, ripple)?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(draw, Threads::per_env(1), (seeds, waves))?;
            ctx.launch(ripple, Threads::per_env(SAMPLES as usize), (envs, SAMPLES, waves, heights))
        }))
    }
}
