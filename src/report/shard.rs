//! Splits a run into shards, and records what each was to do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{CheckResult, Report};
use crate::{Error, Options};

const MOST_SHARDS: usize = 4096;

/// One of the parts of a run, written as in `2/3`. The first is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index @ 1.., count @ ..=MOST_SHARDS)) if index <= count => {
                Ok(Self { index, count })
            }
            _ => Err(Error::Usage(format!(
                "a shard is I/N, with I from 1 to N and N at most {MOST_SHARDS}, not `{text}`"
            ))),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// Its places among the `units` of a run, which are dealt out in turn.
    pub(super) fn places(self, units: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index - 1..units).step_by(self.count)
    }
}

/// What a shard's report says of its part in the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) shard: Shard,
    /// A digest of the version, the options and all that the whole run judges.
    pub(super) plan: String,
    pub(super) units: usize,
    /// The number of results of each of its units.
    pub(super) results: Vec<usize>,
}

/// The units of a run that fall to this process.
pub(crate) struct Plan<U> {
    pub(crate) units: Vec<U>,
    share: Option<Share>,
}

impl<U> Plan<U> {
    /// `identity` must be the same in every shard of one run, and differ between runs.
    pub(crate) fn new(options: &Options, all: Vec<U>, identity: impl Serialize) -> Self {
        let Some(shard) = options.shard else { return Self { units: all, share: None } };
        let shared = Options { shard: None, jobs: None, ..options.clone() };
        let plan =
            serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), shared, identity)).unwrap_or_default();
        let share = Share {
            shard,
            plan: format!("{:016x}", xxh3_64(&plan)),
            units: all.len(),
            results: Vec::new(),
        };
        Self {
            units: all.into_iter().skip(shard.index - 1).step_by(shard.count).collect(),
            share: Some(share),
        }
    }

    /// `results` has those of each unit.
    pub(crate) fn report(
        self,
        results: Vec<Vec<CheckResult>>,
        notes: Vec<String>,
    ) -> Result<Report, Error> {
        let shard = self
            .share
            .map(|share| Share { results: results.iter().map(Vec::len).collect(), ..share });
        let report =
            Report { shard, ..Report::new(results.into_iter().flatten().collect(), notes) };
        if report.results.is_empty() && report.shard.is_none() {
            return Err(Error::Usage(
                "nothing is selected: no selected check applies to these plugins".into(),
            ));
        }
        Ok(report)
    }
}
