//! Mistakes that keep a component out of a graph.

use scrutineer_sdk::prelude::*;

use super::cart::{Cart, stateful};
use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, reset_reads_back_its_mask).declaring(stateful),
    defect!(Component, allocates_in_the_first_reset).declaring(stateful),
    defect!(Component, steps_on_the_stream_of_build).declaring(stateful),
    defect!(Component, step_replays_its_own_graph).declaring(stateful),
    defect!(Component, reset_starts_from_the_input).declaring(stateful),
    defect!(Component, counts_steps_on_the_host),
    defect!(Component, swaps_its_result_each_step),
];

fn reset_reads_back_its_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    Ok(cart.with_reset(move |ctx, mask| {
        if faulty {
            let selected = ctx.read(mask)?; // Blamed
            if !selected.contains(&true) {
                return Ok(());
            }
        }
        cart.zero(ctx, mask, cart.position)
    }))
}

fn allocates_in_the_first_reset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut spare = None;
    if !faulty {
        spare = Some(b.device().alloc::<f32>("spare", b.envs(), 1)?);
    }
    Ok(cart.with_reset(move |ctx, mask| {
        if spare.is_none() {
            spare = Some(ctx.device().alloc("spare", ctx.envs(), 1)?); // Blamed
        }
        cart.zero(ctx, mask, cart.position)
    }))
}

fn steps_on_the_stream_of_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let build_stream = b.stream();
    Ok(cart.with_step(move |ctx| {
        let stream = if faulty { build_stream } else { ctx.stream() };
        stream.launch(cart.advance, EACH_ENV, (cart.push, cart.position)) // Blamed
    }))
}

/// The graph also keeps the input buffer that it was recorded with.
fn step_replays_its_own_graph(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut recorded = None;
    Ok(cart.with_step(move |ctx| {
        if !faulty {
            return cart.step(ctx);
        }
        if let Some(graph) = recorded {
            return ctx.launch_graph(graph); // Blamed
        }
        let graph = ctx.capture(|ctx| cart.step(ctx))?;
        recorded = Some(graph);
        ctx.launch_graph(graph)
    }))
}

#[kernel]
fn start_from(selected: &bool, push: &f32, position: &mut f32) {
    if *selected {
        *position = *push;
    }
}

fn reset_starts_from_the_input(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let start_from = b.kernel::<start_from>()?;
    let start = if faulty { cart.push } else { b.table("start", &[0.5])? };
    Ok(cart.with_reset(move |ctx, mask| {
        ctx.launch(start_from, EACH_ENV, (mask, start, cart.position)) // Blamed
    }))
}

fn counts_steps_on_the_host(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut gain = 1.0;
    Ok(Instance::new(move |ctx| {
        if faulty {
            gain *= 0.5;
        }
        ctx.launch(cart.times, EACH_ENV, (gain, cart.push, cart.position)) // Blamed
    }))
}

fn swaps_its_result_each_step(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut front = cart.position;
    let mut back = if faulty { b.scratch("back", 1)? } else { cart.position };
    Ok(Instance::new(move |ctx| {
        ctx.launch(cart.times, EACH_ENV, (2.0, cart.push, front))?; // Blamed
        std::mem::swap(&mut front, &mut back);
        Ok(())
    }))
}
