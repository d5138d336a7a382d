//! How a fresh instance is run, and what it gave.

use scrutineer_host::device::Poison;

use crate::probes::course::{Script, Twist};
use crate::{Batch, Snapshot};

/// All that decides what a fresh instance gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub(crate) batch: Batch,
    /// What the outputs hold beforehand, unless zeros.
    pub(crate) poison: Option<Poison>,
    /// A parameter that is set to another value for all envs.
    pub(crate) param: Option<(String, f64)>,
    /// What a component is taken through, unless the usual steps.
    pub(crate) script: Option<Script>,
    pub(crate) twist: Twist,
}

impl From<&Batch> for Recipe {
    fn from(batch: &Batch) -> Self {
        Self { batch: batch.clone(), poison: None, param: None, script: None, twist: Twist::None }
    }
}

impl Recipe {
    pub(crate) fn poisoned(batch: &Batch, poison: Poison) -> Self {
        Self { poison: Some(poison), ..batch.into() }
    }
}

/// What a fresh instance gave, and how to get it again.
pub(crate) struct Baseline {
    pub(crate) recipe: Recipe,
    pub(crate) snapshot: Snapshot,
}
