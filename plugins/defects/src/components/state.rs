//! Mistakes with state and resets.

use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer_sdk::prelude::*;

use super::{Cart, stateful};
use crate::common::*;

crate::defects![Component:
    step_overflows_late => stateful,
    field_never_written => stateful,
    leaves_its_declared_range,
    noise_from_a_global_counter,
    steps_about_a_slot_origin => stateful,
    state_not_declared => |it, faulty| if faulty { it } else { it.stateful() },
    reset_ends_with_an_advance => stateful,
    reset_leaves_the_sensor => stateful,
    reset_leaves_the_warm_start => stateful,
    reset_ignores_its_mask => stateful,
    reset_is_one_env_off => stateful,
    gain_of_the_first_env with Param::float("gain", 1.0).range(0, 4).dynamic(),
    self_reset_forgets_a_field => watching_generations,
    self_reset_by_a_host_flag => watching_generations,
];

fn watching_generations(declaration: Declaration, _: bool) -> Declaration {
    declaration.stateful().requires(&[GENERATION])
}

#[kernel]
fn log_push(wraps: bool, push: &f32, steps: &mut f32, log: &mut [f32]) {
    let step = *steps as usize;
    log[if wraps { step % log.len() } else { step }] = *push; // Blamed
    *steps += 1.0;
}

fn step_overflows_late(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, log, record) = (Cart::new(b)?, b.scratch("log", 20)?, b.kernel::<log_push>()?);
    Ok(cart.stepping(move |ctx| {
        ctx.launch(record, EACH_ENV, (!faulty, cart.push, cart.position, log))
    }))
}

fn field_never_written(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, lane) = (Cart::new(b)?, b.output(Channel::new("lane"))?);
    let instance = cart.stepping(move |ctx| cart.step(ctx));
    Ok(instance.with_on_generate(move |ctx, _| if faulty { Ok(()) } else { ctx.fill(lane, 2_u8) }))
}

fn leaves_its_declared_range(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, throttle) = (Cart::new(b)?, b.output(Channel::new("throttle").within(-1.0, 1.0))?);
    Ok(Instance::new(move |ctx| {
        ctx.copy(cart.position, cart.push)?;
        ctx.launch(cart.times, EACH_ENV, (if faulty { 1.01 } else { 1.0 }, cart.push, throttle)) // Blamed
    }))
}

fn noise_from_a_global_counter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static DRAWS: AtomicU64 = AtomicU64::new(0);
    let (cart, seeds) = (Cart::new(b)?, b.seeds()?);
    let sense = b.per_env("sense", move |seed: &u64, push: &f32, reading: &mut f32| {
        let key = if faulty {
            DRAWS.fetch_add(1, Ordering::Relaxed)
        } else {
            seed ^ u64::from(push.to_bits())
        };
        *reading = push + Rng::new(key).uniform();
    })?;
    launching(sense, EACH_ENV, (seeds, cart.push, cart.position))
}

/// Simulators that lay their envs out side by side step them in world coordinates.
#[kernel]
fn advance_in_the_world(thread: Thread, spacing: f32, push: &f32, position: &mut f32) {
    let origin = spacing * thread.env as f32;
    *position = (*position + origin + 0.01 * *push) - origin;
}

fn steps_about_a_slot_origin(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, advance) = (Cart::new(b)?, b.kernel::<advance_in_the_world>()?);
    let args = (if faulty { 4.0 } else { 0.0 }, cart.push, cart.position);
    Ok(cart.stepping(move |ctx| ctx.launch(advance, EACH_ENV, args))) // Blamed
}

fn state_not_declared(b: &mut Builder, _: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    Ok(cart.stepping(move |ctx| cart.step(ctx)))
}

fn reset_ends_with_an_advance(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, no_push) = (Cart::new(b)?, b.table("no push", &[0.0])?);
    cart.resetting(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if faulty {
            ctx.launch(cart.advance, EACH_ENV, (no_push, cart.position))?; // Blamed
        }
        Ok(())
    })
}

