//! Plugins that work only for a small batch, or at their default settings.

use std::sync::atomic::{AtomicU32, Ordering};

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, table_of_255_envs),
    defect!(Generator, rare_seed_spills_its_scratch),
    defect!(Generator, one_block_for_the_batch),
    defect!(Generator, envs_along_the_second_axis),
    defect!(Generator, fixed_grid),
    defect!(Generator, option_reads_back).declaring(solver_param),
    defect!(Generator, divides_by_a_parameter).declaring(softness_param),
    defect!(Generator, overflows_at_two_bounds).declaring(grid_params),
    defect!(Generator, settings_in_a_static).declaring(gain_param),
];

const SOLVERS: &[&str] = &["fixed", "adaptive"];

fn solver_param(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::choice("solver", SOLVERS))
}

fn softness_param(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::float("softness", 0.5).range(0, 1))
}

fn grid_params(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration
        .param(Param::int("rows", 1).range(1, 16))
        .param(Param::int("columns", 1).range(1, 16))
        .param(Param::int("tint", 1).range(1, 16))
}

fn gain_param(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::float("gain", 1.0).range(0, 4))
}

/// Stores each env's seed in a table.
#[kernel]
fn book(thread: Thread, seed: &u64, table: &Whole<u64>) {
    table.set(thread.env % table.len(), *seed);
}

#[kernel]
fn draw_booked(thread: Thread, table: &Whole<u64>, value: &mut f32) {
    let seed = table.get(thread.env % table.len());
    *value = Rng::new(seed).fork(thread.index).uniform();
}

fn table_of_255_envs(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let table_len = if faulty { 255 } else { b.envs() };
    let table = b.device().alloc("table", 1, table_len)?;
    let book = b.kernel::<book>()?;
    let draw_booked = b.kernel::<draw_booked>()?;
    Ok(Instance::new(move |ctx| {
        ctx.launch(book, EACH_ENV, (seeds, *table))?;
        ctx.launch(draw_booked, EACH_VALUE, (*table, values)) // Blamed
    }))
}

/// Lists random values until a coin comes up heads. For one seed in 256, a row of 8 is too short.
#[kernel]
fn list_throws(thread: Thread, is_bounded: bool, seed: &u64, list: &Whole<f32>) {
    let mut rng = Rng::new(*seed);
    let row_start = thread.env * list.row_len();
    let mut len = 0;
    loop {
        list.set((row_start + len) % list.len(), rng.uniform());
        len += 1;
        let is_heads = rng.uniform() < 0.5;
        if is_heads || (is_bounded && len == list.row_len()) {
            break;
        }
    }
}

#[kernel]
fn add_first(list: &[f32], value: &mut f32) {
    *value += list[0];
}

fn rare_seed_spills_its_scratch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let list = b.scratch("list", 8)?;
    let list_throws = b.kernel::<list_throws>()?;
    let add_first = b.kernel::<add_first>()?;
    let is_bounded = !faulty;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(list_throws, EACH_ENV, (is_bounded, basics.seeds, list))?;
        ctx.launch(add_first, EACH_VALUE, (list, basics.values))
    }))
}

#[kernel]
fn draw_one(seed: &u64, value: &mut f32) {
    *value = Rng::new(*seed).uniform();
}

/// Builds an instance that draws one value for each env, in a launch of the given shape.
fn draw_with_threads(b: &Builder, threads: Threads) -> Result<Instance> {
    let seeds = b.seeds()?;
    let value = b.output(Channel::new("value"))?;
    let draw_one = b.kernel::<draw_one>()?;
    Ok(Instance::new(move |ctx| ctx.launch(draw_one, threads, (seeds, value)))) // Blamed
}

fn one_block_for_the_batch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let threads = if faulty { EACH_ENV.block([b.envs() as u32, 1, 1]) } else { EACH_ENV };
    draw_with_threads(b, threads)
}

fn envs_along_the_second_axis(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let envs = b.envs() as u32;
    let grid = if faulty { [1, envs, 1] } else { [envs, 1, 1] };
    draw_with_threads(b, EACH_ENV.block([1, 1, 1]).grid(grid))
}

fn fixed_grid(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // A grid of zeros leaves its size to the host.
    let grid = if faulty { [64, 0, 0] } else { [0, 0, 0] };
    draw_with_threads(b, EACH_ENV.block([256, 1, 1]).grid(grid))
}

fn option_reads_back(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let scale = b.kernel::<scale>()?;
    let solver: usize = b.param("solver")?;
    let is_adaptive = SOLVERS[solver] == "adaptive";
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty && is_adaptive {
            let values = ctx.read(basics.values)?; // Blamed
            if values[0] > 1.0 {
                return Ok(());
            }
        }
        ctx.launch(scale, EACH_VALUE, (0.5, basics.values))
    }))
}

/// Builds an instance that draws values, and scales them by what `factor` returns in that call.
fn draw_and_scale(b: &Builder, factor: impl Fn() -> f32 + Send + 'static) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let scale = b.kernel::<scale>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(scale, EACH_VALUE, (factor(), basics.values)) // Blamed
    }))
}

fn divides_by_a_parameter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let min_softness = if faulty { 0.0 } else { 1e-3 };
    let softness = b.param::<f32>("softness")?.max(min_softness);
    draw_and_scale(b, move || 1.0 / softness)
}

fn overflows_at_two_bounds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let rows: u8 = b.param("rows")?;
    let columns: u8 = b.param("columns")?;
    let tint: f32 = b.param("tint")?;
    let cells = if faulty {
        f32::from(rows.wrapping_mul(columns))
    } else {
        f32::from(rows) * f32::from(columns)
    };
    draw_and_scale(b, move || tint / cells)
}

fn settings_in_a_static(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static GAIN_BITS: AtomicU32 = AtomicU32::new(0);
    let gain: f32 = b.param("gain")?;
    if !faulty {
        return draw_and_scale(b, move || 1.0 + gain);
    }
    GAIN_BITS.store(gain.to_bits(), Ordering::Relaxed);
    draw_and_scale(b, || 1.0 + f32::from_bits(GAIN_BITS.load(Ordering::Relaxed)))
}
