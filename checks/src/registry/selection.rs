//! Which checks run, and what is expected of them.

use std::collections::BTreeMap;

use scrutineer_host::Unknown;
use serde::{Deserialize, Serialize};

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

impl Selection {
    /// Expands each pattern to the exact names that it selects among those that are `known`.
    pub fn resolve(&self, known: &[&str]) -> Result<Self, Unknown> {
        let mut skip = BTreeMap::new();
        for (pattern, reason) in &self.skip {
            for name in expand_pattern(pattern, known)? {
                skip.insert(name.to_owned(), reason.clone());
            }
        }
        for name in self.expect_failure.keys() {
            if !known.contains(&name.as_str()) {
                return Err(Unknown::new("check with the exact name", name, known));
            }
        }
        Ok(Self {
            only: expand_all(&self.only, known)?,
            skip,
            require: expand_all(&self.require, known)?,
            expect_failure: self.expect_failure.clone(),
        })
    }

    /// Whether a resolved selection reports this check.
    pub fn reports(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == name) || self.requires(name)
    }

    /// Whether a resolved selection runs this check.
    pub fn runs(&self, name: &str) -> bool {
        self.reports(name) && !self.skip.contains_key(name)
    }

    /// Whether the selection requires this check by its exact name.
    pub fn requires(&self, name: &str) -> bool {
        self.require.iter().any(|required| required == name)
    }
}

/// The `known` names that one pattern of a [`Selection`] selects.
pub fn expand_pattern<'a>(pattern: &str, known: &[&'a str]) -> Result<Vec<&'a str>, Unknown> {
    if let Some(&exact) = known.iter().find(|&&name| name == pattern) {
        return Ok(vec![exact]);
    }
    let group = pattern.strip_suffix(".*").unwrap_or(pattern);
    let members: Vec<_> = known.iter().copied().filter(|name| is_in_group(name, group)).collect();
    if members.is_empty() {
        let groups = known.iter().filter_map(|name| Some(name.rsplit_once('.')?.0));
        return Err(Unknown::new("check or group", pattern, known.iter().copied().chain(groups)));
    }
    Ok(members)
}

fn expand_all(patterns: &[String], known: &[&str]) -> Result<Vec<String>, Unknown> {
    let mut names = Vec::new();
    for pattern in patterns {
        names.extend(expand_pattern(pattern, known)?.into_iter().map(str::to_owned));
    }
    Ok(names)
}

fn is_in_group(name: &str, group: &str) -> bool {
    name.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
