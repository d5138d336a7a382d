//! The `polar` generator.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;

use crate::channels::RAW_XY;
use crate::loops::{SAMPLES_PER_SEGMENT, catmull_rom, normalise, resample};

/// An anticlockwise spline through knots that are jittered around a circle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Polar;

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

impl Generator for Polar {
    fn declare(&self) -> Declaration {
        let angle_jitter = Param::float("angle_jitter", 0.3).range(0.0, 0.45);
        let radius_jitter = Param::float("radius_jitter", 0.6).range(0.0, 0.85);
        Declaration::new("polar")
            .summary("A spline through knots that are jittered around a circle")
            .param(Param::int("points", 256).range(3, 65_536).doc("Points in the loop"))
            .param(Param::int("knots", 12).range(3, 256).doc("Knots of the spline"))
            .param(Param::float("scale", 1.0).range(1e-3, 1e6).doc("Scales every loop"))
            .param(
                Param::float("size", 1.0).range(0.1, 10.0).dynamic().doc("Scales one env's loop"),
            )
            .param(
                angle_jitter.dynamic().doc("A knot's shift, as a share of the angle between two"),
            )
            .param(radius_jitter.dynamic().doc("A knot's shift, as a share of the radius"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (count, scale) = (b.param::<usize>("knots")?, b.param::<f32>("scale")?);
        let (seeds, size) = (b.seeds()?, b.dynamic("size")?);
        let (angle_jitter, radius_jitter) =
            (b.dynamic("angle_jitter")?, b.dynamic("radius_jitter")?);
        let knots = b.scratch("knots", count)?;
        let spline = b.scratch("spline", count * SAMPLES_PER_SEGMENT)?;
        let points = b.output(Channel::new(RAW_XY).shape([b.param("points")?]))?;
        let (place, smooth) = (b.kernel::<place_knots>()?, b.kernel::<catmull_rom>()?);
        let (space, fit) = (b.kernel::<resample>()?, b.kernel::<normalise>()?);
        Ok(Instance::new(move |ctx| {
            let (per_knot, per_env) = (Threads::per_env(count), Threads::per_env(1));
            ctx.launch(place, per_knot, (seeds, angle_jitter, radius_jitter, knots))?;
            ctx.launch(smooth, per_knot, (knots, spline))?;
            ctx.launch(space, per_env, (spline, points))?;
            ctx.launch(fit, per_env, (scale, size, points))
        }))
    }
}
