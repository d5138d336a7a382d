//! A suite file, as it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use scrutineer_sdk::Tolerance;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::formula::Formula;
use super::number::Number;
use super::numbers::Nested;
use crate::files::known_format;
use crate::options::{Options, TextValue, read_texts};

/// The version of the file.
const FORMAT: u32 = 1;

/// The version of a suite. It is read first, since a later version may have keys that this one does
/// not know.
#[derive(Deserialize)]
pub(super) struct Version {
    pub(super) format: Option<KnownFormat>,
}

/// A version number that this program can read.
pub(super) struct KnownFormat;

impl<'de> Deserialize<'de> for KnownFormat {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        known_format::<_, FORMAT>(from)?;
        Ok(Self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Suite {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    pub(super) libraries: Vec<Spanned<PathBuf>>,
    pub(super) options: Option<Spanned<Options>>,
    #[serde(default, rename = "subject")]
    pub(super) subjects: Vec<Subject>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    pub(super) name: Spanned<String>,
    pub(super) label: Option<String>,
    pub(super) checks: Option<bool>,
    #[serde(default)]
    pub(super) params: BTreeMap<Spanned<String>, TextValue>,
    #[serde(default)]
    pub(super) require: Vec<Spanned<String>>,
    #[serde(default)]
    pub(super) skip: BTreeMap<Spanned<String>, Reason>,
    #[serde(default)]
    pub(super) expect_failure: BTreeMap<Spanned<String>, Reason>,
    pub(super) options: Option<Spanned<Options>>,
    #[serde(default)]
    pub(super) tolerance: Tolerances,
    #[serde(default, rename = "test")]
    pub(super) tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Test {
    pub(super) id: Spanned<String>,
    pub(super) seeds: Option<Spanned<Vec<u64>>>,
    #[serde(default)]
    pub(super) params: BTreeMap<Spanned<String>, TextValue>,
    #[serde(default)]
    pub(super) sweep: BTreeMap<Spanned<String>, Vec<f64>>,
    #[serde(default)]
    pub(super) inputs: Vec<Spanned<PathBuf>>,
    #[serde(default)]
    pub(super) arrays: BTreeMap<Spanned<String>, Array>,
    #[serde(default)]
    pub(super) tolerance: Tolerances,
    #[serde(default, deserialize_with = "read_texts")]
    pub(super) evidence: BTreeMap<String, String>,
    pub(super) skip: Option<Reason>,
    #[serde(default, rename = "assert")]
    pub(super) assertions: Vec<Spanned<Assertion>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Array {
    pub(super) values: Option<Nested>,
    pub(super) file: Option<PathBuf>,
    #[serde(rename = "type")]
    pub(super) element: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Assertion {
    pub(super) channel: Spanned<String>,
    pub(super) env: Option<usize>,
    pub(super) step: Option<usize>,
    pub(super) at: Option<Vec<f64>>,
    pub(super) reduce: Option<Reduction>,
    pub(super) reference: Option<Spanned<Source>>,
    pub(super) expected: Option<Spanned<Source>>,
    #[serde(default)]
    pub(super) tolerance: Tolerances,
    pub(super) expect_failure: Option<Reason>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reduction {
    Mean,
    Integral,
    Min,
    Max,
    #[serde(alias = "L2_error")]
    L2Error,
    #[serde(alias = "Linf_error")]
    LinfError,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tolerances {
    abs: Option<Bound>,
    rel: Option<Bound>,
}

impl Tolerances {
    /// Each bound comes from the first of `levels` that has it.
    pub(super) fn first_of(levels: [Self; 3]) -> Self {
        Self {
            abs: levels.iter().find_map(|level| level.abs),
            rel: levels.iter().find_map(|level| level.rel),
        }
    }

    /// Takes the bounds that are not set from `default`.
    pub(super) fn or(self, default: Tolerance) -> Tolerance {
        Tolerance {
            absolute: self.abs.map_or(default.absolute, |Bound(bound)| bound),
            relative: self.rel.map_or(default.relative, |Bound(bound)| bound),
        }
    }
}

/// One bound of a tolerance, which is finite and not negative.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Bound(f64);

impl TryFrom<f64> for Bound {
    type Error = &'static str;

    fn try_from(bound: f64) -> Result<Self, Self::Error> {
        if (0.0..f64::INFINITY).contains(&bound) {
            Ok(Self(bound))
        } else {
            Err("a tolerance must be finite and not negative")
        }
    }
}

/// Why something is skipped or expected to fail. It is never blank.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Reason(pub(super) String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(reason: String) -> Result<Self, Self::Error> {
        if reason.trim().is_empty() { Err("give the reason") } else { Ok(Self(reason)) }
    }
}

/// Where numbers to compare with come from.
pub(super) enum Source {
    Formula(Formula),
    File(PathBuf),
}

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(SourceVisitor)
    }
}

struct SourceVisitor;

impl<'de> Visitor<'de> for SourceVisitor {
    type Value = Source;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a bool, a formula, or for a reference { file = \"...\" }")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Source, E> {
        Ok(Source::Formula(Formula::of(Number::whole_if_possible(number))))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Source, E> {
        self.visit_i128(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Source, E> {
        self.visit_i128(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Source, E> {
        Ok(Source::Formula(Formula::of(Number::integer(number))))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Source, E> {
        self.visit_f64(flag.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Source, E> {
        Formula::parse(text).map(Source::Formula).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Source, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct FromFile {
            file: PathBuf,
        }
        let FromFile { file } =
            FromFile::deserialize(de::value::MapAccessDeserializer::new(table))?;
        Ok(Source::File(file))
    }
}
