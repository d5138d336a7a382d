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
