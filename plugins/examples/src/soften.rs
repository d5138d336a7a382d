//! A stage with a backward pass, so that a loss on its output can train what comes before it.
//!
//! A name such as `d_soft` stands for the gradient of the loss with respect to `soft`.

use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

/// Blends each value of a ring with its neighbours, and squashes the result to between -1 and 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Soften;

/// Returns how far the mean of the two values beside `index` is above the value at `index`.
#[device]
fn pull(ring: &[f32], index: usize) -> f32 {
    let len = ring.len();
    let previous = ring[(index + len - 1) % len];
    let next = ring[(index + 1) % len];
    0.5 * (previous + next) - ring[index]
}

#[kernel]
fn soften(thread: Thread, blend: &f32, signal: &[f32], soft: &mut f32) {
    let blended = signal[thread.index] + *blend * pull(signal, thread.index);
    *soft = blended / (1.0 + blended * blended).sqrt();
}

/// Carries the gradient back through the squashing, whose slope is `(1 - soft²)^1.5`.
#[kernel]
fn unsquash(thread: Thread, soft: &[f32], d_soft: &[f32], d_blended: &mut f32) {
    let complement = 1.0 - soft[thread.index] * soft[thread.index];
    *d_blended = d_soft[thread.index] * complement * complement.sqrt();
}

/// Carries the gradient back through the blending, to the signal.
///
/// Each thread gathers the terms of its own element, so no sum needs an atomic.
#[kernel]
fn unblend(thread: Thread, blend: &f32, d_blended: &[f32], d_signal: &mut f32) {
    *d_signal = d_blended[thread.index] + *blend * pull(d_blended, thread.index);
}

/// Sums the gradient for the parameter `blend`. One thread does it, so the order of the sum is
/// fixed.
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

    /// Supplies noise as the input, for when nothing runs before the stage.
    fn read_inputs(&self, _files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        // There are 5 signals, each of 20 values.
        let shape = [5, 20];
        let mut rng = Rng::new(0);
        let mut signals = vec![0.0; shape.iter().product()];
        signals.fill_with(|| rng.normal());
        rows.add("signal", &shape, &signals)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let signal = b.read::<f32>("signal")?;
        let blend = b.dynamic("blend")?;
        let len = signal.row_len();
        let soft = b.output(Channel::new("soft").shape([len]))?;

        let d_soft = b.gradient(soft)?;
        let d_signal = b.gradient(signal)?;
        let d_blend = b.gradient(blend)?;
        let d_blended = b.scratch("d_blended", len)?;

        let soften = b.kernel::<soften>()?;
        let unsquash = b.kernel::<unsquash>()?;
        let unblend = b.kernel::<unblend>()?;
        let sum_for_blend = b.kernel::<sum_for_blend>()?;
        let per_value = Threads::per_env(len);

        let forward = move |ctx: &Context| ctx.launch(soften, per_value, (blend, signal, soft));
        let backward = move |ctx: &Context| {
            ctx.launch(unsquash, per_value, (soft, d_soft, d_blended))?;
            ctx.launch(unblend, per_value, (blend, d_blended, d_signal))?;
            ctx.launch(sum_for_blend, Threads::per_env(1), (signal, d_blended, d_blend))
        };
        Ok(Instance::new(forward).with_backward(backward))
    }
}
