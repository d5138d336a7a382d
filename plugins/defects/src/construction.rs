//! Plugins that do not get through a build, a generation and a drop.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, build_unwraps_nothing),
    defect!(Generator, index_past_the_row),
    defect!(Generator, launch_one_short),
    defect!(Generator, block_too_large),
    defect!(Generator, smooths_in_place),
    defect!(Generator, writes_its_seed),
    defect!(Generator, frees_what_it_launches_on),
    defect!(Generator, drop_panics),
    defect!(Generator, kernel_data_panics_on_drop),
    defect!(Generator, kernel_reads_past_its_row),
    defect!(Generator, overflows_after_regenerating),
    defect!(Generator, appends_without_clearing),
];

fn build_unwraps_nothing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let gains = [("low", 0.5), ("high", 2.0)];
    let wanted = if faulty { "High" } else { "high" };
    let (_, gain) = gains.into_iter().find(|(name, _)| *name == wanted).unwrap(); // Blamed
    let basics = Basics::new(b)?;
    let scale = b.kernel::<scale>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(scale, EACH_VALUE, (gain, basics.values))
    }))
}

fn index_past_the_row(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let places = if faulty { LEN + 1 } else { LEN };
    let spike = b.per_env("spike", move |seed: &u64, values: &mut [f32]| {
        let mut rng = Rng::new(*seed);
        values.fill_with(|| rng.uniform());
        let peak = *seed as usize % places;
        values[peak] = 2.0; // Blamed
    })?;
    Ok(one_launch(spike, EACH_ENV, (seeds, values)))
}

fn launch_one_short(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let threads = Threads::per_env(if faulty { LEN - 1 } else { LEN });
    Ok(Instance::new(move |ctx| ctx.launch(draw, threads, (seeds, values)))) // Blamed
}

fn block_too_large(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let threads = EACH_VALUE.block(if faulty { [64, 32, 1] } else { [32, 32, 1] });
    Ok(Instance::new(move |ctx| ctx.launch(draw, threads, (seeds, values)))) // Blamed
}

#[kernel]
fn smooth(thread: Thread, rough: &[f32], value: &mut f32) {
    let next = (thread.index + 1) % thread.count;
    *value = 0.5 * (rough[thread.index] + rough[next]);
}

fn smooths_in_place(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let smooth = b.kernel::<smooth>()?;
    let rough = if faulty { basics.values } else { b.scratch("rough", LEN)? };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, rough)?;
        ctx.launch(smooth, EACH_VALUE, (rough, basics.values)) // Blamed
    }))
}

#[kernel]
fn draw_and_step(thread: Thread, states: &Whole<u64>, value: &mut f32) {
    let mut rng = Rng::new(states.get(thread.env));
    *value = rng.uniform();
    states.set(thread.env, rng.next_u64()); // Blamed
}

fn writes_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let seeds = b.seeds()?;
    let value = b.output(Channel::new("value"))?;
    let copy_of_seeds = b.scratch("states", 1)?;
    let draw_and_step = b.kernel::<draw_and_step>()?;
    let states = if faulty { seeds } else { copy_of_seeds };
    Ok(Instance::new(move |ctx| {
        ctx.copy(copy_of_seeds, seeds)?;
        ctx.launch(draw_and_step, EACH_ENV, (states, value))
    }))
}

fn frees_what_it_launches_on(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let allocation = b.device().alloc::<f32>("drawn", b.envs(), LEN)?;
    let drawn = *allocation;
    let owner = if faulty {
        drop(allocation);
        None
    } else {
        Some(allocation)
    };
    Ok(Instance::new(move |ctx| {
        // Naming the owner moves it into the instance.
        let _kept = &owner;
        ctx.launch(draw, EACH_VALUE, (seeds, drawn))?; // Blamed
        ctx.copy(values, drawn)
    }))
}

/// Panics when it is dropped with fewer calls than it expects.
struct Statistics {
    calls: usize,
    expected: usize,
}

impl Drop for Statistics {
    fn drop(&mut self) {
        assert!(self.calls >= self.expected, "the log needs {} calls", self.expected); // Blamed
    }
}

fn drop_panics(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let statistics = Statistics { calls: 0, expected: if faulty { 100 } else { 0 } };
    Ok(Instance::new(move |ctx| {
        // Naming the statistics moves them into the instance.
        let _kept = &statistics;
        basics.draw_into(ctx, basics.values)
    }))
}

fn kernel_data_panics_on_drop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let statistics = Statistics { calls: 0, expected: if faulty { 1 } else { 0 } };
    let copy = b.per_env("copy", move |seed: &u64, value: &mut u64| {
        // Naming the statistics moves them into the kernel.
        let _kept = &statistics;
        *value = *seed;
    })?;
    let seeds = b.seeds()?;
    let value = b.output(Channel::new("value"))?;
    Ok(one_launch(copy, EACH_ENV, (seeds, value)))
}

#[kernel]
fn slope(thread: Thread, last: u32, heights: &[f32], value: &mut f32) {
    let next = (thread.index + 1).min(last as usize);
    *value = heights[next] - heights[thread.index]; // Blamed
}

fn kernel_reads_past_its_row(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let heights = b.scratch("heights", LEN)?;
    let slope = b.kernel::<slope>()?;
    let last = if faulty { LEN } else { LEN - 1 };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, heights)?;
        ctx.launch(slope, EACH_VALUE, (last as u32, heights, basics.values))
    }))
}

fn overflows_after_regenerating(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let pick_level = b.per_env("level", move |seed: &u64, level: &mut u64| {
        if faulty {
            *level = seed.checked_mul(1001).expect("seeds are small"); // Blamed
        } else {
            *level = seed.wrapping_mul(1001);
        }
    })?;
    let seeds = b.seeds()?;
    let level = b.output(Channel::new("level"))?;
    Ok(one_launch(pick_level, EACH_ENV, (seeds, level)))
}

fn appends_without_clearing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let count = b.output(Channel::new("count"))?;
    let items = b.output(Channel::new("items").shape([LEN]).counted_by(count, ..))?;
    let append = b.per_env("append", move |seed: &u64, count: &mut u32, items: &mut [u64]| {
        if !faulty {
            *count = 0;
        }
        items[*count as usize] = *seed; // Blamed
        *count += 1;
    })?;
    let seeds = b.seeds()?;
    Ok(one_launch(append, EACH_ENV, (seeds, count, items)))
}
