//! Which checks run, and what is expected of them.

use std::collections::BTreeMap;

use scrutineer_host::Unknown;
use serde::{Deserialize, Serialize};

use crate::{Finding, Outcome, Status};

/// Lists of patterns. A check's exact name selects only that check; any other prefix that ends at
/// a dot (`hot_path`), or any prefix with `.*`, selects a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// The checks to report; all if empty.
    pub only: Vec<String>,
    /// Checks to report as skipped, each pattern with its reason.
    pub skip: BTreeMap<String, String>,
    /// Checks that fail if they are skipped. They run even if `only` leaves them out.
    pub require: Vec<String>,
    /// Checks that must fail, each exact name with its reason.
    pub expect_failure: BTreeMap<String, String>,
}

fn in_group(name: &str, group: &str) -> bool {
    name.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The `known` names that one pattern of a [`Selection`] selects.
pub fn expand_pattern<'a>(pattern: &str, known: &[&'a str]) -> Result<Vec<&'a str>, Unknown> {
    let exact = known.contains(&pattern);
    let group = pattern.strip_suffix(".*").unwrap_or(pattern);
    let selects = |name: &&str| if exact { *name == pattern } else { in_group(name, group) };
    let names: Vec<_> = known.iter().copied().filter(selects).collect();
    if names.is_empty() {
        let groups = known.iter().filter_map(|name| Some(name.rsplit_once('.')?.0));
        return Err(Unknown::new("check or group", pattern, known.iter().copied().chain(groups)));
    }
    Ok(names)
}

impl Selection {
    /// The same selection in exact names, given all that are `known`.
    pub fn resolve(&self, known: &[&str]) -> Result<Self, Unknown> {
        let names = |patterns: &[String]| {
            let groups = patterns.iter().map(|pattern| expand_pattern(pattern, known));
            Ok(groups
                .collect::<Result<Vec<_>, Unknown>>()?
                .concat()
                .into_iter()
                .map(str::to_owned)
                .collect())
        };
        let mut skip = BTreeMap::new();
        for (pattern, reason) in &self.skip {
            skip.extend(
                expand_pattern(pattern, known)?
                    .into_iter()
                    .map(|name| (name.to_owned(), reason.clone())),
            );
        }
        if let Some(inexact) =
            self.expect_failure.keys().find(|name| !known.contains(&name.as_str()))
        {
            return Err(Unknown::new("check with the exact name", inexact, known));
        }
        let expect_failure = self.expect_failure.clone();
        Ok(Self { only: names(&self.only)?, skip, require: names(&self.require)?, expect_failure })
    }

    /// Whether a resolved selection reports this check.
    pub fn reports(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().chain(&self.require).any(|listed| listed == name)
    }

    /// Whether a resolved selection runs this check.
    pub fn runs(&self, name: &str) -> bool {
        self.reports(name) && !self.skip.contains_key(name)
    }

    pub(crate) fn skip_message(&self, name: &str) -> Option<String> {
        self.skip.get(name).map(|reason| with_reason("skipped on request", reason))
    }

    /// The status and message of an outcome, given what is expected of the check.
    pub(crate) fn judge(&self, name: &str, outcome: Outcome) -> (Status, String) {
        let is_required = self.require.iter().any(|required| required == name);
        Status::of(outcome, self.expect_failure.get(name).map(String::as_str), is_required)
    }
}

impl Status {
    /// The status and message of an outcome, given any reason to `expect` a failure.
    pub fn of(outcome: Outcome, expect: Option<&str>, is_required: bool) -> (Self, String) {
        match (outcome, expect) {
            (Ok(message), None) => (Status::Pass, message),
            (Ok(_), Some(reason)) => {
                (Status::Fail, with_reason("passed, but was expected to fail", reason))
            }
            (Err(Finding::Fail(message) | Finding::Accident(message)), None) => {
                (Status::Fail, message)
            }
            (Err(Finding::Fail(message) | Finding::Accident(message)), Some(reason)) => {
                (Status::Xfail, format!("{}; {message}", with_reason("expected", reason)))
            }
            (Err(Finding::Skip(message)), _) if is_required => {
                (Status::Fail, format!("required, but not exercised: {message}"))
            }
            (Err(Finding::Skip(message)), _) => (Status::Skip, message),
            (Err(Finding::Error(message)), _) => (Status::Error, message),
        }
    }
}

fn with_reason(what: &str, reason: &str) -> String {
    if reason.is_empty() { what.to_owned() } else { format!("{what}: {reason}") }
}
