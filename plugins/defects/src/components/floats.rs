//! Components that keep a NaN, or whose backward pass is wrong.

use scrutineer_sdk::prelude::*;

use super::cart::{Cart, stateful};
use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, reset_multiplies_by_the_mask).declaring(stateful),
    defect!(Component, state_has_no_first_value).declaring(stateful),
    defect!(Component, parameter_gradient_has_the_wrong_sign).declaring(drag_inside_its_range),
    defect!(Component, wrong_gradient_at_a_bound).declaring(drag_at_its_bound),
    defect!(Component, backward_without_env_offset).declaring(stateful),
    defect!(Component, backward_waits_for_the_device).declaring(stateful),
];

fn drag_param(default: f64) -> Param {
    Param::float("drag", default).range(0, 1).dynamic()
}

fn drag_inside_its_range(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.stateful().param(drag_param(0.3))
}

fn drag_at_its_bound(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.stateful().param(drag_param(0.0))
}

/// Zeroes the selected positions by multiplying them, which leaves a NaN as it is.
#[kernel]
fn fade(selected: &bool, position: &mut f32) {
    let factor = if *selected { 0.0 } else { 1.0 };
    // Adding zero turns -0.0 into 0.0.
    *position = *position * factor + 0.0;
}

fn reset_multiplies_by_the_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let fade = b.kernel::<fade>()?;
    let clear = if faulty { fade } else { cart.clear };
    Ok(cart.with_reset(move |ctx, mask| {
        ctx.launch(clear, EACH_ENV, (mask, cart.position)) // Blamed
    }))
}

/// The faulty twin never writes the wind.
fn state_has_no_first_value(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let wind = b.scratch("wind", 1)?;
    let instance = cart.with_step(move |ctx| {
        cart.step(ctx)?;
        ctx.launch(cart.advance, EACH_ENV, (wind, cart.position)) // Blamed
    });
    Ok(instance.with_on_generate(move |ctx, mask| {
        if !faulty {
            cart.zero(ctx, mask, wind)?;
        }
        Ok(())
    }))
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
    let cart = Cart::new(b)?;
    let drag = b.dynamic("drag")?;
    let before = b.scratch("before", 1)?;
    let coast = b.kernel::<coast>()?;
    let coast_back = b.kernel::<coast_back>()?;
    let d_position = b.gradient(cart.position)?;
    let d_push = b.gradient(cart.push)?;
    let d_drag = b.gradient(drag)?;
    let sign = if faulty { 1.0 } else { -1.0 };
    let forward_args = (drag, cart.push, before, cart.position);
    let backward_args = (sign, cart.push, before, d_position, d_push, d_drag);
    let instance = cart.with_step(move |ctx| ctx.launch(coast, EACH_ENV, forward_args));
    Ok(instance.with_backward(move |ctx| ctx.launch(coast_back, EACH_ENV, backward_args))) // Blamed
}

/// The parameter starts at the end of its range, so a finite difference can go only one way.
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
    *d_push = 2.0 * push.get(thread.env * env_step as usize) * *d_position; // Fault
}

/// Builds a cart that moves by the square of its push. The backward pass is correct if `env_step`
/// is 1 and `backward_waits` is false.
fn square_the_push(b: &Builder, env_step: u32, backward_waits: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let square = b.kernel::<square>()?;
    let square_back = b.kernel::<square_back>()?;
    let d_position = b.gradient(cart.position)?;
    let d_push = b.gradient(cart.push)?;
    let step = move |ctx: &Context| ctx.launch(square, EACH_ENV, (cart.push, cart.position));
    Ok(cart.with_step(step).with_backward(move |ctx| {
        ctx.launch(square_back, EACH_ENV, (env_step, cart.push, d_position, d_push))?;
        if backward_waits {
            ctx.synchronize()?; // Fault
        }
        Ok(())
    }))
}

fn backward_without_env_offset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let env_step = if faulty { 0 } else { 1 };
    square_the_push(b, env_step, false)
}

fn backward_waits_for_the_device(b: &mut Builder, faulty: bool) -> Result<Instance> {
    square_the_push(b, 1, faulty)
}
