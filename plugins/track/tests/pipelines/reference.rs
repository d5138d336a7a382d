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

    fn distance(&self, i: usize, j: usize) -> f64 {
        let ([x, y], [u, v]) = (self.at(i), self.at(j));
        ((u - x) * (u - x) + (v - y) * (v - y)).sqrt()
    }

    fn heading(&self, i: usize) -> f64 {
        let ([x, y], [u, v]) = (self.at(i), self.at(i + 1));
        (v - y).atan2(u - x)
    }

    /// At the point after `i`.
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
        let band = ((2.0 * widest / (self.length() / n as f64)).round() as usize).max(1);
        let radius = |i| self.distance(i, i + 2) / (2.0 * self.turn(i).sin().abs());
        let bends = (0..n).map(|i| radius(i) / self.widths[(i + 1) % n]);
        let distant = (0..n)
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .filter(|(i, j)| (i - j).min(n - (i - j)) > band);
        let gaps = distant.map(|(i, j)| self.distance(i, j) / (self.widths[i] + self.widths[j]));
        bends.chain(gaps).fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn is_valid(&self) -> bool {
        (self.total_turn().abs() - TAU).abs() <= 0.1
            && self.points.as_flattened().iter().all(|value| value.is_finite())
            && self.widths.iter().all(|&width| width > 1e-3)
            && self.thickness() >= 0.98
    }
}
