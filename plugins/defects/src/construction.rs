//! Plugins that do not get through a build, a generation and a drop.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    build_unwraps_nothing,
    index_past_the_row,
    launch_one_short,
    block_too_large,
    smooths_in_place,
    writes_its_seed,
    frees_what_it_launches_on,
    drop_panics,
    kernel_data_panics_on_drop,
    kernel_reads_past_its_row,
    overflows_after_regenerating,
    appends_without_clearing,
];

fn build_unwraps_nothing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let gains = [("low", 0.5), ("high", 2.0)];
    let wanted = if faulty { "High" } else { "high" };
    let (_, gain) = gains.into_iter().find(|(name, _)| *name == wanted).unwrap(); // Blamed
    let (basics, amplify) = (Basics::new(b)?, b.kernel::<scale>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(amplify, EACH_VALUE, (gain, basics.values))
    }))
}

fn index_past_the_row(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let spike = b.per_env("spike", move |seed: &u64, values: &mut [f32]| {
        let mut rng = Rng::new(*seed);
        values.fill_with(|| rng.uniform());
        let peak = *seed as usize % (LEN + usize::from(faulty));
        values[peak] = 2.0; // Blamed
    })?;
    launching(spike, EACH_ENV, (seeds, values))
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
    *value = 0.5 * (rough[thread.index] + rough[(thread.index + 1) % thread.count]);
}

fn smooths_in_place(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, blur) = (Basics::new(b)?, b.kernel::<smooth>()?);
    let rough = if faulty { basics.values } else { b.scratch("rough", LEN)? };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, rough)?;
        ctx.launch(blur, EACH_VALUE, (rough, basics.values)) // Blamed
    }))
}

#[kernel]
fn draw_and_step(thread: Thread, states: &Whole<u64>, value: &mut f32) {
    let mut rng = Rng::new(states.get(thread.env));
    *value = rng.uniform();
    states.set(thread.env, rng.next_u64()); // Blamed
}

fn writes_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (seeds, value) = (b.seeds()?, b.output(Channel::new("value"))?);
    let (states, step) = (b.scratch("states", 1)?, b.kernel::<draw_and_step>()?);
    Ok(Instance::new(move |ctx| {
        ctx.copy(states, seeds)?;
        ctx.launch(step, EACH_ENV, (if faulty { seeds } else { states }, value))
    }))
}

fn frees_what_it_launches_on(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let owner = b.device().alloc::<f32>("drawn", b.envs(), LEN)?;
    let drawn = *owner;
    let kept = (!faulty).then_some(owner);
    Ok(Instance::new(move |ctx| {
        let _alive = &kept;
        ctx.launch(draw, EACH_VALUE, (seeds, drawn))?; // Blamed
        ctx.copy(values, drawn)
    }))
}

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
        let _kept = &statistics;
        basics.draw_into(ctx, basics.values)
    }))
}

fn kernel_data_panics_on_drop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let statistics = Statistics { calls: 0, expected: usize::from(faulty) };
    let copy = b.per_env("copy", move |seed: &u64, value: &mut u64| {
        let _kept = &statistics;
        *value = *seed;
    })?;
    launching(copy, EACH_ENV, (b.seeds()?, b.output(Channel::new("value"))?))
}

#[kernel]
fn slope(thread: Thread, last: u32, heights: &[f32], value: &mut f32) {
    let next = (thread.index + 1).min(last as usize);
    *value = heights[next] - heights[thread.index]; // Blamed
}

fn kernel_reads_past_its_row(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, heights, measure) =
        (Basics::new(b)?, b.scratch("heights", LEN)?, b.kernel::<slope>()?);
    let last = if faulty { LEN } else { LEN - 1 } as u32;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, heights)?;
        ctx.launch(measure, EACH_VALUE, (last, heights, basics.values))
    }))
}

fn overflows_after_regenerating(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let level = b.per_env("level", move |seed: &u64, level: &mut u64| match faulty {
        true => *level = seed.checked_mul(1001).expect("seeds are small"), // Blamed
        false => *level = seed.wrapping_mul(1001),
    })?;
    launching(level, EACH_ENV, (b.seeds()?, b.output(Channel::new("level"))?))
}

fn appends_without_clearing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let count = b.output(Channel::new("count"))?;
    let items = b.output(Channel::new("items").shape([LEN]).counted_by(count, ..))?;
    let append = b.per_env("append", move |seed: &u64, count: &mut u32, items: &mut [u64]| {
        *count *= u32::from(faulty);
        items[*count as usize] = *seed; // Blamed
        *count += 1;
    })?;
    launching(append, EACH_ENV, (b.seeds()?, count, items))
}
