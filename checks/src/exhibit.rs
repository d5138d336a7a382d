//! The numbers and pictures behind a message, which reports can show.

use std::cell::RefCell;

use scrutineer_host::scope::Finally;
use scrutineer_sdk::Tolerance;
use serde::{Deserialize, Serialize};

use crate::Outcome;

const MOST_ENVS: usize = 64;
const MOST_COLUMNS: usize = 128;
const MOST_POINTS: usize = 1024;

/// Two numbers, and how far apart they were allowed to be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The actual value.
    #[serde(with = "number")]
    pub got: f64,
    /// The expected one.
    #[serde(with = "number")]
    pub want: f64,
    /// The absolute tolerance.
    #[serde(with = "number")]
    pub abs: f64,
    /// The relative one, as a share of the larger magnitude. The greater of the two applies.
    #[serde(with = "number")]
    pub rel: f64,
    /// The share of the tolerance that is used. It is infinite for NaN.
    #[serde(with = "number")]
    pub margin: f64,
}

impl Comparison {
    /// Compares `got` with `want`.
    pub fn new(got: f64, want: f64, tolerance: Tolerance) -> Self {
        let Tolerance { absolute: abs, relative: rel } = tolerance;
        Self { got, want, abs, rel, margin: tolerance.used_by(got, want) }
    }

    /// Whether they are within the tolerance.
    pub fn holds(&self) -> bool {
        self.margin <= 1.0
    }

    pub(crate) fn closest(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.max_by(|a, b| a.margin.total_cmp(&b.margin))
    }

    /// The distance that was allowed.
    pub fn allowed(&self) -> f64 {
        self.abs.max(self.rel * self.got.abs().max(self.want.abs()))
    }
}

pub(crate) fn comparison([got, want, absolute]: [f64; 3]) -> Comparison {
    Comparison::new(got, want, Tolerance { absolute, relative: 0.0 })
}

/// NaN equals itself here, so that a report equals its copy.
impl PartialEq for Comparison {
    fn eq(&self, other: &Self) -> bool {
        let parts = |it: &Self| {
            [it.got, it.want, it.abs, it.rel, it.margin].map(|it| (!it.is_nan()).then_some(it))
        };
        parts(self) == parts(other)
    }
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { got, want, abs, rel, margin } = self;
        write!(f, "{got:?}, {} {want:?}", if self.holds() { "expected" } else { "not" })?;
        match margin {
            0.0 => Ok(()),
            _ if self.holds() => write!(f, " ({:.0}% of the tolerance)", (100.0 * margin).ceil()),
            _ => write!(f, " (abs {abs:?}, rel {rel:?})"),
        }
    }
}

/// JSON has no NaN or infinity, so those are text.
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
        /// The expected ones.
        want: Vec<[f32; 2]>,
    },
}

impl Picture {
    /// A map of up to 64 envs, each with a flag for each element. With more, those that differ
    /// come first.
    pub fn map(channel: &str, envs: impl IntoIterator<Item = (usize, Vec<bool>)>) -> Self {
        let mut envs = Vec::from_iter(envs);
        if envs.len() > MOST_ENVS {
            envs.sort_by_key(|(_, flags)| !flags.contains(&true));
            envs.truncate(MOST_ENVS);
        }
        let stride =
            envs.iter().map(|it| it.1.len()).max().unwrap_or(0).div_ceil(MOST_COLUMNS).max(1);
        let columns = |flags: &[bool]| {
            flags.chunks(stride).map(|it| if it.contains(&true) { 'x' } else { '.' }).collect()
        };
        Self::Map {
            channel: channel.to_owned(),
            stride,
            envs: envs.iter().map(|(env, flags)| (*env, columns(flags))).collect(),
        }
    }

    /// An overlay of two rows of points with `lanes` coordinates each, at least 2.
    pub fn overlay(channel: &str, lanes: usize, [got, want]: [&[f64]; 2]) -> Self {
        let points = |row: &[f64]| {
            let points =
                row.chunks_exact(lanes).step_by((row.len() / lanes).div_ceil(MOST_POINTS).max(1));
            points
                .map(|it| [it[0] as f32, it[1] as f32])
                .filter(|it| it.iter().all(|it| it.is_finite()))
                .collect()
        };
        Self::Overlay { channel: channel.to_owned(), got: points(got), want: points(want) }
    }
}

/// What stands behind some words. It belongs to the outcome whose message has them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exhibit {
    words: String,
    /// The closest comparison, or the one that failed.
    pub comparison: Option<Comparison>,
    /// What differed.
    pub picture: Option<Picture>,
}

thread_local! {
    static SHOWN: RefCell<Option<Vec<Exhibit>>> = const { RefCell::new(None) };
}

impl Exhibit {
    /// Offers `comparison` with a message that has `words`, which it gives back.
    pub(crate) fn of_comparison(words: String, comparison: Option<Comparison>) -> String {
        Self { words: words.clone(), comparison, picture: None }.show();
        words
    }

    pub(crate) fn of_picture(words: String, picture: Picture) -> String {
        Self { words: words.clone(), comparison: None, picture: Some(picture) }.show();
        words
    }

    /// Offers it to whoever is [watching](Self::during) this thread.
    pub fn show(self) {
        SHOWN.with_borrow_mut(|shown| shown.as_mut().map(|it| it.push(self)));
    }

    /// Runs a check, and gives the exhibit of its outcome, which may be empty.
    pub fn during(check: impl FnOnce() -> Outcome) -> (Outcome, Self) {
        let mut outer = SHOWN.replace(Some(Vec::new()));
        let _restore = Finally(|| SHOWN.set(outer.take()));
        let outcome = check();
        let message = outcome.clone().unwrap_or_else(|finding| finding.to_string());
        let belongs = |it: &Self| !it.words.is_empty() && message.contains(&it.words);
        (outcome, SHOWN.take().into_iter().flatten().rfind(belongs).unwrap_or_default())
    }
}
