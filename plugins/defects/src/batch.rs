//! Plugins in which an env depends on its place in the batch, or on other envs.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, env_index_in_the_stream),
    defect!(Generator, batch_size_in_the_stream),
    defect!(Generator, scaled_by_batch_maximum),
    defect!(Generator, reads_into_the_next_row),
];

#[kernel]
fn draw_by_thread(thread: Thread, env_step: u32, salt: u32, seed: &u64, value: &mut f32) {
    let id = thread.env * env_step as usize + thread.index; // Fault
    *value = Rng::new(*seed).fork(salt as usize).fork(id).uniform();
}

fn env_index_in_the_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let draw = b.kernel::<draw_by_thread>()?;
    let env_step = if faulty { LEN as u32 } else { 0 };
    Ok(one_launch(draw, EACH_VALUE, (env_step, 0, seeds, values)))
}

fn batch_size_in_the_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let draw = b.kernel::<draw_by_thread>()?;
    let len = if faulty { values.rows() * values.row_len() } else { values.row_len() };
    Ok(one_launch(draw, EACH_VALUE, (0, len as u32, seeds, values)))
}

#[kernel]
fn find_peak(thread: Thread, values: &[f32], peaks: &Whole<f32>) {
    peaks.atomic_max(thread.env % peaks.len(), values[thread.index]);
}

#[kernel]
fn divide(peak: &f32, value: &mut f32) {
    *value /= *peak;
}

fn scaled_by_batch_maximum(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let peak_count = if faulty { 1 } else { b.envs() };
    let peaks = b.device().alloc("peaks", peak_count, 1)?;
    let find_peak = b.kernel::<find_peak>()?;
    let divide = b.kernel::<divide>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(*peaks, 0.0)?;
        ctx.launch(find_peak, EACH_VALUE, (basics.values, *peaks))?;
        ctx.launch(divide, EACH_VALUE, (*peaks, basics.values))
    }))
}

#[kernel]
fn difference(thread: Thread, wraps_at_row: bool, drawn: &Whole<f32>, value: &mut f32) {
    let row_start = thread.env * thread.count;
    let next = if wraps_at_row {
        row_start + (thread.index + 1) % thread.count
    } else {
        (row_start + thread.index + 1) % drawn.len()
    };
    *value = drawn.get(next) - drawn.get(row_start + thread.index);
}

fn reads_into_the_next_row(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let drawn = b.scratch("drawn", LEN)?;
    let difference = b.kernel::<difference>()?;
    let wraps_at_row = !faulty;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, drawn)?;
        ctx.launch(difference, EACH_VALUE, (wraps_at_row, drawn, basics.values))
    }))
}
