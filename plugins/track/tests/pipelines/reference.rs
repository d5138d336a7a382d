//! What makes a track valid, in plain `f64` over all pairs.

use std::f64::consts::{PI, TAU};

use scrutineer_sdk::Vec3;

pub(crate) struct Track {
    points: Vec<[f64; 2]>,
    widths: Vec<f64>,
}

impl Track {
    pub(crate) fn new(center: &[Vec3], widths: &[f32]) -> Self {
        let points = center.iter().map(|point| [point.x.into(), point.y.into()]).collect();
        Self { points, widths: widths.iter().map(|&width| width.into()).collect() }
    }

    fn at(&self, i: usize) -> [f64; 2] {
        self.points[i % self.points.len()]
    }

    /// The offset from point `i` to point `j`.
    fn offset(&self, i: usize, j: usize) -> [f64; 2] {
        let [from_x, from_y] = self.at(i);
        let [to_x, to_y] = self.at(j);
        [to_x - from_x, to_y - from_y]
    }

    fn distance(&self, i: usize, j: usize) -> f64 {
        let [x, y] = self.offset(i, j);
        (x * x + y * y).sqrt()
    }

    fn heading(&self, i: usize) -> f64 {
        let [x, y] = self.offset(i, i + 1);
        y.atan2(x)
    }

    /// The angle that the track turns by at the point after `i`.
    fn turn(&self, i: usize) -> f64 {
        (self.heading(i + 1) - self.heading(i) + PI).rem_euclid(TAU) - PI
    }

    pub(crate) fn length(&self) -> f64 {
        (0..self.points.len()).map(|i| self.distance(i, i + 1)).sum()
    }

    pub(crate) fn total_turn(&self) -> f64 {
        (0..self.points.len()).map(|i| self.turn(i)).sum()
    }

    /// The least room that any bend or distant pair has, as a share of what its widths need.
    pub(crate) fn thickness(&self) -> f64 {
        let n = self.points.len();
        let widest = self.widths.iter().copied().fold(0.0, f64::max);
        let mean_edge = self.length() / n as f64;
        let band = ((2.0 * widest / mean_edge).round() as usize).max(1);
        let mut thickness = f64::INFINITY;
        for i in 0..n {
            let radius = self.distance(i, i + 2) / (2.0 * self.turn(i).sin().abs());
            thickness = thickness.min(radius / self.widths[(i + 1) % n]);
            for j in 0..i {
                let steps_apart = (i - j).min(n - (i - j));
                if steps_apart > band {
                    let needed = self.widths[i] + self.widths[j];
                    thickness = thickness.min(self.distance(i, j) / needed);
                }
            }
        }
        thickness
    }

    pub(crate) fn is_valid(&self) -> bool {
        (self.total_turn().abs() - TAU).abs() <= 0.1
            && self.points.as_flattened().iter().all(|value| value.is_finite())
            && self.widths.iter().all(|&width| width > 1e-3)
            && self.thickness() >= 0.98
    }
}
