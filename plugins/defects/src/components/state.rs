//! Mistakes with state and resets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use scrutineer_sdk::prelude::*;

use super::cart::{Cart, stateful};
use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, step_overflows_late).declaring(stateful),
    defect!(Component, field_never_written).declaring(stateful),
    defect!(Component, leaves_its_declared_range),
    defect!(Component, noise_from_a_global_counter),
    defect!(Component, steps_about_a_slot_origin).declaring(stateful),
    defect!(Component, state_not_declared),
    defect!(Component, reset_ends_with_an_advance).declaring(stateful),
    defect!(Component, reset_leaves_the_sensor).declaring(stateful),
    defect!(Component, reset_leaves_the_warm_start).declaring(stateful),
    defect!(Component, reset_ignores_its_mask).declaring(stateful),
    defect!(Component, reset_is_one_env_off).declaring(stateful),
    defect!(Component, gain_of_the_first_env).declaring(dynamic_gain),
    defect!(Component, self_reset_forgets_a_field).declaring(self_resetting),
    defect!(Component, self_reset_by_a_host_flag).declaring(self_resetting),
];

fn self_resetting(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.stateful().requires(&[GENERATION])
}

#[kernel]
fn log_push(wraps: bool, push: &f32, steps: &mut f32, log: &mut [f32]) {
    let step = *steps as usize;
    let index = if wraps { step % log.len() } else { step };
    log[index] = *push; // Blamed
    *steps += 1.0;
}

fn step_overflows_late(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let log = b.scratch("log", 20)?;
    let log_push = b.kernel::<log_push>()?;
    let wraps = !faulty;
    let args = (wraps, cart.push, cart.position, log);
    Ok(cart.with_step(move |ctx| ctx.launch(log_push, EACH_ENV, args)))
}

fn field_never_written(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let lane = b.output(Channel::new("lane"))?;
    let instance = cart.with_step(move |ctx| cart.step(ctx));
    Ok(instance.with_on_generate(move |ctx, _mask| {
        if !faulty {
            ctx.fill(lane, 2_u8)?;
        }
        Ok(())
    }))
}

fn leaves_its_declared_range(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let throttle = b.output(Channel::new("throttle").within(-1.0, 1.0))?;
    let factor = if faulty { 1.01 } else { 1.0 };
    Ok(Instance::new(move |ctx| {
        ctx.copy(cart.position, cart.push)?;
        ctx.launch(cart.times, EACH_ENV, (factor, cart.push, throttle)) // Blamed
    }))
}

fn noise_from_a_global_counter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static DRAWS: AtomicU64 = AtomicU64::new(0);
    let cart = Cart::new(b)?;
    let seeds = b.seeds()?;
    let sense = b.per_env("sense", move |seed: &u64, push: &f32, reading: &mut f32| {
        let key = if faulty {
            DRAWS.fetch_add(1, Ordering::Relaxed)
        } else {
            seed ^ u64::from(push.to_bits())
        };
        *reading = push + Rng::new(key).uniform();
    })?;
    Ok(one_launch(sense, EACH_ENV, (seeds, cart.push, cart.position)))
}

/// Steps in world coordinates, as simulators do that lay their envs out side by side. The rounding
/// then depends on the env's place in the batch.
#[kernel]
fn advance_in_the_world(thread: Thread, spacing: f32, push: &f32, position: &mut f32) {
    let origin = spacing * thread.env as f32;
    let world_position = *position + origin + 0.01 * *push;
    *position = world_position - origin;
}

fn steps_about_a_slot_origin(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let advance = b.kernel::<advance_in_the_world>()?;
    let spacing = if faulty { 4.0 } else { 0.0 };
    Ok(cart.with_step(move |ctx| {
        ctx.launch(advance, EACH_ENV, (spacing, cart.push, cart.position)) // Blamed
    }))
}

/// Neither twin is declared stateful. Only the mended one starts each step from rest.
fn state_not_declared(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    Ok(cart.with_step(move |ctx| {
        if !faulty {
            ctx.fill(cart.position, 0.0)?;
        }
        cart.step(ctx)
    }))
}

fn reset_ends_with_an_advance(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let no_push = b.table("no push", &[0.0])?;
    Ok(cart.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if faulty {
            ctx.launch(cart.advance, EACH_ENV, (no_push, cart.position))?; // Blamed
        }
        Ok(())
    }))
}

