//! Mistakes that keep a component out of a graph.

use scrutineer_sdk::prelude::*;

use super::{Cart, stateful};
use crate::common::*;

crate::defects![Component:
    reset_reads_back_its_mask => stateful,
    allocates_in_the_first_reset => stateful,
    steps_on_the_stream_of_build => stateful,
    step_replays_its_own_graph => stateful,
    reset_starts_from_the_input => stateful,
    counts_steps_on_the_host,
    swaps_its_result_each_step,
];

fn reset_reads_back_its_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    cart.resetting(move |ctx, mask| {
        let is_idle = faulty && !ctx.read(mask)?.contains(&true); // Blamed
        if is_idle { Ok(()) } else { cart.zero(ctx, mask, cart.position) }
    })
}

fn allocates_in_the_first_reset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut spare = (!faulty).then(|| b.device().alloc::<f32>("spare", b.envs(), 1)).transpose()?;
    cart.resetting(move |ctx, mask| {
        if spare.is_none() {
            spare = Some(ctx.device().alloc("spare", ctx.envs(), 1)?); // Blamed
        }
        cart.zero(ctx, mask, cart.position)
    })
}

fn steps_on_the_stream_of_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, cold) = (Cart::new(b)?, b.stream());
    Ok(cart.stepping(move |ctx| {
        let stream = if faulty { cold } else { ctx.stream() };
        stream.launch(cart.advance, EACH_ENV, (cart.push, cart.position)) // Blamed
    }))
}

/// The graph also keeps the input buffer that it was recorded with.
fn step_replays_its_own_graph(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, mut graph) = (Cart::new(b)?, None);
    Ok(cart.stepping(move |ctx| match (faulty, graph) {
        (false, _) => cart.step(ctx),
        (true, Some(graph)) => ctx.launch_graph(graph), // Blamed
        (true, None) => ctx.launch_graph(*graph.insert(ctx.capture(|ctx| cart.step(ctx))?)),
    }))
}

#[kernel]
fn start_from(selected: &bool, push: &f32, position: &mut f32) {
    if *selected {
        *position = *push;
    }
}

fn reset_starts_from_the_input(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, start) = (Cart::new(b)?, b.kernel::<start_from>()?);
    let from = if faulty { cart.push } else { b.table("start", &[0.5])? };
    cart.resetting(move |ctx, mask| ctx.launch(start, EACH_ENV, (mask, from, cart.position))) // Blamed
}

fn counts_steps_on_the_host(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, mut gain) = (Cart::new(b)?, 1.0);
    Ok(Instance::new(move |ctx| {
        gain *= if faulty { 0.5 } else { 1.0 };
        ctx.launch(cart.times, EACH_ENV, (gain, cart.push, cart.position)) // Blamed
    }))
}

fn swaps_its_result_each_step(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let mut buffers = [cart.position, if faulty { b.scratch("back", 1)? } else { cart.position }];
    Ok(Instance::new(move |ctx| {
        ctx.launch(cart.times, EACH_ENV, (2.0, cart.push, buffers[0]))?; // Blamed
        buffers.reverse();
        Ok(())
    }))
}
