//! How much each check does.

use crate::registry::{Finding, FindingKind};

/// How much each check does with a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Each check does all that it can.
    Full,
    /// Checks use only small batches, and those that need large ones are left out.
    Quick,
    /// The subject is one of many variants, on which each check does its least.
    Brief,
    /// The subject is one batch of a soak, and only its first batch counts.
    Soak,
}

impl Effort {
    /// Skips the check in a quick run.
    pub(crate) fn require_large_batches(self) -> Result<(), Finding> {
        if self == Self::Quick {
            return Err(Finding::new(FindingKind::LeftOut, "left out of a quick run"));
        }
        Ok(())
    }

    /// How many of two batches, two poisons and the like a check tries.
    pub(crate) fn variety(self) -> usize {
        if self == Self::Brief { 1 } else { 2 }
    }
}
