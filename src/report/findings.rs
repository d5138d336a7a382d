//! The failures of a report, each cause with what follows from it.

use std::collections::HashMap;

use scrutineer_checks::FindingKind;
use scrutineer_checks::internal::counted;

use super::{CheckResult, Report};
use crate::text::shortened;

const MAX_CAUSES_NAMED: usize = 5;
const MAX_GIST_LETTERS: usize = 120;

/// A failure or an error that follows from no other.
pub(super) struct RootFinding<'a> {
    pub(super) root: &'a CheckResult,
    /// The failures and errors that follow from it.
    pub(super) effects: Vec<&'a CheckResult>,
    /// The number of checks that were not run because of it.
    not_run: usize,
}

impl RootFinding<'_> {
    /// What follows the root's message, each with its label.
    #[cfg(feature = "reports")]
    pub(super) fn advice(&self) -> Vec<(&'static str, String)> {
        let mut advice = self.root.advice();
        advice.extend(self.effect_lines().into_iter().map(|line| ("effect", line)));
        advice
    }

    /// A line for each result that follows from the root.
    pub(super) fn effect_lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.effects.iter().map(|effect| self.line_of(effect)).collect();
        if self.not_run > 0 {
            lines.push(format!("{} not run", counted(self.not_run, "check")));
        }
        lines
    }

    fn line_of(&self, effect: &CheckResult) -> String {
        let CheckResult { status, check, device, .. } = effect;
        let gist = shortened(effect.message.lines().next().unwrap_or_default(), MAX_GIST_LETTERS);
        if *device == self.root.device {
            format!("{status} {check}: {gist}")
        } else {
            format!("{status} {check} on {device}: {gist}")
        }
    }
}

/// Names a check of one subject of one file.
type Key<'a> = (&'a Option<String>, &'a str, &'a str);

fn key<'a>(result: &'a CheckResult, check: &'a str) -> Key<'a> {
    (&result.file, &result.subject, check)
}

impl Report {
    /// Every failure and error, either as a root or under one.
    pub(super) fn findings(&self) -> Vec<RootFinding<'_>> {
        let new_root = |root| RootFinding { root, effects: Vec::new(), not_run: 0 };
        let mut findings = Vec::new();
        let mut roots = HashMap::new();
        let (effects, causes): (Vec<_>, Vec<_>) =
            self.failures().partition(|failure| failure.caused_by.is_some());
        for cause in causes {
            roots.entry(key(cause, &cause.check)).or_insert(findings.len());
            findings.push(new_root(cause));
        }
        for effect in effects {
            // The check that it points to may not have run.
            match effect.caused_by.as_ref().and_then(|cause| roots.get(&key(effect, cause))) {
                Some(&root) => findings[root].effects.push(effect),
                None => {
                    roots.entry(key(effect, &effect.check)).or_insert(findings.len());
                    findings.push(new_root(effect));
                }
            }
        }
        let not_run = self.iter().filter(|result| result.kind == Some(FindingKind::NotRun));
        for skip in not_run.filter(|result| result.status.is_ok()) {
            if let Some(&root) =
                skip.caused_by.as_ref().and_then(|cause| roots.get(&key(skip, cause)))
            {
                findings[root].not_run += 1;
            }
        }
        findings
    }
}

/// Names the checks of the roots, as in "causes: determinism, memory.leaks", if there are any.
pub(super) fn name_causes(findings: &[RootFinding<'_>]) -> Option<String> {
    let mut names = Vec::new();
    for finding in findings {
        let name = name_of(finding.root);
        if !names.contains(&name) {
            names.push(name);
        }
        if names.len() > MAX_CAUSES_NAMED {
            return Some(format!("causes: {} and more", names[..MAX_CAUSES_NAMED].join(", ")));
        }
    }
    match names.as_slice() {
        [] => None,
        [name] => Some(format!("cause: {name}")),
        _ => Some(format!("causes: {}", names.join(", "))),
    }
}

/// A crash or a hang has nothing to do with the rule of the check that met it.
fn name_of(root: &CheckResult) -> String {
    match root.kind {
        Some(FindingKind::Crashed) => format!("a crash in {}", root.check),
        Some(FindingKind::TimedOut) => format!("a hang in {}", root.check),
        _ => root.check.clone(),
    }
}
