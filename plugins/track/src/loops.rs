//! Kernels that turn corners into a smooth, evenly sampled loop.

use scrutineer_sdk::prelude::*;

use crate::TARGET_EXTENT;

/// The spline's samples between two knots.
pub(crate) const SAMPLES_PER_SEGMENT: usize = 30;

/// Samples a closed uniform Catmull-Rom spline. Each thread takes the segment after its knot.
#[kernel]
pub(crate) fn catmull_rom(thread: Thread, knots: &[Vec2], samples: &mut [Vec2]) {
    let (i, n) = (thread.index, knots.len());
    let (before, from) = (knots[(i + n - 1) % n], knots[i]);
    let (to, after) = (knots[(i + 1) % n], knots[(i + 2) % n]);
    let linear = (to - before) * 0.5;
    let square = before - from * 2.5 + to * 2.0 - after * 0.5;
    let cube = (after - before) * 0.5 + (from - to) * 1.5;
    for k in 0..samples.len() {
        let t = k as f32 / samples.len() as f32;
        samples[k] = from + (linear + (square + cube * t) * t) * t;
    }
}

/// Places `points` at equal distances along the closed polyline `dense`.
#[kernel]
pub(crate) fn resample(dense: &[Vec2], points: &mut [Vec2]) {
    let n = dense.len();
    let mut perimeter = 0.0;
    for i in 0..n {
        perimeter += (dense[next(i, n)] - dense[i]).length() as f64;
    }
    let step = perimeter / points.len() as f64;
    let (mut edge, mut start) = (0, 0.0);
    let mut length = (dense[1] - dense[0]).length() as f64;
    for k in 0..points.len() {
        let target = k as f64 * step;
        while start + length < target && edge + 1 < n {
            start += length;
            edge += 1;
            length = (dense[next(edge, n)] - dense[edge]).length() as f64;
        }
        let along = if length > 0.0 { (target - start) / length } else { 0.0 };
        points[k] = dense[edge].lerp(dense[next(edge, n)], along as f32);
    }
}

/// Centres the bounding box, and scales its longer side to `TARGET_EXTENT * scale * size`.
#[kernel]
pub(crate) fn normalise(scale: f32, size: &f32, points: &mut [Vec2]) {
    let (mut low, mut high) = (points[0], points[0]);
    for k in 1..points.len() {
        low = low.min(points[k]);
        high = high.max(points[k]);
    }
    let centre = (low + high) * 0.5;
    let factor = TARGET_EXTENT * scale * *size / math::max(high.x - low.x, high.y - low.y);
    for k in 0..points.len() {
        points[k] = (points[k] - centre) * factor;
    }
}

#[device]
fn next(index: usize, count: usize) -> usize {
    if index + 1 == count { 0 } else { index + 1 }
}
