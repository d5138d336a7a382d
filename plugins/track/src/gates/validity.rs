//! The rules that make a gate course valid.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::crossing::segments_cross;
use crate::names::GATES;
use crate::points::{EACH_ENV, Points};
use crate::polyline::{flat, is_steep, real_count};
use crate::stages::{claim_bits, fail_mask, stage};

/// The names of the rules that a gate course can break, in the order of their bits.
pub(crate) const GATE_RULES: [&str; 6] =
    ["count", "finite", "tangent", "spacing", "crossing", "grade"];
const MIN_SQUARED_TANGENT: f32 = 1e-12;
/// The share of the least squared distance between gates that may be missing. Spreading stops
/// exactly at that distance, so rounding may leave gates just short of it.
const SPACING_SLACK: f32 = 4e-4;

pub(crate) struct GateValidity;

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
    let n = real_count(*count, xy.len());
    let min_squared_gap = 4.0 * *radius * *radius * (1.0 - SPACING_SLACK);
    let mut finite = true;
    let mut lacks_tangent = false;
    let mut crowded = false;
    let mut crossed = false;
    for i in 0..n {
        finite &= tangents[i].is_finite() && left[i].is_finite() && right[i].is_finite();
        lacks_tangent |= tangents[i].dot(tangents[i]) <= MIN_SQUARED_TANGENT;
        for j in 0..i {
            let gap = xy[i] - xy[j];
            crowded |= gap.dot(gap) < min_squared_gap;
            crossed |= segments_cross(flat(left[i]), flat(right[i]), flat(left[j]), flat(right[j]));
        }
    }
    let miscounted = *count < min_gates || *count as usize != n;
    let steep = is_steep(&xy[..n], z, max_grade);
    *fail = fail_mask(bits, &[miscounted, !finite, lacks_tangent, crowded, crossed, steep]);
}

impl Stage for GateValidity {
    fn declare(&self) -> Declaration {
        let summary = "Rejects courses whose gates are too few, too close or crossed";
        let max_grade = Param::float("max_grade", 0.0).at_least(0);
        stage(GATES, "validity.gates", summary)
            .param(Param::int("min_gates", 4).range(1, 4096).doc("The fewest gates"))
            .param(max_grade.doc("The steepest rise over run; 0 for any"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let gates = Points::gates(b)?;
        let kernel = b.kernel::<judge>()?;
        let args = (
            b.param("min_gates")?,
            b.param("max_grade")?,
            claim_bits(b, &GATE_RULES)?,
            b.read(GATE_RADIUS)?,
            gates.count,
            gates.xy,
            b.read(GATE_Z)?,
            b.read(GATE_TANGENT)?,
            b.read(GATE_LEFT)?,
            b.read(GATE_RIGHT)?,
            b.output(Channel::new(FAIL))?,
        );
        Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, args)))
    }
}
