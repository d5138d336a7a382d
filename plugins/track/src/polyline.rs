//! The geometry of closed polylines, for kernels.

use scrutineer_sdk::prelude::*;

/// Clamps a count that an earlier plugin wrote, so that it is safe to index with.
#[device]
#[inline]
pub(crate) fn real_count(count: i32, capacity: usize) -> usize {
    (count.max(0) as usize).min(capacity)
}

#[device]
#[inline]
pub(crate) fn next(index: usize, count: usize) -> usize {
    if index + 1 == count { 0 } else { index + 1 }
}

#[device]
#[inline]
pub(crate) fn previous(index: usize, count: usize) -> usize {
    if index == 0 { count - 1 } else { index - 1 }
}

/// The edge that leaves point `index`.
#[device]
#[inline]
pub(crate) fn edge(points: &[Vec2], index: usize) -> Vec2 {
    points[next(index, points.len())] - points[index]
}

#[device]
pub(crate) fn perimeter(points: &[Vec2]) -> f64 {
    let mut sum = 0.0;
    for i in 0..points.len() {
        sum += edge(points, i).length() as f64;
    }
    sum
}

/// The direction of a vector, or 0 if it has no length.
#[device]
#[inline]
pub(crate) fn unit(vector: Vec2) -> Vec2 {
    let length = vector.length();
    if length > 0.0 { vector / length } else { Vec2::ZERO }
}

/// A point in plan view, without its altitude.
#[device]
#[inline]
pub(crate) fn flat(point: Vec3) -> Vec2 {
    vec2(point.x, point.y)
}

#[device]
#[inline]
pub(crate) fn raised(point: Vec2, z: f32) -> Vec3 {
    vec3(point.x, point.y, z)
}

/// The unit direction from the point before `index` to the one after it, or 0.
#[device]
pub(crate) fn heading(points: &[Vec2], z: &[f32], index: usize) -> Vec3 {
    let before = previous(index, points.len());
    let after = next(index, points.len());
    let chord = raised(points[after], z[after]) - raised(points[before], z[before]);
    let length = chord.length();
    if length > 0.0 { chord / length } else { Vec3::ZERO }
}

#[device]
#[inline]
pub(crate) fn to_the_left(direction: Vec2) -> Vec2 {
    vec2(-direction.y, direction.x)
}

/// 1 over the radius of the circle through a point and its neighbours. It is huge if two of
/// them coincide.
#[device]
pub(crate) fn curvature(points: &[Vec2], index: usize) -> f32 {
    let arriving = edge(points, previous(index, points.len()));
    let leaving = edge(points, index);
    let sides = arriving.length() * leaving.length() * (arriving + leaving).length();
    if sides > 0.0 { 2.0 * arriving.cross(leaving).abs() / sides } else { f32::MAX }
}

/// Whether an edge rises or falls by more than `grade` times its length. A grade of 0 allows any.
#[device]
pub(crate) fn is_steep(points: &[Vec2], z: &[f32], grade: f32) -> bool {
    let mut steep = false;
    if grade > 0.0 {
        for i in 0..points.len() {
            let rise = z[next(i, points.len())] - z[i];
            steep |= rise.abs() > grade * edge(points, i).length();
        }
    }
    steep
}

/// Goes once round a polyline of at least one point.
#[device]
#[derive(Clone, Copy)]
pub(crate) struct Walker {
    /// The index of the current edge.
    pub(crate) edge: usize,
    /// The distance from point 0 to the start of the current edge.
    start: f64,
    /// The length of the current edge.
    length: f64,
}

#[device]
impl Walker {
    pub(crate) fn new(points: &[Vec2]) -> Walker {
        Walker { edge: 0, start: 0.0, length: edge(points, 0).length() as f64 }
    }

    /// Goes on to `distance` from point 0, and returns how far along its edge that is, as a share.
    #[inline]
    pub(crate) fn advance(&mut self, points: &[Vec2], distance: f64) -> f32 {
        while self.start + self.length <= distance && self.edge + 1 < points.len() {
            self.start += self.length;
            self.edge += 1;
            self.length = edge(points, self.edge).length() as f64;
        }
        if self.length > 0.0 { ((distance - self.start) / self.length) as f32 } else { 0.0 }
    }
}

/// Puts in `order` the indices of `points`, clockwise about their mean.
#[device]
pub(crate) fn sort_clockwise(points: &[Vec2], order: &mut [i32]) {
    let centre = mean(points);
    for i in 0..points.len() {
        let key = bearing(points[i] - centre);
        let mut slot = i;
        while slot > 0 && bearing(points[order[slot - 1] as usize] - centre) > key {
            order[slot] = order[slot - 1];
            slot -= 1;
        }
        order[slot] = i as i32;
    }
}

#[device]
pub(crate) fn mean(points: &[Vec2]) -> Vec2 {
    let mut sum = Vec2::ZERO;
    for &point in points {
        sum += point;
    }
    sum / points.len() as f32
}

/// A sort key that rises with the clockwise angle from due south, and is cheaper than the angle.
#[device]
fn bearing(offset: Vec2) -> f32 {
    (1.0 - offset.y / (offset.x.abs() + offset.y.abs())).copysign(offset.x)
}
