//! Puts features of any size on one scale, by the ranges that they had in the first round.

use super::round::Run;
use crate::probes::env::features::Ranges;

/// The bins into which a feature's range is divided.
pub(super) const BINS: usize = 16;

struct Axis {
    low: f32,
    /// The width of a bin. That of a whole number with a narrow range is 1.
    bin_width: f32,
    /// The value that is scaled to 0, and the distance from it that is scaled to 1.
    centre: f32,
    radius: f32,
}

pub(super) struct Scale(Vec<Axis>);

impl Scale {
    pub(super) fn of(runs: &[Run], features: usize) -> Self {
        let mut ranges = Ranges::empty(features);
        let mut are_whole = vec![true; features];
        for values in runs.iter().flat_map(|run| run.features.chunks(features.max(1))) {
            ranges.add(values);
            for (is_whole, value) in are_whole.iter_mut().zip(values) {
                *is_whole &= value.fract() == 0.0;
            }
        }
        Self(ranges.0.into_iter().zip(are_whole).map(Axis::new).collect())
    }

    /// The bin of each feature. A value beyond the range has a bin below 0, or from `BINS` on.
    pub(super) fn bins(&self, values: &[f32]) -> impl Iterator<Item = i32> {
        let bin =
            |(axis, value): (&Axis, &f32)| ((value - axis.low) / axis.bin_width).floor() as i32;
        self.0.iter().zip(values).map(bin)
    }

    /// Each feature as a number that is mostly from -1 to 1.
    pub(super) fn scaled(&self, values: &[f32]) -> impl Iterator<Item = f32> {
        self.0.iter().zip(values).map(|(axis, value)| (value - axis.centre) / axis.radius)
    }
}

impl Axis {
    fn new(([low, high], is_whole): ([f32; 2], bool)) -> Self {
        let width = if high > low { high - low } else { 1.0 };
        // The greatest value is in the last bin too.
        let bin_width = width / (BINS as f32 - 0.5);
        let bin_width = if is_whole && high > low { bin_width.ceil() } else { bin_width };
        // A feature with both signs is likely to be an error, which is best at 0.
        let (centre, radius) = match low < 0.0 && high > 0.0 {
            true => (0.0, high.max(-low)),
            false => (low + width / 2.0, width / 2.0),
        };
        Self { low, bin_width, centre, radius }
    }
}
