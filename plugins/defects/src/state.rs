//! Plugins that carry something from one call to the next.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, adds_into_its_output),
    defect!(Generator, adds_into_its_scratch),
    defect!(Generator, counts_its_calls),
    defect!(Generator, seeds_passed_as_scalars),
];

fn adds_into_its_output(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let layer = b.scratch("layer", LEN)?;
    let add = b.kernel::<add>()?;
    Ok(Instance::new(move |ctx| {
        if !faulty {
            ctx.fill(basics.values, 0.0)?;
        }
        basics.draw_into(ctx, layer)?;
        ctx.launch(add, EACH_VALUE, (layer, basics.values))
    }))
}

fn adds_into_its_scratch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let total = b.scratch("total", LEN)?;
    let add = b.kernel::<add>()?;
    // Clearing here serves only the first call.
    b.stream().fill(total, 0.0)?;
    Ok(Instance::new(move |ctx| {
        if !faulty {
            ctx.fill(total, 0.0)?;
        }
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (basics.values, total))?;
        ctx.copy(basics.values, total)
    }))
}

fn counts_its_calls(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let scale = b.kernel::<scale>()?;
    let mut difficulty = 1.0;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(scale, EACH_VALUE, (difficulty, basics.values))?; // Blamed
        if faulty {
            difficulty += 0.5;
        }
        Ok(())
    }))
}

#[kernel]
fn draw_one_env(thread: Thread, seed: u64, env: u32, values: &Whole<f32>) {
    let index = env as usize * thread.count + thread.index;
    values.set(index, Rng::new(seed).fork(thread.index).uniform());
}

fn seeds_passed_as_scalars(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let draw_one_env = b.kernel::<draw_one_env>()?;
    if !faulty {
        return Ok(one_launch(basics.draw, EACH_VALUE, (basics.seeds, basics.values)));
    }
    let seeds_at_build = b.stream().read(basics.seeds)?;
    let one_row = Threads::per_batch(LEN);
    Ok(Instance::new(move |ctx| {
        for (env, &seed) in seeds_at_build.iter().enumerate() {
            ctx.launch(draw_one_env, one_row, (seed, env as u32, basics.values))?; // Blamed
        }
        Ok(())
    }))
}
