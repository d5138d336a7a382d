//! One row of a report.

use std::collections::BTreeMap;

use scrutineer_checks::{About, Comparison, Picture, Status, Verdict};
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

/// One check or assertion of one subject on one device.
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
    /// The suite or the test that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The numbers that were compared, and the margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Its place in a sweep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<SweepPoint>,
    /// What the author says that it rests on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub evidence: BTreeMap<String, String>,
    /// What differed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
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
        Self { device, rule, cure, seconds, ..Self::plain(subject, check, status, message) }
    }

    /// On the CPU, with nothing but its words.
    pub(crate) fn plain(
        subject: &str,
        check: impl Into<String>,
        status: Status,
        message: impl ToString,
    ) -> Self {
        let (
            library,
            rule,
            cure,
            repeat,
            file,
            line,
            comparison,
            sweep,
            evidence,
            picture,
            seconds,
        ) = Default::default();
        let (subject, check, message, device) =
            (subject.to_owned(), check.into(), message.to_string(), DeviceKind::Cpu);
        Self {
            subject,
            library,
            check,
            device,
            status,
            message,
            rule,
            cure,
            repeat,
            file,
            line,
            comparison,
            sweep,
            evidence,
            picture,
            seconds,
        }
    }

    /// Says that a part of a run is missing.
    pub(crate) fn hole(subject: &str, message: impl ToString) -> Self {
        Self::plain(subject, "completeness", Status::Error, message)
    }

    /// "suite.toml:12"
    pub(crate) fn place(&self) -> Option<String> {
        Some(format!(
            "{}{}",
            self.file.as_ref()?,
            self.line.map(|it| format!(":{it}")).unwrap_or_default()
        ))
    }

    /// "FAIL determinism: maze on cpu"
    pub(crate) fn headline(&self) -> String {
        format!(
            "{} {}: {} on {}",
            self.status.to_string().to_uppercase(),
            self.check,
            self.subject,
            self.device
        )
    }

    /// What follows the message of a failure, each with its label.
    pub(crate) fn advice(&self) -> impl Iterator<Item = (&'static str, String)> {
        let parts = [
            ("at", self.place()),
            ("rule", self.rule.clone()),
            ("cure", self.cure.clone()),
            ("repeat", self.repeat.clone()),
        ];
        parts.into_iter().filter_map(|(label, text)| Some((label, text?)))
    }
}

/// One point of a comparison that is made at several values of something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepPoint {
    /// What the points of one plot share.
    pub series: String,
    /// What is varied.
    pub name: String,
    /// Its value here.
    pub value: f64,
}

impl SweepPoint {
    /// "error[n=8]"
    pub(crate) fn label(&self) -> String {
        format!("{}[{}={}]", self.series, self.name, self.value)
    }
}