fn reset_leaves_the_sensor(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, sensor) = (Cart::new(b)?, b.output(Channel::new("sensor"))?);
    let sense = move |ctx: &Context| ctx.launch(cart.times, EACH_ENV, (2.0, cart.position, sensor)); // Blamed
    Ok(Instance::new(move |ctx| cart.step(ctx).and(sense(ctx))).with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if faulty { Ok(()) } else { sense(ctx) }
    }))
}

/// Two sweeps towards the push, from the last step's answer.
#[kernel]
fn solve(push: &f32, impulse: &mut f32) {
    for _ in 0..2 {
        *impulse += 0.9 * (*push - *impulse);
    }
}

fn reset_leaves_the_warm_start(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, impulse, solver) = (Cart::new(b)?, b.scratch("impulse", 1)?, b.kernel::<solve>()?);
    let step = Instance::new(move |ctx| {
        ctx.launch(solver, EACH_ENV, (cart.push, impulse))?;
        ctx.launch(cart.advance, EACH_ENV, (impulse, cart.position))
    });
    Ok(step.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position)?;
        if faulty { Ok(()) } else { cart.zero(ctx, mask, impulse) }
    }))
}

fn reset_ignores_its_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    cart.resetting(move |ctx, mask| match faulty {
        true => ctx.fill(cart.position, 0.0), // Blamed
        false => cart.zero(ctx, mask, cart.position),
    })
}

#[kernel]
fn clear_below(thread: Thread, spared: u32, mask: &Whole<bool>, position: &mut f32) {
    if thread.env + (spared as usize) < mask.len() && mask.get(thread.env) {
        *position = 0.0;
    }
}

fn reset_is_one_env_off(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, clear) = (Cart::new(b)?, b.kernel::<clear_below>()?);
    cart.resetting(move |ctx, mask| {
        ctx.launch(clear, EACH_ENV, (faulty.into(), mask, cart.position))
    })
}

#[kernel]
fn amplify(thread: Thread, stride: u32, gains: &Whole<f32>, push: &f32, force: &mut f32) {
    *force = gains.get(stride as usize * thread.env) * *push;
}

fn gain_of_the_first_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    launching(
        b.kernel::<amplify>()?,
        EACH_ENV,
        ((!faulty).into(), b.dynamic("gain")?, cart.push, cart.position),
    )
}

#[kernel]
fn notice(generation: &u64, seen: &mut u64, is_new: &mut bool) {
    *is_new = *generation != *seen;
    *seen = *generation;
}

fn self_reset_forgets_a_field(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, area, look) =
        (Cart::new(b)?, b.output(Channel::new("area"))?, b.kernel::<notice>()?);
    let args @ (_, _, is_new) =
        (b.read(GENERATION)?, b.scratch("seen", 1)?, b.scratch("is new", 1)?);
    let step = Instance::new(move |ctx| {
        ctx.launch(look, EACH_ENV, args)?;
        cart.zero(ctx, is_new, cart.position)?;
        if !faulty {
            cart.zero(ctx, is_new, area)?;
        }
        cart.step(ctx)?;
        ctx.launch(cart.advance, EACH_ENV, (cart.position, area)) // Blamed
    });
    Ok(step.with_reset(move |ctx, mask| {
        cart.zero(ctx, mask, cart.position).and(cart.zero(ctx, mask, area))
    }))
}

fn self_reset_by_a_host_flag(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, look) = (Cart::new(b)?, b.kernel::<notice>()?);
    let args @ (_, _, is_new) =
        (b.read(GENERATION)?, b.scratch("seen", 1)?, b.scratch("is new", 1)?);
    let (tell, told) = std::sync::mpsc::channel();
    let instance = cart.stepping(move |ctx| {
        if !faulty || told.try_iter().count() > 0 {
            ctx.launch(look, EACH_ENV, args)?;
            cart.zero(ctx, is_new, cart.position)?;
        }
        cart.step(ctx)
    });
    Ok(instance.with_on_generate(
        move |_, _| if faulty { tell.send(()).map_err(Error::fail) } else { Ok(()) },
    ))
}
