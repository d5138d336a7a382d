//! Tests boxes against the two borders of a road.

use scrutineer_sdk::prelude::*;

use super::boxes::{Boxes, Rectangle};
use super::{component, nan_if_absent, nearest_fraction, read_validity};
use crate::channels::VALID;
use crate::names::TRACK;
use crate::polyline::{flat, next, real_count, unit};

/// The value of the `boundary` field when the inner border is the nearest.
const INNER_BORDER: i32 = 0;
/// The value of the `boundary` field when the outer border is the nearest.
const OUTER_BORDER: i32 = 1;
/// The value of the `boundary` field when there is nothing to measure.
const NO_BORDER: i32 = -1;

/// `collision.band`: whether each box has left the road, and how far it is from a border.
#[derive(Clone, Copy, Debug, Default)]
pub struct BandCollision;

/// The point of the segment from `from` to `to` that is nearest to `point`.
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
            boundary: NO_BORDER,
            is_on_road: false,
        };
        scan.add(inner, INNER_BORDER);
        scan.add(outer, OUTER_BORDER);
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
            // The ray leaves the point along the x axis.
            let crosses_axis = (from.y > 0.0) != (to.y > 0.0);
            self.is_on_road ^= crosses_axis && (from.cross(to) > 0.0) == (to.y > 0.0);
            from = to;
        }
    }
}

/// Whether a box meets a segment that is given in the box's own frame.
#[device]
#[inline]
fn meets_segment(body: Rectangle, from: Vec2, to: Vec2) -> bool {
    let edge = to - from;
    let half = body.half;
    let low = from.min(to);
    let high = from.max(to);
    let bounds_meet = low.x <= half.x && high.x >= -half.x && low.y <= half.y && high.y >= -half.y;
    bounds_meet && edge.cross(from).abs() <= edge.y.abs() * half.x + edge.x.abs() * half.y
}

/// The distance from a box to a segment that is given in the box's own frame; 0 if they meet.
#[device]
fn gap_to_segment(body: Rectangle, from: Vec2, to: Vec2) -> f32 {
    if meets_segment(body, from, to) {
        return 0.0;
    }
    let gap_to_start = (from - body.nearest_to(from)).length();
    let gap_to_end = (to - body.nearest_to(to)).length();
    let mut gap = math::min(gap_to_start, gap_to_end);
    for corner in body.corners() {
        gap = math::min(gap, (nearest_on(from, to, corner) - corner).length());
    }
    gap
}

/// The distance from a box to a border, or `bound` if that is less.
#[device]
fn gap_to_border(body: Rectangle, border: &[Vec3], bound: f32) -> f32 {
    let radius = body.half.length();
    let mut gap = bound;
    for i in 0..border.len() {
        let from = flat(border[i]);
        let to = flat(border[next(i, border.len())]);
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
    let slot = thread.index;
    let n = real_count(*count, inner.len().min(outer.len()));
    let body = Rectangle::new(positions[slot], orientations[slot], half_extents[slot]);
    if !(*valid && n > 0 && body.is_active()) {
        *oob = !body.is_switched_off();
        *distance = f32::NAN;
        *nearest = Vec2::NAN;
        *normal = Vec2::NAN;
        *boundary = NO_BORDER;
        return;
    }
    let inner = &inner[..n];
    let outer = &outer[..n];
    let centre = Scan::of(body.centre, inner, outer);
    *distance = 0.0;
    if centre.is_on_road {
        let gap_to_inner = gap_to_border(body, inner, centre.squared_distance.sqrt());
        *distance = gap_to_border(body, outer, gap_to_inner);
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
    let towards_road: f32 = if centre.is_on_road { 1.0 } else { -1.0 };
    *normal = unit(body.centre - centre.nearest) * towards_road;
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
        let boxes = Boxes::on_a_course(b)?;
        let kernel = b.kernel::<test_band>()?;
        let args = (
            read_validity(b)?,
            b.read("count")?,
            b.read("inner")?,
            b.read("outer")?,
            boxes.position,
            boxes.orientation,
            boxes.half_extents,
            boxes.output(b, Channel::new("oob"))?,
            boxes.output(b, nan_if_absent("distance"))?,
            boxes.output(b, nan_if_absent("nearest"))?,
            boxes.output(b, nan_if_absent("normal"))?,
            boxes.output(b, Channel::new("boundary").within(NO_BORDER, OUTER_BORDER))?,
        );
        Ok(Instance::new(move |ctx| ctx.launch(kernel, boxes.threads(), args)))
    }
}
