//! The `polar` generators.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;

use super::loops::{Spline, catmull_rom, normalise};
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

/// An instance that places `knots`, runs `between`, and then normalises `points`.
fn instance(
    b: &Builder,
    knots: Buffer<Vec2>,
    points: Buffer<Vec2>,
    between: impl Fn(&Context) -> Result<()> + Send + 'static,
) -> Result<Instance> {
    let (place, fit) = (b.kernel::<place_knots>()?, b.kernel::<normalise>()?);
    let placing = (b.seeds()?, b.dynamic("angle_jitter")?, b.dynamic("radius_jitter")?, knots);
    let fitting = (b.param("scale")?, b.dynamic("size")?, points);
    Ok(Instance::new(move |ctx| {
        ctx.launch(place, Threads::per_env(knots.row_len()), placing)?;
        between(ctx)?;
        ctx.launch(fit, EACH_ENV, fitting)
    }))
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
        let (smooth, finish) = (b.kernel::<catmull_rom>()?, spline.spaced(b)?);
        instance(b, knots, spline.points, move |ctx| {
            ctx.launch(smooth, Threads::per_env(knots.row_len()), (count, knots, spline.samples))?;
            finish(ctx)
        })
    }
}

impl Generator for PolarGates {
    fn declare(&self) -> Declaration {
        with_knots(gate_generator("gates.polar")).summary("Gates at the knots of `polar`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (knots, count) = (b.param::<usize>("knots")?, b.output(Channel::new(ANCHOR_COUNT))?);
        let anchors =
            b.output(Channel::new(ANCHOR_XY).shape([knots]).counted_by(count, knots..))?;
        instance(b, anchors, anchors, move |ctx| ctx.fill(count, knots as i32))
    }
}
