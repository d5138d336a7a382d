//! Whether edges cross.

use scrutineer_sdk::prelude::*;

use crate::polyline::next;

/// The edges that share one bounding box.
const RUN: usize = 6;
/// As a share of an edge's squared length. It keeps edges that only touch from counting.
const MARGIN: f32 = 1e-3;

/// The scratch that [`crosses_itself`] needs for this many points.
pub(crate) fn boxes_for(b: &Builder, points: usize) -> Result<Buffer<[f32; 4]>> {
    b.scratch("boxes", points.div_ceil(RUN))
}

#[device]
#[inline]
fn straddles(from: Vec2, to: Vec2, one: Vec2, other: Vec2) -> bool {
    let along = to - from;
    let (margin, first, second) =
        (MARGIN * along.dot(along), along.cross(one - from), along.cross(other - from));
    (first > margin) & (second < -margin) | (first < -margin) & (second > margin)
}

#[device]
#[inline]
pub(crate) fn segments_cross(a: Vec2, b: Vec2, c: Vec2, d: Vec2) -> bool {
    straddles(a, b, c, d) && straddles(c, d, a, b)
}

#[device]
pub(crate) fn crosses_itself(points: &[Vec2], boxes: &mut [[f32; 4]]) -> bool {
    let n = points.len();
    for run in 0..n.div_ceil(RUN) {
        let (first, end) = (run * RUN, n.min(run * RUN + RUN));
        let (mut low, mut high) = (points[first], points[first]);
        for i in first..end {
            low = low.min(points[next(i, n)]);
            high = high.max(points[next(i, n)]);
        }
        boxes[run] = [low.x, low.y, high.x, high.y];
        // Most of the work would go to the nearest edges, which seldom turn far enough to cross.
        let nearest = run.saturating_sub(1);
        let runs = if goes_one_way(points, nearest * RUN, end) { nearest } else { run + 1 };
        for earlier in 0..runs {
            let [left, bottom, right, top] = boxes[earlier];
            let meet = (left <= high.x) & (low.x <= right) & (bottom <= high.y) & (low.y <= top);
            if meet && runs_cross(points, first, end, earlier * RUN) {
                return true;
            }
        }
    }
    false
}

/// Whether each of these edges leads further along their chord, so that no two can meet.
#[device]
#[inline]
fn goes_one_way(points: &[Vec2], first: usize, end: usize) -> bool {
    let (chord, mut advances) = (points[next(end - 1, points.len())] - points[first], true);
    for i in first..end {
        advances &= (points[next(i, points.len())] - points[i]).dot(chord) > 0.0;
    }
    advances
}

/// Edges with a common end never straddle each other, so neighbours need no special care.
#[device]
fn runs_cross(points: &[Vec2], first: usize, end: usize, earlier: usize) -> bool {
    for i in first..end {
        let (from, to) = (points[i], points[next(i, points.len())]);
        for j in earlier..i.saturating_sub(1).min(earlier + RUN) {
            if segments_cross(from, to, points[j], points[j + 1]) {
                return true;
            }
        }
    }
    false
}
