//! Mistakes with bounded loops and host-driven code.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, loops_without_declaring_it).declaring(bounded_if_mended),
    defect!(Generator, converged_env_keeps_moving).declaring(bounded),
    defect!(Generator, flags_set_after_the_first_check).declaring(bounded),
    defect!(Generator, swaps_buffers_in_the_loop).declaring(bounded),
    defect!(Generator, host_driven_waits_for_the_device).declaring(host_driven),
];

const BOUNDS: Loop = Loop { iterations: 12, first_check: 2, check_every: 2 };

fn bounded(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.bounded()
}

fn bounded_if_mended(declaration: Declaration, faulty: bool) -> Declaration {
    if faulty { declaration } else { declaration.bounded() }
}

fn host_driven(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.host_driven()
}

/// Halves an env's values, and keeps the env active until the first value is small.
#[kernel]
fn halve(ignores_active: bool, values: &mut [f32], active: &mut bool) {
    // Fault
    if *active || ignores_active {
        for value in values.iter_mut() {
            *value *= 0.5;
        }
        *active = values[0] > 0.05;
    }
}

fn halve_in_a_loop(b: &Builder, ignores_active: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let active = b.scratch("active", 1)?;
    let halve = b.kernel::<halve>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.fill(active, true)?;
        ctx.bounded_loop(BOUNDS, active, |ctx, _| {
            ctx.launch(halve, EACH_ENV, (ignores_active, basics.values, active))
        })
    }))
}

/// The twins differ only in their declarations.
fn loops_without_declaring_it(b: &mut Builder, _faulty: bool) -> Result<Instance> {
    halve_in_a_loop(b, false)
}

fn converged_env_keeps_moving(b: &mut Builder, faulty: bool) -> Result<Instance> {
    halve_in_a_loop(b, faulty)
}

fn flags_set_after_the_first_check(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let active = b.scratch("active", 1)?;
    let halve = b.kernel::<halve>()?;
    let body = move |ctx: &Context, iteration| {
        if iteration == 0 {
            ctx.fill(active, true)?;
        }
        ctx.launch(halve, EACH_ENV, (false, basics.values, active))
    };
    let bounds = Loop { first_check: if faulty { 0 } else { 1 }, ..BOUNDS };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.bounded_loop(bounds, active, body) // Blamed
    }))
}

fn swaps_buffers_in_the_loop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let active = b.scratch("active", 1)?;
    let halve = b.kernel::<halve>()?;
    let front = b.scratch("front", LEN)?;
    let back = b.scratch("back", LEN)?;
    // A graph skips iterations from one check to the next. If those come in pairs, the result ends
    // up in the same buffer however many are skipped.
    let bounds = Loop { check_every: if faulty { 1 } else { 2 }, ..BOUNDS };
    Ok(Instance::new(move |ctx| {
        let mut newer = front;
        let mut older = back;
        basics.draw_into(ctx, newer)?;
        ctx.fill(active, true)?;
        ctx.bounded_loop(bounds, active, |ctx, _| {
            std::mem::swap(&mut newer, &mut older);
            ctx.copy(newer, older)?;
            ctx.launch(halve, EACH_ENV, (false, newer, active))
        })?;
        ctx.copy(basics.values, newer)
    }))
}

fn host_driven_waits_for_the_device(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty {
            ctx.device().synchronize() // Blamed
        } else {
            ctx.synchronize()
        }
    }))
}
