//! Mistakes with bounded loops and host-driven code.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    loops_without_declaring_it => |it, faulty| if faulty { it } else { it.bounded() },
    converged_env_keeps_moving => |it, _| it.bounded(),
    flags_set_after_the_first_check => |it, _| it.bounded(),
    swaps_buffers_in_the_loop => |it, _| it.bounded(),
    host_driven_waits_for_the_device => |it, _| it.host_driven(),
];

const BOUNDS: Loop = Loop { iterations: 12, first_check: 2, check_every: 2 };

/// Halves the values until the first is small. A `restless` env goes on even then.
#[kernel]
fn halve(restless: bool, values: &mut [f32], active: &mut bool) {
    if *active || restless {
        for value in values.iter_mut() {
            *value *= 0.5;
        }
        *active = values[0] > 0.05;
    }
}

fn halving(b: &Builder, restless: bool) -> Result<Instance> {
    let (basics, active, step) = (Basics::new(b)?, b.scratch("active", 1)?, b.kernel::<halve>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(active, true)?;
        ctx.bounded_loop(BOUNDS, active, |ctx, _| {
            ctx.launch(step, EACH_ENV, (restless, basics.values, active))
        })
    }))
}

fn loops_without_declaring_it(b: &mut Builder, _: bool) -> Result<Instance> {
    halving(b, false)
}

fn converged_env_keeps_moving(b: &mut Builder, faulty: bool) -> Result<Instance> {
    halving(b, faulty)
}

fn flags_set_after_the_first_check(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, active, step) = (Basics::new(b)?, b.scratch("active", 1)?, b.kernel::<halve>()?);
    let body = move |ctx: &Context, iteration| {
        if iteration == 0 {
            ctx.fill(active, true)?;
        }
        ctx.launch(step, EACH_ENV, (false, basics.values, active))
    };
    let bounds = Loop { first_check: if faulty { 0 } else { 1 }, ..BOUNDS };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.bounded_loop(bounds, active, body) // Blamed
    }))
}

fn swaps_buffers_in_the_loop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, active, step) = (Basics::new(b)?, b.scratch("active", 1)?, b.kernel::<halve>()?);
    let buffers = [b.scratch("front", LEN)?, b.scratch("back", LEN)?];
    // After a window of two, the newer buffer is the same however many windows are skipped.
    let bounds = if faulty { Loop { check_every: 1, ..BOUNDS } } else { BOUNDS };
    Ok(Instance::new(move |ctx| {
        let [mut newer, mut older] = buffers;
        basics.draw_into(ctx, newer)?;
        ctx.fill(active, true)?;
        ctx.bounded_loop(bounds, active, |ctx, _| {
            (newer, older) = (older, newer);
            ctx.copy(newer, older)?;
            ctx.launch(step, EACH_ENV, (false, newer, active))
        })?;
        ctx.copy(basics.values, newer)
    }))
}

fn host_driven_waits_for_the_device(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty { ctx.device().synchronize() } else { ctx.synchronize() } // Blamed
    }))
}
