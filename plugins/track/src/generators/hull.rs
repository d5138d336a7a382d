//! The `hull` generators.

use scrutineer_sdk::prelude::*;

use super::corners::{Corners, with_corners};
use super::loops::{Spline, catmull_rom};
use super::{gate_generator, loop_generator};
use crate::points::EACH_ENV;
use crate::polyline::{edge, mean};

const SALT: u64 = salt("hull");

/// `hull`: a clockwise spline through random corners and the displaced midpoints of their edges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hull;

/// `gates.hull`: the corners of [`Hull`] as anchors.
#[derive(Clone, Copy, Debug, Default)]
pub struct HullGates;

#[kernel]
fn add_midpoints(
    seed: &u64,
    displacement: &f32,
    count: &i32,
    corners: &[Vec2],
    knot_count: &mut i32,
    knots: &mut [Vec2],
) {
    let corners = &corners[..*count as usize];
    let (centre, mut rng) = (mean(corners), Rng::new(*seed ^ SALT).fork(0));
    for i in 0..corners.len() {
        let middle = corners[i] + edge(corners, i) * 0.5;
        knots[2 * i] = corners[i];
        knots[2 * i + 1] = middle + (middle - centre) * (*displacement * rng.range(-1.0, 1.0));
    }
    *knot_count = 2 * *count;
}

impl Generator for Hull {
    fn declare(&self) -> Declaration {
        let displacement = Param::float("displacement", 0.15).range(0, 1).dynamic();
        with_corners(loop_generator("hull"))
            .summary("A spline through random corners and displaced midpoints")
            .param(
                displacement.doc("A midpoint's shift, as a share of its distance from the centre"),
            )
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let corners = Corners::in_scratch(b)?;
        let (count, knots) =
            (b.scratch("knot count", 1)?, b.scratch("knots", 2 * corners.xy.row_len())?);
        let spline = Spline::new(b, count, knots)?;
        let (draw, finish) = (corners.drawn(b, SALT)?, spline.untangled(b)?);
        let (displace, smooth) = (b.kernel::<add_midpoints>()?, b.kernel::<catmull_rom>()?);
        let args =
            (b.seeds()?, b.dynamic("displacement")?, corners.count, corners.xy, count, knots);
        Ok(Instance::new(move |ctx| {
            draw(ctx)?;
            ctx.launch(displace, EACH_ENV, args)?;
            ctx.launch(smooth, Threads::per_env(knots.row_len()), (count, knots, spline.samples))?;
            finish(ctx)
        }))
    }
}

impl Generator for HullGates {
    fn declare(&self) -> Declaration {
        with_corners(gate_generator("gates.hull")).summary("Gates at the corners of `hull`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        Ok(Instance::new(Corners::as_anchors(b)?.drawn(b, SALT)?))
    }
}
