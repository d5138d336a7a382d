//! One row of a report.

use std::collections::BTreeMap;

use scrutineer_checks::{
    About, AuthorLanguage, Comparison, Finding, FindingKind, Judgement, Location, Picture, Status,
    Symptom, Verdict,
};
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
    /// Where the check ran.
    pub device: DeviceKind,
    /// Whether the run judged only the CPU twin of the subject's hand-written CUDA code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_twin: bool,
    /// How the check ended.
    pub status: Status,
    /// What sort of finding there was. A pass has none, nor has a result that version 0.1 saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<FindingKind>,
    /// What was seen, where a check can fail in ways that have different consequences.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
    /// What was exercised, or what went wrong and where, or why the check was skipped.
    pub message: String,
    /// Where the finding is.
    #[serde(default, skip_serializing_if = "Location::is_unknown")]
    pub at: Location,
    /// The text of the line that `at` names, if its file was at hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The check's own numbers, such as how many envs it compared.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, u64>,
    /// The check that is about the root cause, if that is another one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<String>,
    /// The rule, if it was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The usual cure, if the rule was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// A command or call that repeats a failure or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// For a crash or a hang of a library, how to repeat it under a debugger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug: Option<String>,
    /// The suite or the test that asked for the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that suite or test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The numbers that were compared, and the margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The result's place in a sweep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<SweepPoint>,
    /// What the author of a test says that it rests on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub evidence: BTreeMap<String, String>,
    /// What differed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
    /// How long the check took.
    #[serde(default)]
    pub seconds: f64,
}

impl CheckResult {
    /// The name of the result that says whether every part of a run is there.
    pub(crate) const COMPLETENESS: &str = "completeness";

    pub(crate) fn new(subject: &str, device: DeviceKind, verdict: Verdict) -> Self {
        Self {
            subject: subject.to_owned(),
            library: None,
            check: verdict.check,
            device,
            only_twin: false,
            status: verdict.status,
            kind: verdict.kind,
            symptom: verdict.evidence.symptom,
            message: verdict.message,
            at: verdict.at,
            source: None,
            details: verdict.evidence.details,
            caused_by: verdict.caused_by,
            rule: None,
            cure: None,
            repeat: None,
            debug: None,
            file: None,
            line: None,
            comparison: verdict.evidence.comparison,
            sweep: None,
            evidence: BTreeMap::new(),
            picture: verdict.evidence.picture,
            seconds: verdict.seconds,
        }
    }

    /// A result on the CPU, of which nothing special is expected.
    pub(crate) fn of(subject: &str, check: impl Into<String>, judgement: Judgement) -> Self {
        Self::new(subject, DeviceKind::Cpu, Verdict::new(check, judgement))
    }

    /// Says that a part of a run is missing.
    pub(crate) fn incomplete(subject: &str, message: impl Into<String>) -> Self {
        Self::of(subject, Self::COMPLETENESS, Err(Finding::new(FindingKind::Incomplete, message)))
    }

    /// Adds the rule and the cure of a check's manual entry.
    pub(crate) fn with_advice(mut self, about: &About, language: AuthorLanguage) -> Self {
        self.rule = Some(about.rule.clone()).filter(|rule| !rule.is_empty());
        self.cure = Some(about.cure_for(language).to_owned()).filter(|cure| !cure.is_empty());
        self
    }

    /// Adds the rule and the cure only if that rule was broken. After a crash they would mislead.
    pub(crate) fn with_advice_if_broken(self, about: &About, language: AuthorLanguage) -> Self {
        if self.has_broken_rule() { self.with_advice(about, language) } else { self }
    }

    pub(crate) fn has_broken_rule(&self) -> bool {
        self.kind.is_some_and(FindingKind::breaks_rule)
    }

    /// The plugin's line and function, as in "maze.c:12 (`step`)".
    fn code(&self) -> Option<String> {
        let Location { function, definition, .. } = &self.at;
        let function = function.as_ref().filter(|_| definition.is_none());
        let line = self.at.main_line().map(|(file, line)| format!("{file}:{line}"));
        match (line, function) {
            (Some(line), Some(function)) => Some(format!("{line} (`{function}`)")),
            (None, Some(function)) => Some(format!("`{function}`")),
            (line, None) => line,
        }
    }

    /// Where the kernel is written, as in "`draw` at maze.rs:30".
    fn kernel(&self) -> Option<String> {
        let name = self.at.function.as_ref().or(self.at.kernel.as_ref())?;
        Some(format!("`{name}` at {}", self.at.definition.as_ref()?))
    }

    /// Where the result was asked for, as in "suite.toml:12".
    pub(crate) fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file.clone(),
        })
    }

    /// The line that opens a failure, as in "FAIL determinism: maze on cpu".
    pub(crate) fn headline(&self) -> String {
        let status = self.status.to_string().to_uppercase();
        format!("{status} {}: {} on {}", self.check, self.subject, self.device)
    }

    /// What follows the message of a failure, each with its label.
    pub(crate) fn advice(&self) -> Vec<(&'static str, String)> {
        let mut advice = self.explanation();
        if let Some(repeat) = &self.repeat {
            advice.push(("repeat", repeat.clone()));
        }
        advice.extend(self.debug.clone().map(|text| ("debug", text)));
        advice
    }

    /// The part of the advice that is prose.
    pub(super) fn explanation(&self) -> Vec<(&'static str, String)> {
        let parts = [
            ("at", self.place()),
            ("code", self.code()),
            ("source", self.source.clone()),
            ("kernel", self.kernel()),
            ("rule", self.rule.clone()),
            ("cure", self.cure.clone()),
        ];
        parts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

/// One point of a comparison that is made at several values of something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepPoint {
    /// The name that the points of one plot share.
    pub series: String,
    /// What is varied.
    pub name: String,
    /// The value that it has at this point.
    pub value: f64,
}

impl SweepPoint {
    /// The name of the point's result, as in "error[n=8]".
    pub(crate) fn label(&self) -> String {
        format!("{}[{}={}]", self.series, self.name, self.value)
    }
}
