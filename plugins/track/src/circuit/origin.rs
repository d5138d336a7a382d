//! Moves a loop in map coordinates to the origin, where an `f32` can hold it.

use super::error::Fault;

/// How far rounding to `f32` may move a point, as a share of the mean distance between points.
const MAX_ROUNDING: f64 = 0.02;
/// The least easting of UTM, and of most national grids.
const MIN_MAP_COORDINATE: f64 = 100_000.0;
/// A loop that is within so many of its own sizes of the origin would gain little by moving.
const MAX_SIZES_AWAY: f64 = 4.0;
const MAX_DEGREES: f64 = 360.0;

/// Makes the points relative to the first if they are far from the origin. Gives the point that
/// they are then relative to.
pub(super) fn move_near_origin(points: &mut [[f64; 2]]) -> Result<[f64; 2], Fault> {
    let first = points[0];
    let distance = greatest_distance(points, [0.0; 2]);
    let size = greatest_distance(points, first);
    let is_on_a_map = distance >= MIN_MAP_COORDINATE && distance > MAX_SIZES_AWAY * size;
    if !is_on_a_map && survives_rounding(points) {
        return Ok([0.0; 2]);
    }
    // Degrees of longitude and of latitude differ in length, so moving them would give another shape.
    if distance <= MAX_DEGREES {
        return Err(Fault::whole_file(
            "the loop is so small and so far from the origin that it looks like degrees: project \
             them to a plane, or else subtract an offset",
        ));
    }
    for point in points {
        point[0] -= first[0];
        point[1] -= first[1];
    }
    Ok(first)
}

/// How far the points get from `from`, along either axis.
fn greatest_distance(points: &[[f64; 2]], from: [f64; 2]) -> f64 {
    let distances = points.iter().map(|[x, y]| (x - from[0]).abs().max((y - from[1]).abs()));
    distances.fold(0.0, f64::max)
}

/// Whether an `f32` can tell neighbouring points apart.
fn survives_rounding(points: &[[f64; 2]]) -> bool {
    let mut length = 0.0;
    for (&[x, y], &[next_x, next_y]) in points.iter().zip(&points[1..]) {
        length += (next_x - x).hypot(next_y - y);
    }
    let mut error = 0.0_f64;
    for &value in points.as_flattened() {
        let rounded = f64::from(value as f32);
        error = error.max((value - rounded).abs());
    }
    error <= MAX_ROUNDING * length / points.len() as f64
}
