//! The rules that make a track valid.

use std::f64::consts::TAU;

use scrutineer_sdk::prelude::*;

use super::thickness::is_thick;
use super::{claim_bits, fail_mask, stage};
use crate::channels::*;
use crate::crossing::{boxes_for, crosses_itself};
use crate::names::TRACK;
use crate::points::{EACH_ENV, Points, read_or};
use crate::polyline::{edge, is_steep, previous, real_count, to_the_left};

/// The names of the rules that a track can break, in the order of their bits.
pub(crate) const TRACK_RULES: [&str; 8] =
    ["generator", "turning", "finite", "thickness", "w_floor", "border", "grade", "truncation"];
/// The index of `border` in [`TRACK_RULES`].
const BORDER_RULE: usize = 5;

pub(crate) struct TrackValidity;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn judge(
    turning_tolerance: f32,
    thickness_tolerance: f32,
    w_floor: f32,
    max_grade: f32,
    bits: &[u32],
    accepted: &bool,
    truncated: &bool,
    count: &i32,
    xy: &[Vec2],
    z: &[f32],
    widths: &[f32],
    fail: &mut u32,
) {
    let points = &xy[..real_count(*count, xy.len())];
    let mut turn = 0.0_f64;
    let mut finite = true;
    let mut wide = true;
    for i in 0..points.len() {
        let arriving = edge(points, previous(i, points.len()));
        let leaving = edge(points, i);
        turn += math::atan2(arriving.cross(leaving), arriving.dot(leaving)) as f64;
        finite &= points[i].is_finite() && z[i].is_finite();
        wide &= widths[i] > w_floor;
    }
    let turns_once = !points.is_empty() && (turn.abs() - TAU).abs() <= turning_tolerance as f64;
    let thick = is_thick(points, widths, 1.0 - thickness_tolerance);
    let steep = is_steep(points, z, max_grade);
    // The borders have a kernel of their own, which adds their bit afterwards.
    let crossed = false;
    let broken = [!*accepted, !turns_once, !finite, !thick, !wide, crossed, steep, *truncated];
    *fail = fail_mask(bits, &broken);
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn judge_borders(
    bits: &[u32],
    count: &i32,
    xy: &[Vec2],
    directions: &[Vec2],
    widths: &[f32],
    border: &mut [Vec2],
    boxes: &mut [[f32; 4]],
    fail: &mut u32,
) {
    let n = real_count(*count, xy.len());
    for side in [1.0_f32, -1.0] {
        for i in 0..n {
            border[i] = xy[i] + to_the_left(directions[i]) * (side * widths[i]);
        }
        if crosses_itself(&border[..n], boxes) {
            *fail |= bits[BORDER_RULE];
        }
    }
}

impl Stage for TrackValidity {
    fn declare(&self) -> Declaration {
        let turning_tolerance = Param::float("turning_tolerance", 0.1).at_least(0);
        let thickness_tolerance = Param::float("thickness_tolerance", 0.02).at_least(0).at_most(1);
        let w_floor = Param::float("w_floor", 1e-3).at_least(0);
        let max_grade = Param::float("max_grade", 0.0).at_least(0);
        stage(TRACK, "validity.default", "Rejects tracks that cross, pinch or do not fit")
            .param(turning_tolerance.doc("How far the total turn may miss 2π, in radians"))
            .param(thickness_tolerance.doc("The share of its width that a road may lack"))
            .param(w_floor.doc("What every half-width must exceed"))
            .param(max_grade.doc("The steepest rise over run; 0 for any"))
            .param(Param::flag("borders", false).doc("Rejects a border that crosses itself"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Points { count, xy } = Points::centerline(b)?;
        let bits = claim_bits(b, &TRACK_RULES)?;
        let accepted = read_or(b, GENERATOR_VALID, true)?;
        let widths = b.read(HALF_WIDTH)?;
        let fail = b.output(Channel::new(FAIL))?;
        let args = (
            b.param("turning_tolerance")?,
            b.param("thickness_tolerance")?,
            b.param("w_floor")?,
            b.param("max_grade")?,
            bits,
            accepted,
            b.read(TRUNCATED)?,
            count,
            xy,
            b.read(Z)?,
            widths,
            fail,
        );
        let kernel = b.kernel::<judge>()?;
        if !b.param::<bool>("borders")? {
            return Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, args)));
        }

        let border = b.scratch("border", xy.row_len())?;
        let boxes = boxes_for(b, xy.row_len())?;
        let directions = b.read(TANGENT)?;
        let border_args = (bits, count, xy, directions, widths, border, boxes, fail);
        let border_kernel = b.kernel::<judge_borders>()?;
        Ok(Instance::new(move |ctx| {
            ctx.launch(kernel, EACH_ENV, args)?;
            ctx.launch(border_kernel, EACH_ENV, border_args)
        }))
    }
}
