//! The seeds that have been tried, and what they gave.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use rangemap::RangeSet;
use scrutineer_checks::internal::Tally;
use serde::{Deserialize, Serialize};

use crate::report::{Build, CheckResult};
use crate::runner::build::is_outdated;

pub(super) type Seeds = RangeSet<u64>;

const MAX_NAMED_RANGES: usize = 8;

/// The seeds that have been tried, with their counts and failures. They are only ever stored
/// together, so that none is lost or counted twice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Covered {
    pub(super) tried: Seeds,
    pub(super) tally: Tally,
    pub(super) failures: BTreeMap<u64, Vec<CheckResult>>,
    /// The files of code that ran these seeds.
    #[serde(default)]
    pub(super) build: Build,
}

impl AddAssign for Covered {
    fn add_assign(&mut self, other: Self) {
        self.tried.extend(other.tried);
        self.tally += other.tally;
        self.failures.extend(other.failures);
        self.build += other.build;
    }
}

impl Covered {
    /// Records that `seed` fails, and marks `last`, the seed whose run showed that, as tried.
    pub(super) fn with_failure(mut self, last: u64, seed: u64, results: Vec<CheckResult>) -> Self {
        self.tried.insert(last..last + 1);
        self.failures.insert(seed, results);
        self
    }

    /// The name of a file of code that is no longer the one that ran these seeds. `present` has the
    /// files that the plugin has loaded this time, which need not be all.
    pub(super) fn rebuilt_file(&self, present: &Build) -> Option<&str> {
        // The loader may find a library in another folder this time.
        let found_elsewhere = self.build.difference(present);
        found_elsewhere.or_else(|| {
            self.build.files().find(|file| is_outdated(file)).map(|file| file.name.as_str())
        })
    }

    /// Returns the `seeds` that must still be tried to know the lowest `max_failures` failures.
    pub(super) fn remaining(&self, seeds: &Seeds, max_failures: usize) -> Seeds {
        let end = self.failures.keys().nth(max_failures - 1).copied().unwrap_or(u64::MAX);
        let mut remaining = Seeds::new();
        for range in seeds.iter() {
            let wanted = range.start..range.end.min(end);
            if !wanted.is_empty() {
                remaining.extend(self.tried.gaps(&wanted));
            }
        }
        remaining
    }
}

/// Makes a set of a range, which may be empty.
pub(super) fn set_of(range: Range<u64>) -> Seeds {
    let mut seeds = Seeds::new();
    if !range.is_empty() {
        seeds.insert(range);
    }
    seeds
}

pub(super) fn count(seeds: &Seeds) -> u64 {
    seeds.iter().map(|range| range.end - range.start).sum()
}

/// Returns part `index` of `parts`, which are in order and differ in size by at most one.
pub(super) fn part(seeds: &Seeds, index: usize, parts: usize) -> Seeds {
    let total = u128::from(count(seeds));
    let seeds_before = |index: usize| (total * index as u128 / parts as u128) as u64;
    let mut to_skip = seeds_before(index);
    let mut to_take = seeds_before(index + 1) - to_skip;
    let mut part = Seeds::new();
    for range in seeds.iter() {
        let skipped = to_skip.min(range.end - range.start);
        let start = range.start + skipped;
        let taken = to_take.min(range.end - start);
        if taken > 0 {
            part.insert(start..start + taken);
        }
        to_skip -= skipped;
        to_take -= taken;
    }
    part
}

/// Names the first few ranges of `seeds`, as in "0 to 99, 200 to 299".
pub(super) fn describe(seeds: &Seeds) -> String {
    let named: Vec<String> = seeds
        .iter()
        .take(MAX_NAMED_RANGES)
        .map(|range| format!("{} to {}", range.start, range.end - 1))
        .collect();
    let mut text = named.join(", ");
    if seeds.len() > MAX_NAMED_RANGES {
        text += " and others";
    }
    text
}
