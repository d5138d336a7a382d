//! What an environment has declared about its episodes.

use std::ops::Range;
use std::sync::Arc;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::Resets;

use crate::subject::Subject;
use crate::subject::course::actions::ActionSpace;
use crate::subject::course::roles::Roles;
use crate::subject::course::step_inputs::EnvContract;

/// All that an environment's play is judged by.
#[derive(Clone)]
pub(crate) struct Terms {
    contract: Arc<EnvContract>,
    /// The most steps in an episode.
    pub(crate) limit: Option<usize>,
    pub(crate) resets: Option<Resets>,
    /// It is empty unless the agents have names of their own.
    agent_names: Arc<[String]>,
}

impl Terms {
    pub(crate) fn new(subject: &Subject<'_>, contract: Arc<EnvContract>) -> Self {
        let witness = subject.upstream.fixture.witness.as_ref();
        let agent_names = witness.map(|witness| witness.agent_names.clone()).unwrap_or_default();
        let resets = subject.declaration().resets;
        Self { contract, limit: step_limit(subject), resets, agent_names }
    }

    pub(crate) fn roles(&self) -> &Roles {
        &self.contract.roles
    }

    pub(crate) fn space(&self) -> &ActionSpace {
        &self.contract.space
    }

    /// The part of a row of `len` items that is an agent's. It is all of a row that they share.
    pub(super) fn part_of(&self, agent: usize, layout: &ChannelLayout, len: usize) -> Range<usize> {
        let owners = self.roles().owners_of(layout);
        let share = len / owners;
        let start = agent % owners * share;
        start..start + share
    }

    /// Names an agent, as in "agent 2".
    pub(crate) fn name(&self, agent: usize) -> String {
        self.agent_names.get(agent).cloned().unwrap_or_else(|| format!("agent {agent}"))
    }

    /// Names an agent before a noun, as in "agent 2's ". One that is alone needs no name.
    pub(crate) fn whose(&self, agent: usize) -> String {
        if self.roles().agents == 1 { String::new() } else { format!("{}'s ", self.name(agent)) }
    }
}

/// The most steps in an episode, with the subject's parameters.
pub(crate) fn step_limit(subject: &Subject<'_>) -> Option<usize> {
    match subject.unit().params().find(|(param, _)| param.is_step_limit) {
        Some((_, steps)) => (steps >= 1.0).then_some(steps as usize),
        None => subject.declaration().max_steps.map(|steps| steps as usize),
    }
}
