//! The seeds that have been tried, and what they gave.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use rangemap::RangeSet;
use scrutineer_checks::Tally;
use serde::{Deserialize, Serialize};

use crate::CheckResult;

pub(super) type Seeds = RangeSet<u64>;

const MOST_NAMED: usize = 8;

/// A range and its counts are only ever stored together, so none is lost or counted twice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Covered {
    pub(super) tried: Seeds,
    pub(super) tally: Tally,
    pub(super) failures: BTreeMap<u64, Vec<CheckResult>>,
}

impl AddAssign for Covered {
    fn add_assign(&mut self, other: Self) {
        self.tried.extend(other.tried);
        self.tally += other.tally;
        self.failures.extend(other.failures);
    }
}

impl Covered {
    /// With `last` tried too, which has shown that `seed` fails.
    pub(super) fn with_failure(mut self, last: u64, seed: u64, results: Vec<CheckResult>) -> Self {
        self.tried.insert(last..last + 1);
        self.failures.insert(seed, results);
        self
    }

    /// What must still be tried of `seeds` for the lowest `most_failures` to be known.
    pub(super) fn remaining(&self, seeds: &Seeds, most_failures: usize) -> Seeds {
        let end = self.failures.keys().nth(most_failures - 1).copied().unwrap_or(u64::MAX);
        let wanted = seeds.iter().map(|it| it.start..it.end.min(end)).filter(|it| !it.is_empty());
        wanted.flat_map(|it| Vec::from_iter(self.tried.gaps(&it))).collect()
    }
}

pub(super) fn set_of(range: Range<u64>) -> Seeds {
    Seeds::from_iter((!range.is_empty()).then_some(range))
}

pub(super) fn count(seeds: &Seeds) -> u64 {
    seeds.iter().map(|it| it.end - it.start).sum()
}

/// Part `index` of `parts`, which are in order and differ in size by at most one.
pub(super) fn part(seeds: &Seeds, index: usize, parts: usize) -> Seeds {
    let edge = |index| (u128::from(count(seeds)) * index as u128 / parts as u128) as u64;
    let (mut before, mut wanted, mut part) =
        (edge(index), edge(index + 1) - edge(index), Seeds::new());
    for range in seeds.iter() {
        let skipped = before.min(range.end - range.start);
        let taken = wanted.min(range.end - range.start - skipped);
        part.extend(set_of(range.start + skipped..range.start + skipped + taken));
        (before, wanted) = (before - skipped, wanted - taken);
    }
    part
}

/// "0 to 99, 200 to 299"
pub(super) fn spell(seeds: &Seeds) -> String {
    let named = seeds.iter().take(MOST_NAMED).map(|it| format!("{} to {}", it.start, it.end - 1));
    Vec::from_iter(named).join(", ") + if seeds.len() > MOST_NAMED { " and others" } else { "" }
}
