//! Tests boxes against the two borders of a road.

use scrutineer_sdk::prelude::*;

use super::boxes::{Boxes, Rectangle};
use super::{component, flat, measured, nearest_fraction, validity};
use crate::TRACK;
use crate::channels::VALID;
use crate::polyline::{next, real, unit};

/// `collision.band`: whether each box has left the road, and how far it is from a border.
#[derive(Clone, Copy, Debug, Default)]
pub struct BandCollision;

#[device]
#[inline]
fn nearest_on(from: Vec2, to: Vec2, point: Vec2) -> Vec2 {
    let edge = to - from;
    from + edge * nearest_fraction((point - from).dot(edge), edge.dot(edge))
}

/// Where a point stands against the borders that have been scanned.
#[device]
#[derive(Clone, Copy)]
struct Scan {
    point: Vec2,
    squared_distance: f32,
    nearest: Vec2,
    boundary: i32,
    /// The road is inside exactly one border, so this flips with each edge that a ray from the
    /// point meets.
    is_on_road: bool,
}

#[device]
impl Scan {
    fn of(point: Vec2, inner: &[Vec3], outer: &[Vec3]) -> Scan {
        let mut scan = Scan {
            point,
            squared_distance: f32::INFINITY,
            nearest: Vec2::NAN,
            boundary: -1,
            is_on_road: false,
        };
        scan.add(inner, 0);
        scan.add(outer, 1);
        scan
    }

    fn add(&mut self, border: &[Vec3], boundary: i32) {
        let mut from = flat(border[border.len() - 1]) - self.point;
        for &end in border {
            let to = flat(end) - self.point;
            let offset = nearest_on(from, to, Vec2::ZERO);
            if offset.dot(offset) < self.squared_distance {
                self.squared_distance = offset.dot(offset);
                self.nearest = self.point + offset;
                self.boundary = boundary;
            }
            self.is_on_road ^=
                ((from.y > 0.0) != (to.y > 0.0)) && (from.cross(to) > 0.0) == (to.y > 0.0);
            from = to;
        }
    }
}

/// The distance from a box to a segment in its own frame; 0 if they meet.
#[device]
fn gap_to_segment(body: Rectangle, from: Vec2, to: Vec2) -> f32 {
    let (edge, half, low, high) = (to - from, body.half, from.min(to), from.max(to));
    let overlaps = low.x <= half.x && high.x >= -half.x && low.y <= half.y && high.y >= -half.y;
    if overlaps && edge.cross(from).abs() <= edge.y.abs() * half.x + edge.x.abs() * half.y {
        return 0.0;
    }
    let mut gap =
        math::min((from - body.nearest_to(from)).length(), (to - body.nearest_to(to)).length());
    for corner in body.corners() {
        gap = math::min(gap, (nearest_on(from, to, corner) - corner).length());
    }
    gap
}

/// The same for a border, or `bound` if that is less.
#[device]
fn gap_to_border(body: Rectangle, border: &[Vec3], bound: f32) -> f32 {
    let (mut gap, radius) = (bound, body.half.length());
    for i in 0..border.len() {
        let (from, to) = (flat(border[i]), flat(border[next(i, border.len())]));
        let offset = nearest_on(from, to, body.centre) - body.centre;
        if offset.dot(offset) <= (gap + radius) * (gap + radius) {
            gap = math::min(gap, gap_to_segment(body, body.to_local(from), body.to_local(to)));
        }
    }
    gap
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn test_band(
    thread: Thread,
    valid: &bool,
    count: &i32,
    inner: &[Vec3],
    outer: &[Vec3],
    positions: &[Vec3],
    orientations: &[[f32; 4]],
    half_extents: &[Vec2],
    oob: &mut bool,
    distance: &mut f32,
    nearest: &mut Vec2,
    normal: &mut Vec2,
    boundary: &mut i32,
) {
    let (slot, n) = (thread.index, real(*count, inner.len().min(outer.len())));
    let body = Rectangle::new(positions[slot], orientations[slot], half_extents[slot]);
    if !(*valid && n > 0 && body.is_active()) {
        *oob = !body.is_switched_off();
        *distance = f32::NAN;
        *nearest = Vec2::NAN;
        *normal = Vec2::NAN;
        *boundary = -1;
        return;
    }
    let (inner, outer) = (&inner[..n], &outer[..n]);
    let centre = Scan::of(body.centre, inner, outer);
    *distance = 0.0;
    if centre.is_on_road {
        *distance =
            gap_to_border(body, outer, gap_to_border(body, inner, centre.squared_distance.sqrt()));
    }
    *oob = *distance == 0.0;
    if *oob {
        for corner in body.corners() {
            let scan = Scan::of(body.to_world(corner), inner, outer);
            if !scan.is_on_road {
                *distance = math::min(*distance, -scan.squared_distance.sqrt());
            }
        }
    }
    *nearest = centre.nearest;
    *normal = unit(body.centre - centre.nearest) * if centre.is_on_road { 1.0 } else { -1.0 };
    *boundary = centre.boundary;
}

impl Component for BandCollision {
    fn declare(&self) -> Declaration {
        component("collision.band", "Boxes against the borders of the road, in plan view")
            .made_for(TRACK)
            .requires(&["count", "inner", "outer"])
            .optional(&[VALID])
            .param(Boxes::param())
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (boxes, test) = (Boxes::on_a_course(b)?, b.kernel::<test_band>()?);
        let args = (
            validity(b)?,
            b.read("count")?,
            b.read("inner")?,
            b.read("outer")?,
            boxes.position,
            boxes.orientation,
            boxes.half_extents,
            boxes.output(b, Channel::new("oob"))?,
            boxes.output(b, measured("distance"))?,
            boxes.output(b, measured("nearest"))?,
            boxes.output(b, measured("normal"))?,
            boxes.output(b, Channel::new("boundary").within(-1, 1))?,
        );
        Ok(Instance::new(move |ctx| ctx.launch(test, boxes.threads(), args)))
    }
}
