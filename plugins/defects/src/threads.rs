//! Kernels whose threads get in each other's way.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    sums_floats_atomically,
    appends_by_read_and_store,
    smooths_while_others_read,
    last_writer_wins
];

#[kernel]
fn add_atomically(thread: Thread, values: &[f32], totals: &Whole<f32>) {
    totals.atomic_add(thread.env, values[thread.index] * values[thread.index]);
}

#[kernel]
fn add_in_order(values: &[f32], total: &mut f32) {
    for &value in values {
        *total += value * value;
    }
}

fn sums_floats_atomically(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, total) = (Basics::new(b)?, b.output(Channel::new("total"))?);
    let (atomic, ordered) = (b.kernel::<add_atomically>()?, b.kernel::<add_in_order>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(total, 0.0)?;
        match faulty {
            true => ctx.launch(atomic, EACH_VALUE, (basics.values, total)), // Blamed
            false => ctx.launch(ordered, EACH_ENV, (basics.values, total)),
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
    let slot = if atomically { counts.atomic_add(thread.env, 1) } else { counts.get(thread.env) }; // Blamed
    list.set(thread.env * thread.count + slot as usize, values[thread.index]);
    if !atomically {
        counts.set(thread.env, slot + 1);
    }
}

/// The list is sorted afterwards, so no order of whole threads shows the race.
fn appends_by_read_and_store(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, drawn, counts) =
        (Basics::new(b)?, b.scratch("drawn", LEN)?, b.scratch("counts", 1)?);
    let sort = b.per_env("sort", |list: &mut [f32]| list.sort_unstable_by(f32::total_cmp))?;
    let collect = b.kernel::<append>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, drawn)?;
        ctx.fill(counts, 0)?;
        ctx.launch(collect, EACH_VALUE, (!faulty, drawn, counts, basics.values))?;
        ctx.launch(sort, EACH_ENV, (basics.values,))
    }))
}

#[kernel]
fn smooth(thread: Thread, from: &Whole<f32>, to: &Whole<f32>) {
    let (row, index) = (thread.env * thread.count, thread.index);
    let next = from.get(row + (index + 1) % thread.count); // Blamed
    to.set(row + index, 0.5 * (from.get(row + index) + next));
}

fn smooths_while_others_read(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, blur) = (Basics::new(b)?, b.kernel::<smooth>()?);
    let rough = if faulty { basics.values } else { b.scratch("rough", LEN)? };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, rough)?;
        ctx.launch(blur, EACH_VALUE, (rough, basics.values))
    }))
}

#[kernel]
fn mark_large(thread: Thread, by_index: bool, values: &[f32], marks: &Whole<u8>) {
    if values[thread.index] > 0.5 {
        marks.set(thread.env, if by_index { 1 + thread.index as u8 } else { 1 }); // Blamed
    }
}

fn last_writer_wins(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, marks, mark) =
        (Basics::new(b)?, b.output(Channel::new("large"))?, b.kernel::<mark_large>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(marks, 0)?;
        ctx.launch(mark, EACH_VALUE, (faulty, basics.values, marks))
    }))
}
