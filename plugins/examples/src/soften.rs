//! A stage with a backward pass, so that a loss on its output can train what comes before it.

use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

/// Blends each value of a ring with its neighbours, and squashes the result to between -1 and 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Soften;

/// The mean of the two values beside `index`, less its own.
#[device]
fn pull(ring: &[f32], index: usize) -> f32 {
    let len = ring.len();
    0.5 * (ring[(index + len - 1) % len] + ring[(index + 1) % len]) - ring[index]
}

#[kernel]
fn soften(thread: Thread, blend: &f32, signal: &[f32], soft: &mut f32) {
    let blended = signal[thread.index] + *blend * pull(signal, thread.index);
    *soft = blended / (1.0 + blended * blended).sqrt();
}

/// Back through the squashing, whose slope is `(1 - soft²)^1.5`.
#[kernel]
fn unsquash(thread: Thread, soft: &[f32], d_soft: &[f32], d_blended: &mut f32) {
    let room = 1.0 - soft[thread.index] * soft[thread.index];
    *d_blended = d_soft[thread.index] * room * room.sqrt();
}

/// Each thread gathers its own element, so no sum needs an atomic.
#[kernel]
fn unblend(thread: Thread, blend: &f32, d_blended: &[f32], d_signal: &mut f32) {
    *d_signal = d_blended[thread.index] + *blend * pull(d_blended, thread.index);
}

#[kernel]
fn sum_for_blend(signal: &[f32], d_blended: &[f32], d_blend: &mut f32) {
    *d_blend = 0.0;
    for (i, &weight) in d_blended.iter().enumerate() {
        *d_blend += weight * pull(signal, i);
    }
}

impl Stage for Soften {
    fn declare(&self) -> Declaration {
        let blend = Param::float("blend", 0.5).range(0, 1).dynamic();
        Declaration::new("soften")
            .summary("Smooths and squashes the channel `signal`, differentiably")
            .unseeded()
            .param(blend.doc("How far each value moves towards its neighbours"))
    }

    fn read_inputs(&self, _: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        let mut rng = Rng::new(0);
        rows.add("signal", &[5, 20], &Vec::from_iter((0..5 * 20).map(|_| rng.normal())))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (signal, blend) = (b.read::<f32>("signal")?, b.dynamic("blend")?);
        let soft = b.output(Channel::new("soft").shape([signal.row_len()]))?;
        let (d_soft, d_signal, d_blend) =
            (b.gradient(soft)?, b.gradient(signal)?, b.gradient(blend)?);
        let (d_blended, each) =
            (b.scratch("d_blended", signal.row_len())?, Threads::per_env(signal.row_len()));
        let (forward, first) = (b.kernel::<soften>()?, b.kernel::<unsquash>()?);
        let (second, third) = (b.kernel::<unblend>()?, b.kernel::<sum_for_blend>()?);
        let instance = Instance::new(move |ctx| ctx.launch(forward, each, (blend, signal, soft)));
        Ok(instance.with_backward(move |ctx| {
            ctx.launch(first, each, (soft, d_soft, d_blended))?;
            ctx.launch(second, each, (blend, d_blended, d_signal))?;
            ctx.launch(third, Threads::per_env(1), (signal, d_blended, d_blend))
        }))
    }
}
