//! Mistakes of track generators.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;
use scrutineer_track::TRACK;
use scrutineer_track::channels::RAW_XY;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, spans_half_a_turn).declaring(track_generator),
    defect!(Generator, repeats_its_first_point).declaring(track_generator),
    defect!(Generator, loop_too_long_to_fit).declaring(track_generator),
    defect!(Generator, attribute_one_point_short).declaring(track_generator),
    defect!(Generator, nan_in_an_attribute).declaring(track_generator),
];

const POINTS: usize = 48;
const RADIUS: f32 = 0.6;
const GRIP: &str = "raw.acme.grip";

fn track_generator(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(TRACK, "generator")
}

/// Places a point on an arc of `span` radians, whose radius the seed stretches a little.
#[kernel]
fn arc(thread: Thread, span: f32, radius: f32, seed: &u64, point: &mut Vec2) {
    let angle = span * thread.index as f32 / thread.count as f32;
    let stretch = Rng::new(*seed).range(1.0, 1.2);
    *point = vec2(math::cos(angle), math::sin(angle)) * (radius * stretch);
}

fn build_arcs(b: &Builder, span: f32, radius: f32) -> Result<Instance> {
    let points = b.output(Channel::new(RAW_XY).shape([POINTS]))?;
    let arc = b.kernel::<arc>()?;
    let seeds = b.seeds()?;
    Ok(one_launch(arc, Threads::per_env(POINTS), (span, radius, seeds, points)))
}

fn spans_half_a_turn(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let span = if faulty { TAU / 2.0 } else { TAU };
    build_arcs(b, span, RADIUS)
}

fn repeats_its_first_point(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let steps = if faulty { POINTS - 1 } else { POINTS };
    let points = b.output(Channel::new(RAW_XY).shape([POINTS]))?;
    let circle = b.per_env("circle", move |seed: &u64, points: &mut [Vec2]| {
        for (index, point) in points.iter_mut().enumerate() {
            let thread = Thread { index: index % steps, count: steps, env: 0 };
            arc(thread, TAU, RADIUS, seed, point);
        }
    })?;
    let seeds = b.seeds()?;
    Ok(one_launch(circle, EACH_ENV, (seeds, points)))
}

fn loop_too_long_to_fit(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let radius = if faulty { 60.0 } else { RADIUS };
    build_arcs(b, TAU, radius)
}

/// Builds circles whose first `written` points have a grip. The last of those has `last_grip`.
fn circles_with_grip(
    b: &Builder,
    channel: Channel<f32>,
    written: usize,
    last_grip: f32,
) -> Result<Instance> {
    let mut circles = build_arcs(b, TAU, RADIUS)?;
    let grips = b.output(channel.shape([POINTS]).carried(Carry::Linear))?;
    let set_grips = b.per_env("grip", move |grips: &mut [f32]| {
        grips[..written].fill(0.9);
        grips[written - 1] = last_grip;
    })?;
    Ok(Instance::new(move |ctx| {
        circles.generate(ctx)?;
        ctx.launch(set_grips, EACH_ENV, (grips,))
    }))
}

fn attribute_one_point_short(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let written = if faulty { POINTS - 1 } else { POINTS };
    circles_with_grip(b, Channel::new(GRIP), written, 0.5)
}

fn nan_in_an_attribute(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let channel = Channel::new(GRIP).exported().allow_non_finite();
    let last_grip = if faulty { f32::NAN } else { 0.5 };
    circles_with_grip(b, channel, POINTS, last_grip)
}
