//! Components that keep a NaN, or whose backward pass is wrong.

use scrutineer_sdk::prelude::*;

use super::{Cart, stateful};
use crate::common::*;

crate::defects![Component:
    reset_multiplies_by_the_mask => stateful,
    state_has_no_first_value => stateful,
    parameter_gradient_has_the_wrong_sign with Param::float("drag", 0.3).range(0, 1).dynamic() => stateful,
    wrong_gradient_at_a_bound with Param::float("drag", 0.0).range(0, 1).dynamic() => stateful,
    backward_without_env_offset => stateful,
    backward_waits_for_the_device => stateful,
];

#[kernel]
fn fade(selected: &bool, position: &mut f32) {
    *position = *position * (1.0 - *selected as u8 as f32) + 0.0;
}

fn reset_multiplies_by_the_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, fade) = (Cart::new(b)?, b.kernel::<fade>()?);
    let clear = if faulty { fade } else { cart.clear };
    cart.resetting(move |ctx, mask| ctx.launch(clear, EACH_ENV, (mask, cart.position))) // Blamed
}

/// Nothing ever writes the wind.
fn state_has_no_first_value(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, wind) = (Cart::new(b)?, b.scratch("wind", 1)?);
    let blow = move |ctx: &Context| ctx.launch(cart.advance, EACH_ENV, (wind, cart.position)); // Blamed
    let instance = cart.stepping(move |ctx| cart.step(ctx).and(blow(ctx)));
    Ok(instance.with_on_generate(
        move |ctx, mask| if faulty { Ok(()) } else { cart.zero(ctx, mask, wind) },
    ))
}

#[kernel]
fn coast(drag: &f32, push: &f32, before: &mut f32, speed: &mut f32) {
    *before = *speed;
    *speed += *push * *push - *drag * *speed;
}

#[kernel]
fn coast_back(
    sign: f32,
    push: &f32,
    before: &f32,
    d_speed: &f32,
    d_push: &mut f32,
    d_drag: &mut f32,
) {
    *d_push = 2.0 * *push * *d_speed;
    *d_drag = sign * *before * *d_speed;
}

fn parameter_gradient_has_the_wrong_sign(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart @ Cart { push, position, .. }, drag, before) =
        (Cart::new(b)?, b.dynamic("drag")?, b.scratch("before", 1)?);
    let (forward, backward) = (b.kernel::<coast>()?, b.kernel::<coast_back>()?);
    let args = (
        if faulty { 1.0 } else { -1.0 },
        push,
        before,
        b.gradient(position)?,
        b.gradient(push)?,
        b.gradient(drag)?,
    );
    let instance =
        cart.stepping(move |ctx| ctx.launch(forward, EACH_ENV, (drag, push, before, position)));
    Ok(instance.with_backward(move |ctx| ctx.launch(backward, EACH_ENV, args))) // Blamed
}

fn wrong_gradient_at_a_bound(b: &mut Builder, faulty: bool) -> Result<Instance> {
    parameter_gradient_has_the_wrong_sign(b, faulty)
}

#[kernel]
fn square(push: &f32, position: &mut f32) {
    *position += *push * *push;
}

#[kernel]
fn square_back(
    thread: Thread,
    env_step: u32,
    push: &Whole<f32>,
    d_position: &f32,
    d_push: &mut f32,
) {
    *d_push = 2.0 * push.get(thread.env * env_step as usize) * *d_position;
}

fn squaring(b: &Builder, env_step: u32, waits: bool) -> Result<Instance> {
    let cart @ Cart { push, position, .. } = Cart::new(b)?;
    let (forward, backward) = (b.kernel::<square>()?, b.kernel::<square_back>()?);
    let args = (env_step, push, b.gradient(position)?, b.gradient(push)?);
    let instance = cart.stepping(move |ctx| ctx.launch(forward, EACH_ENV, (push, position)));
    Ok(instance.with_backward(move |ctx| {
        ctx.launch(backward, EACH_ENV, args)?;
        if waits { ctx.synchronize() } else { Ok(()) }
    }))
}

fn backward_without_env_offset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    squaring(b, (!faulty).into(), false)
}

fn backward_waits_for_the_device(b: &mut Builder, faulty: bool) -> Result<Instance> {
    squaring(b, 1, faulty)
}
