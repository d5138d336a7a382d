//! The `hull` generators.

use scrutineer_sdk::prelude::*;

use super::corners::{Corners, with_corners};
use super::loops::Spline;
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
    let centre = mean(corners);
    let mut rng = Rng::new(*seed ^ SALT).fork(0);
    for i in 0..corners.len() {
        let middle = corners[i] + edge(corners, i) * 0.5;
        let shift = *displacement * rng.range(-1.0, 1.0);
        knots[2 * i] = corners[i];
        knots[2 * i + 1] = middle + (middle - centre) * shift;
    }
    *knot_count = 2 * *count;
}

impl Generator for Hull {
    fn declare(&self) -> Declaration {
        let displacement = Param::float("displacement", 0.15)
            .range(0, 1)
            .dynamic()
            .doc("A midpoint's shift, as a share of its distance from the centre");
        with_corners(loop_generator("hull"))
            .summary("A spline through random corners and displaced midpoints")
            .param(displacement)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let corners = Corners::in_scratch(b)?;
        let knot_count = b.scratch("knot count", 1)?;
        let knots = b.scratch("knots", 2 * corners.xy.row_len())?;
        let spline = Spline::new(b, knot_count, knots)?;
        let draw_corners = corners.draw_step(b, SALT)?;
        let midpoints_kernel = b.kernel::<add_midpoints>()?;
        let sample_spline = spline.catmull_rom_step(b)?;
        let untangle_spline = spline.untangle_step(b)?;
        let write_loop = spline.output_step(b)?;
        let seeds = b.seeds()?;
        let displacement = b.dynamic("displacement")?;
        let args = (seeds, displacement, corners.count, corners.xy, knot_count, knots);
        Ok(Instance::new(move |ctx| {
            draw_corners(ctx)?;
            ctx.launch(midpoints_kernel, EACH_ENV, args)?;
            sample_spline(ctx)?;
            untangle_spline(ctx)?;
            write_loop(ctx)
        }))
    }
}

impl Generator for HullGates {
    fn declare(&self) -> Declaration {
        with_corners(gate_generator("gates.hull")).summary("Gates at the corners of `hull`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let corners = Corners::as_anchors(b)?;
        Ok(Instance::new(corners.draw_step(b, SALT)?))
    }
}
