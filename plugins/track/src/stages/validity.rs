//! The rules that make a track valid.

use std::f64::consts::TAU;

use scrutineer_sdk::prelude::*;

use super::thickness::is_thick;
use super::{claim_bits, fail_mask, stage};
use crate::channels::*;
use crate::crossing::{boxes_for, crosses_itself};
use crate::points::{EACH_ENV, read_or};
use crate::polyline::{edge, is_steep, previous, real, to_the_left};
use crate::{Points, TRACK};

pub(crate) const TRACK_RULES: [&str; 8] =
    ["generator", "turning", "finite", "thickness", "w_floor", "border", "grade", "truncation"];
const BORDER: usize = 5;

pub(crate) struct TrackValidity;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn judge(
    limits: [f32; 4],
    bits: &[u32],
    accepted: &bool,
    truncated: &bool,
    count: &i32,
    xy: &[Vec2],
    z: &[f32],
    widths: &[f32],
    fail: &mut u32,
) {
    let [turning_tolerance, thickness_tolerance, w_floor, max_grade] = limits;
    let points = &xy[..real(*count, xy.len())];
    let (mut turn, mut finite, mut wide) = (0.0_f64, true, true);
    for i in 0..points.len() {
        let (arriving, leaving) = (edge(points, previous(i, points.len())), edge(points, i));
        turn += math::atan2(arriving.cross(leaving), arriving.dot(leaving)) as f64;
        finite &= points[i].is_finite() && z[i].is_finite();
        wide &= widths[i] > w_floor;
    }
    let turns_once = !points.is_empty() && (turn.abs() - TAU).abs() <= turning_tolerance as f64;
    let thick = is_thick(points, widths, 1.0 - thickness_tolerance);
    let steep = is_steep(points, z, max_grade);
    *fail = fail_mask(
        bits,
        &[!*accepted, !turns_once, !finite, !thick, !wide, false, steep, *truncated],
    );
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
    let n = real(*count, xy.len());
    for side in [1.0_f32, -1.0] {
        for i in 0..n {
            border[i] = xy[i] + to_the_left(directions[i]) * (side * widths[i]);
        }
        if crosses_itself(&border[..n], boxes) {
            *fail |= bits[BORDER];
        }
    }
}

impl Stage for TrackValidity {
    fn declare(&self) -> Declaration {
        let limit = |name, default, doc| Param::float(name, default).at_least(0).doc(doc);
        stage(TRACK, "validity.default", "Rejects tracks that cross, pinch or do not fit")
            .param(limit(
                "turning_tolerance",
                0.1,
                "How far the total turn may miss 2π, in radians",
            ))
            .param(
                limit("thickness_tolerance", 0.02, "The share of its width that a road may lack")
                    .at_most(1),
            )
            .param(limit("w_floor", 1e-3, "What every half-width must exceed"))
            .param(limit("max_grade", 0.0, "The steepest rise over run; 0 for any"))
            .param(Param::flag("borders", false).doc("Rejects a border that crosses itself"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Points { count, xy } = Points::centerline(b)?;
        let limits = [
            b.param("turning_tolerance")?,
            b.param("thickness_tolerance")?,
            b.param("w_floor")?,
            b.param("max_grade")?,
        ];
        let (bits, accepted) = (claim_bits(b, &TRACK_RULES)?, read_or(b, GENERATOR_VALID, true)?);
        let (widths, fail) = (b.read(HALF_WIDTH)?, b.output(Channel::new(FAIL))?);
        let args =
            (limits, bits, accepted, b.read(TRUNCATED)?, count, xy, b.read(Z)?, widths, fail);
        let (rules, mut borders) = (b.kernel::<judge>()?, None);
        if b.param("borders")? {
            let (border, boxes) = (b.scratch("border", xy.row_len())?, boxes_for(b, xy.row_len())?);
            let args = (bits, count, xy, b.read(TANGENT)?, widths, border, boxes, fail);
            borders = Some((b.kernel::<judge_borders>()?, args));
        }
        Ok(Instance::new(move |ctx| {
            ctx.launch(rules, EACH_ENV, args)?;
            borders.map_or(Ok(()), |(kernel, args)| ctx.launch(kernel, EACH_ENV, args))
        }))
    }
}
