//! How a fresh instance is run, and what it gave.

use scrutineer_host::device::Poison;

use super::batch::Batch;
use super::course::script::Script;
use super::course::source::SourceVariant;
use super::snapshot::Snapshot;

/// All that decides what a fresh instance gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunConfig {
    pub(crate) batch: Batch,
    /// What the outputs hold beforehand, unless they hold zeros.
    pub(crate) poison: Option<Poison>,
    /// The name of a parameter that has another value in all envs, and that value.
    pub(crate) param: Option<(String, f64)>,
    /// What a component is taken through, unless it is the usual steps.
    pub(crate) script: Option<Script>,
    /// What a component reads.
    pub(crate) source: SourceVariant,
}

impl From<&Batch> for RunConfig {
    fn from(batch: &Batch) -> Self {
        Self {
            batch: batch.clone(),
            poison: None,
            param: None,
            script: None,
            source: SourceVariant::AsRecorded,
        }
    }
}

impl RunConfig {
    /// A run of `batch` into outputs that hold `poison`.
    pub(crate) fn poisoned(batch: &Batch, poison: Poison) -> Self {
        Self { poison: Some(poison), ..batch.into() }
    }
}

/// What a fresh instance gave, and how to get it again.
#[derive(Debug)]
pub struct Baseline {
    pub(crate) config: RunConfig,
    pub(crate) snapshot: Snapshot,
}

impl Baseline {
    /// What the instance gave.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}
