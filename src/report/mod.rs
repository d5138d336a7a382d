//! The results of a run.

mod table;
mod text;

use std::fmt;

use scrutineer_checks::{About, Status, Verdict};
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Deserializer, Serialize};

pub use table::Table;
pub use text::printable;

/// The version of the JSON form. Adding a field does not change it.
const FORMAT: u32 = 1;

/// One check of one subject on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The plugin's name, or for `load.abi` the library's path.
    pub subject: String,
    /// The path of the library that the subject came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// The check's name.
    pub check: String,
    /// Where it ran.
    pub device: DeviceKind,
    /// How it ended.
    pub status: Status,
    /// What was exercised, or what went wrong and where, or why it was skipped.
    pub message: String,
    /// The rule, if it was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The usual cure, if the rule was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// A command or call that repeats a failure or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// How long it took.
    #[serde(default)]
    pub seconds: f64,
}

impl CheckResult {
    pub(crate) fn new(
        subject: &str,
        device: DeviceKind,
        about: Option<&About>,
        verdict: Verdict,
    ) -> Self {
        let Verdict { check, status, message, broke_rule, seconds, .. } = verdict;
        let advice = |text: fn(&About) -> &String| {
            about.filter(|_| broke_rule).map(text).filter(|text| !text.is_empty()).cloned()
        };
        let (rule, cure) = (advice(|about| &about.rule), advice(|about| &about.cure));
        Self {
            subject: subject.to_owned(),
            library: None,
            check,
            device,
            status,
            message,
            rule,
            cure,
            repeat: None,
            seconds,
        }
    }
}

/// The results of a run, in a fixed order. It displays as a table, and serialises as the JSON
/// report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use = "a report fails no test by itself: call `assert_ok`"]
pub struct Report {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    results: Vec<CheckResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

pub(crate) fn known_format<'de, D: Deserializer<'de>, const FORMAT: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        format if format == FORMAT => Ok(format),
        other => Err(serde::de::Error::custom(format!(
            "it has format {other}, and this version reads {FORMAT}: upgrade Scrutineer"
        ))),
    }
}

impl Report {
    pub(crate) fn new(results: Vec<CheckResult>, notes: Vec<String>) -> Self {
        Self { format: FORMAT, results, notes }
    }

    /// Remarks on the run as a whole, such as why it used no GPU.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether there are results, and none is a failure or an error.
    pub fn is_ok(&self) -> bool {
        !self.results.is_empty() && self.failures().next().is_none()
    }

    /// Panics with the table and every failure, unless the report [is ok](Self::is_ok).
    #[track_caller]
    pub fn assert_ok(&self) {
        assert!(self.is_ok(), "the plugin does not conform\n\n{self}");
    }

    /// Every result.
    pub fn iter(&self) -> std::slice::Iter<'_, CheckResult> {
        self.results.iter()
    }

    /// The results that are a failure or an error.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.iter().filter(|result| !result.status.is_ok())
    }

    /// The result of a check on a device; among several subjects, that of the first.
    pub fn get(&self, check: &str, device: DeviceKind) -> Option<&CheckResult> {
        self.iter().find(|result| result.check == check && result.device == device)
    }

    /// The part of the report that is about one subject.
    pub fn of(&self, subject: &str) -> Self {
        Self::new(
            self.iter().filter(|result| result.subject == subject).cloned().collect(),
            self.notes.clone(),
        )
    }

    /// The report for a terminal. [`Display`](fmt::Display) gives the same without colour.
    pub fn table(&self) -> Table<'_> {
        Table::new(self)
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data")
    }
}

impl<'a> IntoIterator for &'a Report {
    type Item = &'a CheckResult;
    type IntoIter = std::slice::Iter<'a, CheckResult>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Report {
    type Item = CheckResult;
    type IntoIter = std::vec::IntoIter<CheckResult>;

    fn into_iter(self) -> Self::IntoIter {
        self.results.into_iter()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
