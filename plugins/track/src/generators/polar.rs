//! The `polar` generators.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;

use super::loops::{Spline, normalise};
use super::{gate_generator, loop_generator};
use crate::channels::{ANCHOR_COUNT, ANCHOR_XY};
use crate::points::EACH_ENV;

/// `polar`: an anticlockwise spline through knots that are jittered around a circle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Polar;

/// `gates.polar`: the knots of [`Polar`] as anchors.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolarGates;

#[kernel]
fn place_knots(
    thread: Thread,
    seed: &u64,
    angle_jitter: &f32,
    radius_jitter: &f32,
    knot: &mut Vec2,
) {
    let mut rng = Rng::new(*seed).fork(thread.index);
    let slot = thread.index as f32 + *angle_jitter * rng.range(-1.0, 1.0);
    let angle = slot * TAU / thread.count as f32;
    let radius = 1.0 + *radius_jitter * rng.range(-1.0, 1.0);
    *knot = vec2(math::cos(angle), math::sin(angle)) * radius;
}

fn with_knots(declaration: Declaration) -> Declaration {
    let angle_jitter = Param::float("angle_jitter", 0.3).range(0.0, 0.45).dynamic();
    let radius_jitter = Param::float("radius_jitter", 0.6).range(0.0, 0.85).dynamic();
    declaration
        .param(Param::int("knots", 12).range(3, 256).doc("Knots around the circle"))
        .param(angle_jitter.doc("A knot's shift, as a share of the angle between two"))
        .param(radius_jitter.doc("A knot's shift, as a share of the radius"))
}

/// Builds the step that places the knots around a circle.
fn place_step(b: &Builder, knots: Buffer<Vec2>) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
    let kernel = b.kernel::<place_knots>()?;
    let args = (b.seeds()?, b.dynamic("angle_jitter")?, b.dynamic("radius_jitter")?, knots);
    Ok(move |ctx: &Context| ctx.launch(kernel, Threads::per_env(knots.row_len()), args))
}

/// Builds the step that centres `points` and scales them to the env's size.
fn normalise_step(
    b: &Builder,
    points: Buffer<Vec2>,
) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
    let kernel = b.kernel::<normalise>()?;
    let args = (b.param("scale")?, b.dynamic("size")?, points);
    Ok(move |ctx: &Context| ctx.launch(kernel, EACH_ENV, args))
}

impl Generator for Polar {
    fn declare(&self) -> Declaration {
        with_knots(loop_generator("polar"))
            .summary("A spline through knots that are jittered around a circle")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let knots = b.scratch("knots", b.param("knots")?)?;
        let count = b.table("count", &[knots.row_len() as i32])?;
        let spline = Spline::new(b, count, knots)?;
        let place = place_step(b, knots)?;
        let sample_spline = spline.catmull_rom_step(b)?;
        let write_loop = spline.output_step(b)?;
        let normalise_loop = normalise_step(b, spline.points)?;
        Ok(Instance::new(move |ctx| {
            place(ctx)?;
            sample_spline(ctx)?;
            write_loop(ctx)?;
            normalise_loop(ctx)
        }))
    }
}

impl Generator for PolarGates {
    fn declare(&self) -> Declaration {
        with_knots(gate_generator("gates.polar")).summary("Gates at the knots of `polar`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let knots = b.param::<usize>("knots")?;
        let count = b.output(Channel::new(ANCHOR_COUNT))?;
        let channel = Channel::new(ANCHOR_XY).shape([knots]).counted_by(count, knots..);
        let anchors = b.output(channel)?;
        let place = place_step(b, anchors)?;
        let normalise_anchors = normalise_step(b, anchors)?;
        Ok(Instance::new(move |ctx| {
            place(ctx)?;
            ctx.fill(count, knots as i32)?;
            normalise_anchors(ctx)
        }))
    }
}
