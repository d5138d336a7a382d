//! Mistakes of track generators.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;
use scrutineer_track::TRACK;
use scrutineer_track::channels::RAW_XY;

use crate::common::*;

crate::defects![
    spans_half_a_turn => track_generator,
    repeats_its_first_point => track_generator,
    loop_too_long_to_fit => track_generator,
    attribute_one_point_short => track_generator,
    nan_in_an_attribute => track_generator,
];

const POINTS: usize = 48;

fn track_generator(declaration: Declaration, _: bool) -> Declaration {
    declaration.slot(TRACK, "generator")
}

#[kernel]
fn arc(thread: Thread, span: f32, radius: f32, seed: &u64, point: &mut Vec2) {
    let angle = span * thread.index as f32 / thread.count as f32;
    *point = vec2(math::cos(angle), math::sin(angle)) * (radius * Rng::new(*seed).range(1.0, 1.2));
}

fn arcs(b: &Builder, span: f32, radius: f32) -> Result<Instance> {
    let points = b.output(Channel::new(RAW_XY).shape([POINTS]))?;
    launching(b.kernel::<arc>()?, Threads::per_env(POINTS), (span, radius, b.seeds()?, points))
}

fn spans_half_a_turn(b: &mut Builder, faulty: bool) -> Result<Instance> {
    arcs(b, if faulty { TAU / 2.0 } else { TAU }, 0.6)
}

fn repeats_its_first_point(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (steps, points) =
        (POINTS - usize::from(faulty), b.output(Channel::new(RAW_XY).shape([POINTS]))?);
    let circle = b.per_env("circle", move |seed: &u64, points: &mut [Vec2]| {
        for (index, point) in points.iter_mut().enumerate() {
            arc(Thread { index: index % steps, count: steps, env: 0 }, TAU, 0.6, seed, point);
        }
    })?;
    launching(circle, EACH_ENV, (b.seeds()?, points))
}

fn loop_too_long_to_fit(b: &mut Builder, faulty: bool) -> Result<Instance> {
    arcs(b, TAU, if faulty { 60.0 } else { 0.6 })
}

/// Circles with a grip at the first `written` points, which is `last` at the last of them.
fn with_grip(b: &Builder, channel: Channel<f32>, written: usize, last: f32) -> Result<Instance> {
    let (mut circles, grips) =
        (arcs(b, TAU, 0.6)?, b.output(channel.shape([POINTS]).carried(Carry::Linear))?);
    let set = b.per_env("grip", move |grips: &mut [f32]| {
        grips[..written].fill(0.9);
        grips[written - 1] = last;
    })?;
    Ok(Instance::new(move |ctx| {
        circles.generate(ctx)?;
        ctx.launch(set, EACH_ENV, (grips,))
    }))
}

fn attribute_one_point_short(b: &mut Builder, faulty: bool) -> Result<Instance> {
    with_grip(b, Channel::new("raw.acme.grip"), POINTS - usize::from(faulty), 0.5)
}

fn nan_in_an_attribute(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let channel = Channel::new("raw.acme.grip").exported().allow_non_finite();
    with_grip(b, channel, POINTS, if faulty { f32::NAN } else { 0.5 })
}
