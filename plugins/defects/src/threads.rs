//! Kernels whose threads get in each other's way.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, sums_floats_atomically),
    defect!(Generator, appends_by_read_and_store),
    defect!(Generator, smooths_while_others_read),
    defect!(Generator, last_writer_wins),
];

#[kernel]
fn add_atomically(thread: Thread, values: &[f32], totals: &Whole<f32>) {
    let value = values[thread.index];
    totals.atomic_add(thread.env, value * value);
}

#[kernel]
fn add_in_order(values: &[f32], total: &mut f32) {
    for &value in values {
        *total += value * value;
    }
}

fn sums_floats_atomically(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let total = b.output(Channel::new("total"))?;
    let add_atomically = b.kernel::<add_atomically>()?;
    let add_in_order = b.kernel::<add_in_order>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(total, 0.0)?;
        if faulty {
            ctx.launch(add_atomically, EACH_VALUE, (basics.values, total)) // Blamed
        } else {
            ctx.launch(add_in_order, EACH_ENV, (basics.values, total))
        }
    }))
}

#[kernel]
fn append(
    thread: Thread,
    atomically: bool,
    values: &[f32],
    counts: &Whole<u32>,
    list: &Whole<f32>,
) {
    let slot = if atomically {
        counts.atomic_add(thread.env, 1)
    } else {
        counts.get(thread.env) // Blamed
    };
    list.set(thread.env * thread.count + slot as usize, values[thread.index]);
    if !atomically {
        counts.set(thread.env, slot + 1);
    }
}

/// The list is sorted afterwards, so running whole threads in another order does not show the race.
fn appends_by_read_and_store(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let drawn = b.scratch("drawn", LEN)?;
    let counts = b.scratch("counts", 1)?;
    let sort = b.per_env("sort", |list: &mut [f32]| list.sort_unstable_by(f32::total_cmp))?;
    let append = b.kernel::<append>()?;
    let atomically = !faulty;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, drawn)?;
        ctx.fill(counts, 0)?;
        ctx.launch(append, EACH_VALUE, (atomically, drawn, counts, basics.values))?;
        ctx.launch(sort, EACH_ENV, (basics.values,))
    }))
}

#[kernel]
fn smooth(thread: Thread, from: &Whole<f32>, to: &Whole<f32>) {
    let row_start = thread.env * thread.count;
    let next = from.get(row_start + (thread.index + 1) % thread.count); // Blamed
    let own = from.get(row_start + thread.index);
    to.set(row_start + thread.index, 0.5 * (own + next));
}

fn smooths_while_others_read(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let smooth = b.kernel::<smooth>()?;
    let rough = if faulty { basics.values } else { b.scratch("rough", LEN)? };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, rough)?;
        ctx.launch(smooth, EACH_VALUE, (rough, basics.values))
    }))
}

#[kernel]
fn mark_large(thread: Thread, by_index: bool, values: &[f32], marks: &Whole<u8>) {
    if values[thread.index] > 0.5 {
        let mark = if by_index { 1 + thread.index as u8 } else { 1 };
        marks.set(thread.env, mark); // Blamed
    }
}

fn last_writer_wins(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let marks = b.output(Channel::new("large"))?;
    let mark_large = b.kernel::<mark_large>()?;
    let by_index = faulty;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(marks, 0)?;
        ctx.launch(mark_large, EACH_VALUE, (by_index, basics.values, marks))
    }))
}
