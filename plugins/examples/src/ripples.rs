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

/// Does on the CPU what `ripples.cu` does on a GPU. Only the CUDA code needs the number of envs.
fn ripple(thread: Thread, _envs: u32, samples: u32, wave: &Vec2, height: &mut f32) {
    let frequency = wave.x;
    let phase = wave.y;
    let along = thread.index as f32 / samples as f32;
    *height = (frequency * along + phase).sin() * (-along).exp();
}

impl Generator for Ripples {
    fn declare(&self) -> Declaration {
        // The devices agree only within a tolerance, because CUDA has its own `sinf` and `expf`,
        // and fuses the product with the sum.
        Declaration::new("ripples").summary("A fading wave, in CUDA C").tolerance(1e-5, 0.0)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let envs = b.envs() as u32;
        let seeds = b.seeds()?;
        let waves = b.scratch("waves", 1)?;
        let heights = b.output(Channel::new("height").shape([SAMPLES as usize]))?;

        let draw_wave = b.kernel::<draw_wave>()?;
        let ripple = b.cuda_with_twin(RIPPLE, ripple)?;
        let per_sample = Threads::per_env(SAMPLES as usize);

        Ok(Instance::new(move |ctx| {
            ctx.launch(draw_wave, Threads::per_env(1), (seeds, waves))?;
            ctx.launch(ripple, per_sample, (envs, SAMPLES, waves, heights))
        }))
    }
}
