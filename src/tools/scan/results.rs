//! Turns what the files of a scan hold into the results of a report.

use std::collections::{HashMap, HashSet};

use scrutineer_checks::internal::counted;
use scrutineer_checks::{Finding, Pass};

use super::file::{File, Unreadable};
use super::rules::{Rule, Violation};
use super::types::Definitions;
use crate::CheckResult;

/// The subject of a result that is about the scan as a whole.
const ALL_FILES: &str = "all files";

/// Returns a result for each violation and unreadable file, and a pass for each unbroken rule.
pub(super) fn of_files(files: &[File]) -> Vec<CheckResult> {
    let definitions = definitions(files);
    let mut results = Vec::new();
    let mut tally = Tally::default();
    for file in files {
        let facts = match &file.facts {
            Ok(facts) => facts,
            Err(unreadable) => {
                results.push(error(file, unreadable));
                continue;
            }
        };
        if facts.source.is_some() {
            tally.rust_files += 1;
        }
        tally.code_blocks += facts.blocks.len();
        for violation in facts.violations(&definitions) {
            if file.allowed_lines.contains(&violation.line) {
                *tally.allowed.entry(violation.rule).or_default() += 1;
            } else {
                tally.broken.insert(violation.rule);
                results.push(failure(file, &violation));
            }
        }
    }
    if tally.rust_files + tally.code_blocks > 0 {
        results.extend(tally.passes());
    } else if results.is_empty() {
        let message = "the files hold no Rust code";
        results.push(CheckResult::of(ALL_FILES, "scan", Err(Finding::Error(message.to_owned()))));
    }
    results
}

fn definitions(files: &[File]) -> Definitions<'_> {
    let mut definitions = Definitions::default();
    for file in files {
        if let Ok(facts) = &file.facts
            && let Some(scope) = &facts.source
        {
            definitions.add(file.module(), scope);
        }
    }
    definitions
}

fn error(file: &File, unreadable: &Unreadable) -> CheckResult {
    let name = file.path.display().to_string();
    let result = CheckResult::of(&name, "scan", Err(Finding::Error(unreadable.cause.to_string())));
    CheckResult { file: Some(name), line: unreadable.line, ..result }
}

fn failure(file: &File, violation: &Violation) -> CheckResult {
    let Violation { line, rule, message } = violation;
    let name = file.path.display().to_string();
    let mut finding = Finding::Fail(format!("line {line}: {message}"));
    finding.at.file = Some(name.clone());
    finding.at.line = u32::try_from(*line).ok();
    let result = CheckResult::of(&name, rule.name(), Err(finding));
    CheckResult {
        file: Some(name),
        line: Some(*line),
        rule: Some(rule.statement().to_owned()),
        cure: Some(rule.cure().to_owned()),
        ..result
    }
}

/// How much was scanned, and how each rule fared.
#[derive(Default)]
struct Tally {
    rust_files: usize,
    code_blocks: usize,
    broken: HashSet<Rule>,
    /// For each rule, the number of violations that a comment allows.
    allowed: HashMap<Rule, usize>,
}

impl Tally {
    fn passes(&self) -> impl Iterator<Item = CheckResult> {
        let unbroken = Rule::ALL.into_iter().filter(|rule| !self.broken.contains(rule));
        unbroken.map(|rule| self.pass(rule))
    }

    fn pass(&self, rule: Rule) -> CheckResult {
        let files = counted(self.rust_files, "Rust file");
        let blocks = counted(self.code_blocks, "code block");
        let mut message = format!("none in {files} and {blocks}");
        if let Some(count) = self.allowed.get(&rule) {
            message += &format!(", but for {count} allowed");
        }
        CheckResult::of(ALL_FILES, rule.name(), Ok(Pass::new(message)))
    }
}
