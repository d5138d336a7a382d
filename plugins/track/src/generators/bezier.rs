//! The `bezier` generators.

use scrutineer_sdk::prelude::*;

use super::corners::{Corners, with_corners};
use super::loops::{Spline, sample_cubic};
use super::{gate_generator, loop_generator};
use crate::polyline::{edge, next, previous, unit};

const SALT: u64 = salt("bezier");

/// `bezier`: cubic curves through random corners, clockwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bezier;

/// `gates.bezier`: the corners of [`Bezier`] as anchors.
#[derive(Clone, Copy, Debug, Default)]
pub struct BezierGates;

/// From a corner to its control point. It bisects the directions of the corner's edges.
#[device]
fn handle(corners: &[Vec2], corner: usize, longest: f32, limit: f32) -> Vec2 {
    let (arriving, leaving) =
        (edge(corners, previous(corner, corners.len())), edge(corners, corner));
    let shorter = math::min(arriving.length(), leaving.length());
    unit(unit(arriving) + unit(leaving)) * math::min(longest, limit * shorter)
}

#[kernel]
fn join(
    thread: Thread,
    roundness: &f32,
    limit: &f32,
    count: &i32,
    corners: &[Vec2],
    samples: &mut [Vec2],
) {
    let (corners, from) = (&corners[..*count as usize], thread.index);
    if from < corners.len() {
        let (to, longest) = (next(from, corners.len()), *roundness * edge(corners, from).length());
        let (leaving, arriving) =
            (handle(corners, from, longest, *limit), handle(corners, to, longest, *limit));
        sample_cubic(corners[from], leaving * 3.0, corners[to], arriving * 3.0, samples);
    }
}

impl Generator for Bezier {
    fn declare(&self) -> Declaration {
        let share = |name| Param::float(name, 0.4).range(0, 1).dynamic();
        with_corners(loop_generator("bezier"))
            .summary("Cubic curves through random corners")
            .param(share("roundness").doc("A handle's length, as a share of its chord"))
            .param(share("handle_limit").doc("Its limit, as a share of the corner's shorter edge"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let corners @ Corners { count, xy } = Corners::in_scratch(b)?;
        let spline = Spline::new(b, count, xy)?;
        let (draw, curve, finish) =
            (corners.drawn(b, SALT)?, b.kernel::<join>()?, spline.untangled(b)?);
        let args = (b.dynamic("roundness")?, b.dynamic("handle_limit")?, count, xy, spline.samples);
        Ok(Instance::new(move |ctx| {
            draw(ctx)?;
            ctx.launch(curve, Threads::per_env(xy.row_len()), args)?;
            finish(ctx)
        }))
    }
}

impl Generator for BezierGates {
    fn declare(&self) -> Declaration {
        with_corners(gate_generator("gates.bezier")).summary("Gates at the corners of `bezier`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        Ok(Instance::new(Corners::as_anchors(b)?.drawn(b, SALT)?))
    }
}
