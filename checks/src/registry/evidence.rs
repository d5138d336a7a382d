//! The numbers and pictures behind a message, which reports can show.

use std::collections::BTreeMap;
use std::fmt;

use scrutineer_sdk::Tolerance;
use serde::{Deserialize, Serialize};

const MAX_ENVS: usize = 64;
const MAX_COLUMNS: usize = 128;
const MAX_POINTS: usize = 1024;

/// The numbers and the picture behind a pass or a finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The check's own numbers, such as how many envs it compared.
    pub details: BTreeMap<String, u64>,
    /// The comparison that failed, or the one that came closest to failing.
    pub comparison: Option<Comparison>,
    /// What differed.
    pub picture: Option<Picture>,
    /// What was seen, where a check can fail in ways that have different consequences.
    pub symptom: Option<Symptom>,
}

/// What a failure has seen. It is the field `symptom` of a JSON report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symptom {
    /// An element is never written.
    Unwritten,
    /// Two runs that should agree do not.
    Difference,
    /// A seed does not reach the random generator.
    LostSeed,
    /// A sanitizer that the plugin was built with has ended the run.
    Sanitizer,
}

impl Evidence {
    pub(super) fn add_count(&mut self, name: &str, count: usize) {
        self.details.insert(name.to_owned(), count as u64);
    }
}

/// Two numbers, and how far apart they were allowed to be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The actual value.
    #[serde(with = "number")]
    pub got: f64,
    /// The expected value.
    #[serde(with = "number")]
    pub want: f64,
    /// The absolute tolerance.
    #[serde(with = "number")]
    pub abs: f64,
    /// The relative tolerance, as a share of the larger magnitude. The greater of the two applies.
    #[serde(with = "number")]
    pub rel: f64,
    /// The share of the tolerance that is used. It is infinite for NaN.
    #[serde(with = "number")]
    pub margin: f64,
}

impl Comparison {
    /// Compares `got` with `want`.
    pub fn new(got: f64, want: f64, tolerance: Tolerance) -> Self {
        let margin = tolerance.used_by(got, want);
        Self { got, want, abs: tolerance.absolute, rel: tolerance.relative, margin }
    }

    /// Compares `got` with `want`, which may be `distance` apart.
    pub fn within(got: f64, want: f64, distance: f64) -> Self {
        Self::new(got, want, Tolerance { absolute: distance, relative: 0.0 })
    }

    /// Whether the two numbers are within the tolerance.
    pub fn holds(&self) -> bool {
        self.margin <= 1.0
    }

    /// The comparison that uses the most of its tolerance.
    pub fn closest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().max_by(|one, other| one.margin.total_cmp(&other.margin))
    }

    /// The distance that was allowed.
    pub fn allowed(&self) -> f64 {
        let magnitude = self.got.abs().max(self.want.abs());
        self.abs.max(self.rel * magnitude)
    }

    fn numbers(&self) -> [f64; 5] {
        [self.got, self.want, self.abs, self.rel, self.margin]
    }
}

/// NaN equals itself here, so that a report equals its copy.
impl PartialEq for Comparison {
    fn eq(&self, other: &Self) -> bool {
        let mut pairs = self.numbers().into_iter().zip(other.numbers());
        pairs.all(|(ours, theirs)| ours == theirs || (ours.is_nan() && theirs.is_nan()))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { got, want, abs, rel, margin } = self;
        if !self.holds() {
            return write!(f, "{got:?}, not {want:?} (abs {abs:?}, rel {rel:?})");
        }
        write!(f, "{got:?}, expected {want:?}")?;
        if *margin != 0.0 {
            write!(f, " ({:.0}% of the tolerance)", (100.0 * margin).ceil())?;
        }
        Ok(())
    }
}

/// JSON has no NaN or infinity, so those are written as text.
mod number {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(number: &f64, to: S) -> Result<S::Ok, S::Error> {
        if number.is_finite() { to.serialize_f64(*number) } else { to.collect_str(number) }
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a number, \"NaN\", \"inf\" or \"-inf\"")]
        enum Written {
            Number(f64),
            Text(String),
        }
        match Written::deserialize(from)? {
            Written::Number(number) => Ok(number),
            Written::Text(text) => text.parse().map_err(de::Error::custom),
        }
    }
}

/// What differed in one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Picture {
    /// Where each env differs.
    Map {
        /// The channel's name.
        channel: String,
        /// The elements that each column stands for.
        stride: usize,
        /// Each env, with an `x` for a column that differs and a `.` for one that does not.
        envs: Vec<(usize, String)>,
    },
    /// One env's two rows of points, seen from above.
    Overlay {
        /// The channel's name.
        channel: String,
        /// The actual points.
        got: Vec<[f32; 2]>,
        /// The expected points.
        want: Vec<[f32; 2]>,
    },
}

impl Picture {
    /// A map of up to 64 envs, each with a flag for each element that says whether it differs. Of
    /// more envs, those that differ come first.
    pub fn map(channel: &str, envs: impl IntoIterator<Item = (usize, Vec<bool>)>) -> Self {
        let mut envs: Vec<_> = envs.into_iter().collect();
        if envs.len() > MAX_ENVS {
            envs.sort_by_key(|(_, flags)| !flags.contains(&true));
            envs.truncate(MAX_ENVS);
        }
        let longest = envs.iter().map(|(_, flags)| flags.len()).max().unwrap_or(0);
        let stride = longest.div_ceil(MAX_COLUMNS).max(1);
        let envs = envs.iter().map(|(env, flags)| (*env, columns(flags, stride))).collect();
        Self::Map { channel: channel.to_owned(), stride, envs }
    }

    /// An overlay of two rows of points with `lanes` coordinates each, at least 2.
    pub fn overlay(channel: &str, lanes: usize, [got, want]: [&[f64]; 2]) -> Self {
        Self::Overlay {
            channel: channel.to_owned(),
            got: seen_from_above(got, lanes),
            want: seen_from_above(want, lanes),
        }
    }
}

fn columns(flags: &[bool], stride: usize) -> String {
    let mark = |column: &[bool]| if column.contains(&true) { 'x' } else { '.' };
    flags.chunks(stride).map(mark).collect()
}

fn seen_from_above(row: &[f64], lanes: usize) -> Vec<[f32; 2]> {
    let stride = (row.len() / lanes).div_ceil(MAX_POINTS).max(1);
    row.chunks_exact(lanes)
        .step_by(stride)
        .map(|point| [point[0] as f32, point[1] as f32])
        .filter(|[x, y]| x.is_finite() && y.is_finite())
        .collect()
}
