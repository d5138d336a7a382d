//! The rules that make a gate course valid.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::crossing::segments_cross;
use crate::points::EACH_ENV;
use crate::polyline::{is_steep, real};
use crate::stages::{claim_bits, fail_mask, stage};
use crate::{GATES, Points};

pub(crate) const GATE_RULES: [&str; 6] =
    ["count", "finite", "tangent", "spacing", "crossing", "grade"];
const LEAST_SQUARED_TANGENT: f32 = 1e-12;
/// On the squared distance, as a share of the least. Spreading stops exactly at that distance.
const SPACING_SLACK: f32 = 4e-4;

pub(crate) struct GateValidity;

#[device]
fn plan(point: Vec3) -> Vec2 {
    vec2(point.x, point.y)
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn judge(
    min_gates: i32,
    max_grade: f32,
    bits: &[u32],
    radius: &f32,
    count: &i32,
    xy: &[Vec2],
    z: &[f32],
    tangents: &[Vec3],
    left: &[Vec3],
    right: &[Vec3],
    fail: &mut u32,
) {
    let (n, least) = (real(*count, xy.len()), 4.0 * *radius * *radius * (1.0 - SPACING_SLACK));
    let (mut finite, mut aimless, mut crowded, mut crossed) = (true, false, false, false);
    for i in 0..n {
        finite &= tangents[i].is_finite() && left[i].is_finite() && right[i].is_finite();
        aimless |= tangents[i].dot(tangents[i]) <= LEAST_SQUARED_TANGENT;
        for j in 0..i {
            crowded |= (xy[i] - xy[j]).dot(xy[i] - xy[j]) < least;
            crossed |= segments_cross(plan(left[i]), plan(right[i]), plan(left[j]), plan(right[j]));
        }
    }
    let miscounted = *count < min_gates || *count as usize != n;
    *fail = fail_mask(
        bits,
        &[miscounted, !finite, aimless, crowded, crossed, is_steep(&xy[..n], z, max_grade)],
    );
}

impl Stage for GateValidity {
    fn declare(&self) -> Declaration {
        stage(
            GATES,
            "validity.gates",
            "Rejects courses whose gates are too few, too close or crossed",
        )
        .param(Param::int("min_gates", 4).range(1, 4096).doc("The fewest gates"))
        .param(
            Param::float("max_grade", 0.0).at_least(0).doc("The steepest rise over run; 0 for any"),
        )
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (Points { count, xy }, rules) = (Points::gates(b)?, b.kernel::<judge>()?);
        let (bits, radius, z) =
            (claim_bits(b, &GATE_RULES)?, b.read(GATE_RADIUS)?, b.read(GATE_Z)?);
        let (tangents, left, right) =
            (b.read(GATE_TANGENT)?, b.read(GATE_LEFT)?, b.read(GATE_RIGHT)?);
        let fail = b.output(Channel::new(FAIL))?;
        let args = (
            b.param("min_gates")?,
            b.param("max_grade")?,
            bits,
            radius,
            count,
            xy,
            z,
            tangents,
            left,
            right,
            fail,
        );
        Ok(Instance::new(move |ctx| ctx.launch(rules, EACH_ENV, args)))
    }
}
