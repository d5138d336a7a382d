//! Whether a road has room: no bend tighter than it is wide, and no two distant parts that touch.

use scrutineer_sdk::prelude::*;

use crate::polyline::{curvature, edge, perimeter};

/// The measures of a loop that both the thickness rule and the relax stages use.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub(super) mean_edge: f32,
    pub(super) longest_edge: f32,
    pub(super) widest: f32,
    /// Two points are distant if they are more steps apart than this.
    pub(super) band: usize,
}

#[device]
impl Gauge {
    pub(super) fn of(points: &[Vec2], widths: &[f32]) -> Gauge {
        let mut longest_edge = 0.0;
        let mut widest = 0.0;
        for i in 0..points.len() {
            longest_edge = math::max(longest_edge, edge(points, i).length());
            widest = math::max(widest, widths[i]);
        }
        let mean_edge = (perimeter(points) / points.len() as f64) as f32;
        let edges_per_width = (2.0 * widest / mean_edge).round() as usize;
        let band = edges_per_width.clamp(1, points.len().max(1));
        Gauge { mean_edge, longest_edge, widest, band }
    }

    /// How many steps on from a point at `distance` the next one lies that could be within `reach`.
    #[inline]
    pub(super) fn stride(self, distance: f32, reach: f32) -> usize {
        // The factor leaves room for rounding.
        let out_of_reach = 0.999 * (distance - reach) / self.longest_edge;
        1 + out_of_reach as u32 as usize
    }
}

/// Whether the loop has room for its widths times `share`.
#[device]
pub(super) fn is_thick(points: &[Vec2], widths: &[f32], share: f32) -> bool {
    let n = points.len();
    let gauge = Gauge::of(points, widths);
    for i in 0..n {
        let is_gentle = share * widths[i] * curvature(points, i) <= 1.0;
        if !is_gentle {
            return false;
        }
        let mut j = i + gauge.band + 1;
        let end = n.min(n + i - gauge.band);
        while j < end {
            let distance = (points[j] - points[i]).length();
            let is_clear = distance >= share * (widths[i] + widths[j]);
            if !is_clear {
                return false;
            }
            j += gauge.stride(distance, share * (widths[i] + gauge.widest));
        }
    }
    true
}
