//! How many envs are valid, and what rejects the others.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use scrutineer_host::Program;
use serde::{Deserialize, Serialize};

use crate::registry::Finding;

/// What some generations came to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Yield {
    /// The envs that were generated.
    pub envs: u64,
    /// The envs that are valid.
    pub valid: u64,
    /// For each fail bit, the envs that have it.
    pub rejected: BTreeMap<String, u64>,
}

impl Yield {
    /// Counts the envs of the program's last generation.
    pub(crate) fn of(program: &Program) -> Result<Self, Finding> {
        let masks = program.fail_masks()?;
        let mut rejected = BTreeMap::new();
        for bit in program.fail_bits() {
            let envs = masks.iter().filter(|&mask| mask & bit.mask != 0).count();
            *rejected.entry(bit.name.clone()).or_default() += envs as u64;
        }
        let valid = program.validity()?.into_iter().filter(|&is_valid| is_valid).count();
        Ok(Self { envs: program.envs() as u64, valid: valid as u64, rejected })
    }

    /// A clause to append for each rule that rejects any env, as in "; `too_short` rejects 3".
    pub fn reasons(&self) -> String {
        let rejecting = self.rejected.iter().filter(|(_, envs)| **envs > 0);
        rejecting.map(|(rule, envs)| format!("; `{rule}` rejects {envs}")).collect()
    }
}

impl AddAssign for Yield {
    fn add_assign(&mut self, other: Self) {
        self.envs += other.envs;
        self.valid += other.valid;
        for (rule, envs) in other.rejected {
            *self.rejected.entry(rule).or_default() += envs;
        }
    }
}
