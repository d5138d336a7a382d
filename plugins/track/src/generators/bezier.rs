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

/// The offset from a corner to its control point, which bisects the directions of its two edges.
#[device]
fn handle(corners: &[Vec2], corner: usize, longest: f32, limit: f32) -> Vec2 {
    let arriving = edge(corners, previous(corner, corners.len()));
    let leaving = edge(corners, corner);
    let shorter = math::min(arriving.length(), leaving.length());
    let direction = unit(unit(arriving) + unit(leaving));
    direction * math::min(longest, limit * shorter)
}

/// Each thread samples the curve from its corner to the next.
#[kernel]
fn join(
    thread: Thread,
    roundness: &f32,
    limit: &f32,
    count: &i32,
    corners: &[Vec2],
    samples: &mut [Vec2],
) {
    let corners = &corners[..*count as usize];
    let from = thread.index;
    if from < corners.len() {
        let to = next(from, corners.len());
        let longest = *roundness * edge(corners, from).length();
        let leaving = handle(corners, from, longest, *limit);
        let arriving = handle(corners, to, longest, *limit);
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
        let corners = Corners::in_scratch(b)?;
        let spline = Spline::new(b, corners.count, corners.xy)?;
        let draw_corners = corners.draw_step(b, SALT)?;
        let join_kernel = b.kernel::<join>()?;
        let untangle_spline = spline.untangle_step(b)?;
        let write_loop = spline.output_step(b)?;
        let roundness = b.dynamic("roundness")?;
        let handle_limit = b.dynamic("handle_limit")?;
        let args = (roundness, handle_limit, corners.count, corners.xy, spline.samples);
        Ok(Instance::new(move |ctx| {
            draw_corners(ctx)?;
            ctx.launch(join_kernel, Threads::per_env(corners.xy.row_len()), args)?;
            untangle_spline(ctx)?;
            write_loop(ctx)
        }))
    }
}

impl Generator for BezierGates {
    fn declare(&self) -> Declaration {
        with_corners(gate_generator("gates.bezier")).summary("Gates at the corners of `bezier`")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let corners = Corners::as_anchors(b)?;
        Ok(Instance::new(corners.draw_step(b, SALT)?))
    }
}
