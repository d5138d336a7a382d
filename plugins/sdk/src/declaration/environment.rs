//! What an RL environment declares.

use super::Declaration;
use crate::raw::{SCR_BEFORE_NEXT_STEP, SCR_BY_CALLER, SCR_NEXT_STEP, SCR_SAME_STEP};

/// The field in which an [environment](Declaration::environment) says that an episode has ended. It
/// has a `bool` for each agent.
pub const TERMINAL: &str = "terminal";

/// When an environment starts its next episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[repr(u32)]
pub enum Resets {
    /// It does not reset itself, and must be reset after an end.
    ByCaller = SCR_BY_CALLER,
    /// The step that ends an episode also starts the next, and gives its first observation.
    SameStep = SCR_SAME_STEP,
    /// The step after an end ignores its action, and only starts the next episode.
    NextStep = SCR_NEXT_STEP,
    /// The step after an end starts the next episode, and then takes its action.
    BeforeNextStep = SCR_BEFORE_NEXT_STEP,
}

impl Resets {
    /// The way that `code` names in the ABI, if any.
    pub fn from_code(code: u32) -> Option<Self> {
        let all = [Self::ByCaller, Self::SameStep, Self::NextStep, Self::BeforeNextStep];
        all.into_iter().find(|&resets| resets as u32 == code)
    }
}

/// For RL environments.
impl Declaration {
    /// Declares an RL environment: a stateful component whose reset starts an episode from the
    /// env's seed, and whose `bool` field [`TERMINAL`] marks the step that ends one.
    /// [`from_env`](crate::from_env) makes one of code that is written for one env.
    pub fn environment(self, max_steps: Option<u32>) -> Self {
        Self { is_environment: true, max_steps, ..self.stateful() }
    }

    /// Says when an environment starts its next episode. One that does not say must do so by
    /// itself, in the step of an end or in the next.
    pub fn resets(self, resets: Resets) -> Self {
        Self { resets: Some(resets), ..self }
    }
}
