//! Plugins that work only for a small batch, or at their default settings.

use std::sync::atomic::{AtomicU32, Ordering};

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    table_of_255_envs,
    rare_seed_spills_its_scratch,
    one_block_for_the_batch,
    envs_along_the_second_axis,
    fixed_grid,
    option_reads_back with Param::choice("solver", &["fixed", "adaptive"]),
    divides_by_a_parameter with Param::float("softness", 0.5).range(0, 1),
    overflows_at_two_bounds => |it, _| ["rows", "columns", "tint"].into_iter().fold(it, |it, name| it.param(Param::int(name, 1).range(1, 16))),
    settings_in_a_static with Param::float("gain", 1.0).range(0, 4),
];

#[kernel]
fn book(thread: Thread, seed: &u64, table: &Whole<u64>) {
    table.set(thread.env % table.len(), *seed);
}

#[kernel]
fn draw_booked(thread: Thread, table: &Whole<u64>, value: &mut f32) {
    *value = Rng::new(table.get(thread.env % table.len())).fork(thread.index).uniform();
}

fn table_of_255_envs(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let table = b.device().alloc("table", 1, if faulty { 255 } else { b.envs() })?;
    let (enter, draw) = (b.kernel::<book>()?, b.kernel::<draw_booked>()?);
    Ok(Instance::new(move |ctx| {
        ctx.launch(enter, EACH_ENV, (seeds, *table))?;
        ctx.launch(draw, EACH_VALUE, (*table, values)) // Blamed
    }))
}

/// Draws until a coin comes up heads, which once in 256 seeds takes more than the row holds.
#[kernel]
fn list_throws(thread: Thread, is_bounded: bool, seed: &u64, list: &Whole<f32>) {
    let (mut rng, row, mut len) = (Rng::new(*seed), thread.env * list.row_len(), 0);
    loop {
        list.set((row + len) % list.len(), rng.uniform());
        len += 1;
        if rng.uniform() < 0.5 || is_bounded && len == list.row_len() {
            break;
        }
    }
}

#[kernel]
fn add_first(list: &[f32], value: &mut f32) {
    *value += list[0];
}

fn rare_seed_spills_its_scratch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, list) = (Basics::new(b)?, b.scratch("list", 8)?);
    let (throw, add) = (b.kernel::<list_throws>()?, b.kernel::<add_first>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(throw, EACH_ENV, (!faulty, basics.seeds, list))?;
        ctx.launch(add, EACH_VALUE, (list, basics.values))
    }))
}

#[kernel]
fn draw_one(seed: &u64, value: &mut f32) {
    *value = Rng::new(*seed).uniform();
}

fn shaped(b: &Builder, threads: Threads) -> Result<Instance> {
    let (args, draw) = ((b.seeds()?, b.output(Channel::new("value"))?), b.kernel::<draw_one>()?);
    Ok(Instance::new(move |ctx| ctx.launch(draw, threads, args))) // Blamed
}

fn one_block_for_the_batch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    shaped(b, if faulty { EACH_ENV.block([b.envs() as u32, 1, 1]) } else { EACH_ENV })
}

fn envs_along_the_second_axis(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let envs = b.envs() as u32;
    shaped(b, EACH_ENV.block([1; 3]).grid(if faulty { [1, envs, 1] } else { [envs, 1, 1] }))
}

fn fixed_grid(b: &mut Builder, faulty: bool) -> Result<Instance> {
    shaped(b, EACH_ENV.block([256, 1, 1]).grid([if faulty { 64 } else { 0 }, 0, 0]))
}

fn option_reads_back(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, damp, is_adaptive) =
        (Basics::new(b)?, b.kernel::<scale>()?, b.param::<u8>("solver")? == 1);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        let is_settled = faulty && is_adaptive && ctx.read(basics.values)?[0] > 1.0; // Blamed
        if is_settled { Ok(()) } else { ctx.launch(damp, EACH_VALUE, (0.5, basics.values)) }
    }))
}

fn scaled(b: &Builder, factor: impl Fn() -> f32 + Send + 'static) -> Result<Instance> {
    let (basics, amplify) = (Basics::new(b)?, b.kernel::<scale>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(amplify, EACH_VALUE, (factor(), basics.values)) // Blamed
    }))
}

fn divides_by_a_parameter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let softness = b.param::<f32>("softness")?.max(if faulty { 0.0 } else { 1e-3 });
    scaled(b, move || 1.0 / softness)
}

fn overflows_at_two_bounds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (rows, columns, tint) =
        (b.param::<u8>("rows")?, b.param::<u8>("columns")?, b.param::<f32>("tint")?);
    let cells = if faulty {
        rows.wrapping_mul(columns).into()
    } else {
        f32::from(rows) * f32::from(columns)
    };
    scaled(b, move || tint / cells)
}

fn settings_in_a_static(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static GAIN: AtomicU32 = AtomicU32::new(0);
    let gain: f32 = b.param("gain")?;
    if !faulty {
        return scaled(b, move || 1.0 + gain);
    }
    GAIN.store(gain.to_bits(), Ordering::Relaxed);
    scaled(b, || 1.0 + f32::from_bits(GAIN.load(Ordering::Relaxed)))
}
