//! Deals the items of a run out to shards, and records what each shard was to do.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{CheckResult, Report};
use crate::error::Error;
use crate::options::{Options, Shard};

/// What a shard's report says of its part in the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ShardRecord {
    pub(super) shard: Shard,
    /// A digest of the version, the options and all that the whole run judges.
    #[serde(rename = "plan")]
    pub(super) run_digest: String,
    /// The number of items in the whole run.
    #[serde(rename = "units")]
    pub(super) total_items: usize,
    /// The number of results of each item of this shard.
    #[serde(rename = "results")]
    pub(super) result_counts: Vec<usize>,
}

/// The items of a run that fall to this process. With no shard, that is all of them.
pub(crate) struct ShardPlan<T> {
    pub(crate) items: Vec<T>,
    record: Option<ShardRecord>,
}

impl<T> ShardPlan<T> {
    /// `identity` must be the same in every shard of one run, and differ between runs.
    pub(crate) fn new(options: &Options, all: Vec<T>, identity: impl Serialize) -> Self {
        let Some(shard) = options.shard else { return Self { items: all, record: None } };
        let shared_options = Options { shard: None, jobs: None, ..options.clone() };
        let run = (env!("CARGO_PKG_VERSION"), shared_options, identity);
        let digest = xxh3_64(&serde_json::to_vec(&run).unwrap_or_default());
        let record = ShardRecord {
            shard,
            run_digest: format!("{digest:016x}"),
            total_items: all.len(),
            result_counts: Vec::new(),
        };
        let items = all.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        Self { items, record: Some(record) }
    }

    /// `results` has a list for each item.
    pub(crate) fn report(
        &self,
        results: Vec<Vec<CheckResult>>,
        note: Option<String>,
    ) -> Result<Report, Error> {
        let mut record = self.record.clone();
        if let Some(record) = &mut record {
            record.result_counts = results.iter().map(Vec::len).collect();
        }
        let results: Vec<_> = results.into_iter().flatten().collect();
        if results.is_empty() && record.is_none() {
            return Err(Error::usage(
                "nothing is selected: no selected check applies to these plugins",
            ));
        }
        Ok(Report { shard: record, ..Report::new(results, note.into_iter().collect()) })
    }
}
