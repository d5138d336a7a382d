//! Plugins that carry something from one call to the next.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    adds_into_its_output,
    adds_into_its_scratch,
    counts_its_calls,
    seeds_passed_as_scalars
];

fn adds_into_its_output(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, layer, sum) = (Basics::new(b)?, b.scratch("layer", LEN)?, b.kernel::<add>()?);
    Ok(Instance::new(move |ctx| {
        if !faulty {
            ctx.fill(basics.values, 0.0)?;
        }
        basics.draw_into(ctx, layer)?;
        ctx.launch(sum, EACH_VALUE, (layer, basics.values))
    }))
}

fn adds_into_its_scratch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, total, sum) = (Basics::new(b)?, b.scratch("total", LEN)?, b.kernel::<add>()?);
    // Clearing here serves only the first call.
    b.stream().fill(total, 0.0)?;
    Ok(Instance::new(move |ctx| {
        if !faulty {
            ctx.fill(total, 0.0)?;
        }
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(sum, EACH_VALUE, (basics.values, total))?;
        ctx.copy(basics.values, total)
    }))
}

fn counts_its_calls(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, amplify) = (Basics::new(b)?, b.kernel::<scale>()?);
    let mut difficulty = 1.0;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(amplify, EACH_VALUE, (difficulty, basics.values))?; // Blamed
        difficulty += if faulty { 0.5 } else { 0.0 };
        Ok(())
    }))
}

#[kernel]
fn draw_one_env(thread: Thread, seed: u64, env: u32, values: &Whole<f32>) {
    values.set(
        env as usize * thread.count + thread.index,
        Rng::new(seed).fork(thread.index).uniform(),
    );
}

fn seeds_passed_as_scalars(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, draw) = (Basics::new(b)?, b.kernel::<draw_one_env>()?);
    if !faulty {
        return launching(basics.draw, EACH_VALUE, (basics.seeds, basics.values));
    }
    let seeds = b.stream().read(basics.seeds)?;
    Ok(Instance::new(move |ctx| {
        for (env, &seed) in (0..).zip(&seeds) {
            ctx.launch(draw, Threads::per_batch(LEN), (seed, env, basics.values))?; // Blamed
        }
        Ok(())
    }))
}
