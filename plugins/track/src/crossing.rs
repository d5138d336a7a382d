//! Whether edges cross.

use scrutineer_sdk::prelude::*;

use crate::polyline::{edge, next};

/// The number of consecutive edges that share one bounding box.
const EDGES_PER_RUN: usize = 6;
/// Keeps edges that only touch from counting as crossed. It is a share of an edge's squared length.
const MARGIN: f32 = 1e-3;

/// Allocates the bounding boxes that [`crosses_itself`] needs for this many points.
pub(crate) fn boxes_for(b: &Builder, points: usize) -> Result<Buffer<[f32; 4]>> {
    b.scratch("boxes", points.div_ceil(EDGES_PER_RUN))
}

/// Whether `one` and `other` lie on opposite sides of the line through `from` and `to`.
#[device]
#[inline]
fn straddles(from: Vec2, to: Vec2, one: Vec2, other: Vec2) -> bool {
    let along = to - from;
    let margin = MARGIN * along.dot(along);
    let one_side = along.cross(one - from);
    let other_side = along.cross(other - from);
    let left_then_right = (one_side > margin) & (other_side < -margin);
    let right_then_left = (one_side < -margin) & (other_side > margin);
    left_then_right | right_then_left
}

/// Whether the segment from `a` to `b` crosses the segment from `c` to `d`.
#[device]
#[inline]
pub(crate) fn segments_cross(a: Vec2, b: Vec2, c: Vec2, d: Vec2) -> bool {
    straddles(a, b, c, d) && straddles(c, d, a, b)
}

/// Whether two edges of a closed polyline cross. `boxes` is scratch from [`boxes_for`].
#[device]
pub(crate) fn crosses_itself(points: &[Vec2], boxes: &mut [[f32; 4]]) -> bool {
    let n = points.len();
    for run in 0..n.div_ceil(EDGES_PER_RUN) {
        let first = run * EDGES_PER_RUN;
        let end = n.min(first + EDGES_PER_RUN);
        let mut low = points[first];
        let mut high = points[first];
        for i in first..end {
            low = low.min(points[next(i, n)]);
            high = high.max(points[next(i, n)]);
        }
        boxes[run] = [low.x, low.y, high.x, high.y];

        // Most of the work would go to the nearest edges, which seldom turn far enough to cross.
        let previous_run = run.saturating_sub(1);
        let can_skip_nearest = goes_one_way(points, previous_run * EDGES_PER_RUN, end);
        let runs_to_test = if can_skip_nearest { previous_run } else { run + 1 };
        // Most runs meet no other, which a loop without branches finds out fastest.
        let mut meetings = 0;
        for &earlier_box in &boxes[..runs_to_test] {
            meetings += boxes_meet(earlier_box, low, high) as u32;
        }
        if meetings == 0 {
            continue;
        }
        for earlier in 0..runs_to_test {
            let is_near = boxes_meet(boxes[earlier], low, high);
            if is_near && runs_cross(points, first, end, earlier * EDGES_PER_RUN) {
                return true;
            }
        }
    }
    false
}

/// Whether a box meets the one whose corners are `low` and `high`.
#[device]
#[inline]
fn boxes_meet(sides: [f32; 4], low: Vec2, high: Vec2) -> bool {
    let [left, bottom, right, top] = sides;
    (left <= high.x) & (low.x <= right) & (bottom <= high.y) & (low.y <= top)
}

/// Whether each of the edges `first..end` leads further along their chord, so that no two can meet.
#[device]
#[inline]
fn goes_one_way(points: &[Vec2], first: usize, end: usize) -> bool {
    let chord = points[next(end - 1, points.len())] - points[first];
    let mut advances = true;
    for i in first..end {
        advances &= edge(points, i).dot(chord) > 0.0;
    }
    advances
}

/// Whether one of the edges `first..end` crosses one of the run that starts at edge `earlier`.
///
/// Edges with a common end never straddle each other, so neighbours need no special care.
#[device]
fn runs_cross(points: &[Vec2], first: usize, end: usize, earlier: usize) -> bool {
    for i in first..end {
        let from = points[i];
        let to = points[next(i, points.len())];
        let earlier_end = i.saturating_sub(1).min(earlier + EDGES_PER_RUN);
        for j in earlier..earlier_end {
            if segments_cross(from, to, points[j], points[j + 1]) {
                return true;
            }
        }
    }
    false
}
