//! What the batches of a soak came to. Soaks store these, so their JSON must stay readable.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::probes::yields::Yield;
use crate::registry::Finding;

/// What the batches that passed came to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// The envs that the plugin accepted, or that its pipeline did if it has one.
    pub yielded: Yield,
    /// For each check that passed, the valid envs in the batches in which it did.
    pub exercised: BTreeMap<String, u64>,
    /// For each check that found nothing to judge in a batch, why.
    pub idle: BTreeMap<String, Idle>,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.yielded += other.yielded;
        for (check, envs) in other.exercised {
            *self.exercised.entry(check).or_default() += envs;
        }
        self.idle.extend(other.idle);
    }
}

/// Why a check found nothing to judge in a batch. It is the check's result if no batch had any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Idle {
    /// The check was skipped, for this reason.
    Skip(String),
    /// The check gave this error.
    Error(String),
}

impl From<Idle> for Finding {
    fn from(idle: Idle) -> Self {
        match idle {
            Idle::Skip(reason) => Self::Skip(reason),
            Idle::Error(reason) => Self::Error(reason),
        }
    }
}