fn reset_leaves_the_sensor(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let sensor = b.output(Channel::new("sensor"))?;
    let update_sensor = move |ctx: &Context| {
        ctx.launch(cart.times, EACH_ENV, (2.0, cart.position, sensor)) // Blamed
    };
    let instance = Instance::new(move |ctx| {
        cart.step(ctx)?;
        update_sensor(ctx)
    });
    Ok(instance.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if !faulty {
            update_sensor(ctx)?;
        }
        Ok(())
    }))
}

/// Moves the impulse towards the push in two sweeps, starting from the last step's answer.
#[kernel]
fn solve(push: &f32, impulse: &mut f32) {
    for _ in 0..2 {
        *impulse += 0.9 * (*push - *impulse);
    }
}

fn reset_leaves_the_warm_start(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let impulse = b.scratch("impulse", 1)?;
    let solve = b.kernel::<solve>()?;
    let instance = Instance::new(move |ctx| {
        ctx.launch(solve, EACH_ENV, (cart.push, impulse))?;
        ctx.launch(cart.advance, EACH_ENV, (impulse, cart.position))
    });
    Ok(instance.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if !faulty {
            cart.zero(ctx, mask, impulse)?;
        }
        Ok(())
    }))
}

fn reset_ignores_its_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    Ok(cart.with_reset(move |ctx, mask| {
        if faulty {
            ctx.fill(cart.position, 0.0) // Blamed
        } else {
            cart.zero(ctx, mask, cart.position)
        }
    }))
}

/// Zeroes the selected positions, except in the last `spared` envs.
#[kernel]
fn clear_below(thread: Thread, spared: u32, mask: &Whole<bool>, position: &mut f32) {
    let is_spared = thread.env + spared as usize >= mask.len();
    if !is_spared && mask.get(thread.env) {
        *position = 0.0;
    }
}

fn reset_is_one_env_off(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let clear = b.kernel::<clear_below>()?;
    let spared = if faulty { 1 } else { 0 };
    Ok(cart.with_reset(move |ctx, mask| ctx.launch(clear, EACH_ENV, (spared, mask, cart.position))))
}

#[kernel]
fn amplify(thread: Thread, stride: u32, gains: &Whole<f32>, push: &f32, force: &mut f32) {
    *force = gains.get(stride as usize * thread.env) * *push; // Fault
}

fn gain_of_the_first_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let amplify = b.kernel::<amplify>()?;
    let gains = b.dynamic("gain")?;
    let stride = if faulty { 0 } else { 1 };
    Ok(one_launch(amplify, EACH_ENV, (stride, gains, cart.push, cart.position)))
}

/// Flags each env that has been regenerated since the kernel last ran.
#[kernel]
fn notice(generation: &u64, seen: &mut u64, is_new: &mut bool) {
    *is_new = *generation != *seen;
    *seen = *generation;
}

fn self_reset_forgets_a_field(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let area = b.output(Channel::new("area"))?;
    let notice = b.kernel::<notice>()?;
    let generation = b.read(GENERATION)?;
    let seen = b.scratch("seen", 1)?;
    let is_new = b.scratch("is new", 1)?;
    let instance = Instance::new(move |ctx| {
        ctx.launch(notice, EACH_ENV, (generation, seen, is_new))?;
        cart.zero(ctx, is_new, cart.position)?;
        if !faulty {
            cart.zero(ctx, is_new, area)?;
        }
        cart.step(ctx)?;
        ctx.launch(cart.advance, EACH_ENV, (cart.position, area)) // Blamed
    });
    Ok(instance.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        cart.zero(ctx, mask, area)
    }))
}

/// The faulty twin looks for regenerated envs only when a flag on the host says to, and a graph's
/// replay never reads that flag.
fn self_reset_by_a_host_flag(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let notice = b.kernel::<notice>()?;
    let generation = b.read(GENERATION)?;
    let seen = b.scratch("seen", 1)?;
    let is_new = b.scratch("is new", 1)?;
    let regenerated = Arc::new(AtomicBool::new(false));
    let regenerated_for_step = Arc::clone(&regenerated);
    let instance = cart.with_step(move |ctx| {
        let was_regenerated = regenerated_for_step.swap(false, Ordering::Relaxed);
        if was_regenerated || !faulty {
            ctx.launch(notice, EACH_ENV, (generation, seen, is_new))?;
            cart.zero(ctx, is_new, cart.position)?;
        }
        cart.step(ctx)
    });
    Ok(instance.with_on_generate(move |_ctx, _mask| {
        regenerated.store(true, Ordering::Relaxed);
        Ok(())
    }))
}
