//! What the adapter of an interpreted environment sees, and its fields do not show.

use std::fmt;
use std::sync::Arc;

use crate::registry::Finding;

/// A broken rule, such as a result of the wrong type.
#[derive(Clone, Debug)]
pub struct Complaint {
    /// The check that is about the rule.
    pub check: &'static str,
    /// What is wrong. The kit adds the env and the step.
    pub finding: Finding,
}

/// The envs of one instance, as their adapter has them.
pub trait WitnessedEnvs: Send + Sync {
    /// The complaints about an env since it was last asked. It is asked after each judged step.
    fn take_complaints(&self, env: usize) -> Vec<Complaint>;

    /// The numbers of all the actions that the user's policy takes next. After an end it has none.
    fn ask_policy(&self, env: usize) -> Result<Vec<f64>, Finding>;
}

/// The adapter of an interpreted environment, as the checks know it.
#[derive(Clone)]
pub struct Witness {
    /// Gives the envs of the instance that has just been built.
    pub take_new_envs: fn() -> Arc<dyn WitnessedEnvs>,
    /// What messages call each agent.
    pub agent_names: Arc<[String]>,
    /// Whether the user has given a policy.
    pub has_policy: bool,
}

impl fmt::Debug for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Witness").finish_non_exhaustive()
    }
}
