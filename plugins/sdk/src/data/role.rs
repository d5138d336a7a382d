//! What a field is to an RL environment.

use crate::raw::*;

/// What a field of an [environment](crate::Declaration::environment) is, if it is neither an
/// observation nor [`TERMINAL`](crate::TERMINAL). With several agents, its first axis is theirs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Each agent's reward. A field called `reward` has this role without saying so.
    Reward,
    /// A `bool` for each agent, which ends its episode because time has run out.
    Truncation,
    /// A `bool` for each agent, which is set if it takes part in the next step. An agent that ends
    /// stays out until the episode is over.
    Alive,
    /// At an end, the last value of this observation in the episode that has ended. It is for an
    /// environment that resets in the [same step](crate::Resets::SameStep).
    FinalOf(String),
    /// A `bool` for each value of each element of this action, which is set if that is legal next.
    MaskOf(String),
    /// The value of this action that a good player would choose next.
    PolicyFor(String),
}

impl Role {
    /// The role that `code` names in the ABI, if any, where `about` is the name that it may need.
    pub fn from_code(code: u32, about: Option<String>) -> Option<Self> {
        match code {
            SCR_REWARD => Some(Self::Reward),
            SCR_TRUNCATION => Some(Self::Truncation),
            SCR_ALIVE => Some(Self::Alive),
            SCR_FINAL_OF => about.map(Self::FinalOf),
            SCR_MASK_OF => about.map(Self::MaskOf),
            SCR_POLICY_FOR => about.map(Self::PolicyFor),
            _ => None,
        }
    }

    /// The role's code in the ABI, and the name that it is about.
    pub(crate) fn code(&self) -> (u32, Option<&str>) {
        match self {
            Self::Reward => (SCR_REWARD, None),
            Self::Truncation => (SCR_TRUNCATION, None),
            Self::Alive => (SCR_ALIVE, None),
            Self::FinalOf(observation) => (SCR_FINAL_OF, Some(observation)),
            Self::MaskOf(action) => (SCR_MASK_OF, Some(action)),
            Self::PolicyFor(action) => (SCR_POLICY_FOR, Some(action)),
        }
    }
}
