//! Counts what happened in all the episodes that were played.

use std::collections::BTreeSet;

use super::referee::Referee;
use super::terms::Terms;
use crate::probes::statistics::Rate;
use crate::subject::course::roles::Flags;
use crate::subject::snapshot::Snapshot;

/// No check asks whether something happened at more seeds than this.
const MAX_SEEDS: usize = 8;

/// How often something happened, and at some of which seeds.
#[derive(Clone, Default)]
pub(crate) struct Count {
    pub(crate) times: usize,
    pub(crate) seeds: BTreeSet<u64>,
}

impl Count {
    fn add(&mut self, seed: u64) {
        self.times += 1;
        if self.seeds.len() < MAX_SEEDS {
            self.seeds.insert(seed);
        }
    }
}

/// What happened to the agents that have one place in an env.
#[derive(Clone, Default)]
pub(crate) struct AgentTally {
    pub(crate) steps: usize,
    /// The steps whose reward was not zero.
    pub(crate) rewards: Count,
    /// The least and the greatest reward, once it has had a step.
    pub(crate) reward_range: Option<[f64; 2]>,
    /// The episodes that ended at the limit.
    pub(crate) time_outs: Count,
    /// Those of them that were terminal.
    pub(crate) terminal_time_outs: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    /// The episodes that ended.
    pub(crate) episodes: usize,
    /// The steps of the longest of them.
    pub(crate) longest: usize,
    pub(crate) agents: Vec<AgentTally>,
    /// How often a step was terminal, in the last quarter before the limit.
    pub(crate) late_ends: Rate,
}

impl Tally {
    pub(super) fn new(terms: &Terms) -> Self {
        Self { agents: vec![AgentTally::default(); terms.roles().agents], ..Self::default() }
    }

    /// The number of times that an agent's episode ended at the limit.
    pub(crate) fn time_outs(&self) -> usize {
        self.agents.iter().map(|agent| agent.time_outs.times).sum()
    }

    pub(super) fn count_episode(&mut self, steps: usize) {
        self.episodes += 1;
        self.longest = self.longest.max(steps);
    }

    /// Counts the step that makes an agent's episode `steps` long.
    pub(super) fn count_step(
        &mut self,
        terms: &Terms,
        agent: usize,
        steps: usize,
        flags: &Flags<'_>,
        seed: u64,
    ) {
        let tally = &mut self.agents[agent];
        tally.steps += 1;
        let Some(limit) = terms.limit else { return };
        let is_terminal = usize::from(flags.is_terminal(agent));
        if steps >= limit && flags.has_ended(agent) {
            tally.time_outs.add(seed);
            tally.terminal_time_outs += is_terminal;
        } else if (limit * 3 / 4..limit).contains(&steps) {
            self.late_ends.hits += is_terminal;
            self.late_ends.trials += 1;
        }
    }

    /// Counts the rewards of a step, if each of several agents has one.
    pub(super) fn count_rewards(
        &mut self,
        terms: &Terms,
        referee: &Referee,
        frame: &Snapshot,
        env: usize,
    ) {
        let Some(row) = terms.roles().reward.map(|field| frame.row_at(field, env)) else { return };
        if self.agents.len() == 1 || row.layout.row_len() != self.agents.len() {
            return;
        }
        for ((tally, agent), reward) in
            self.agents.iter_mut().zip(&referee.agents).zip(row.numbers())
        {
            if !agent.has_acted {
                continue;
            }
            let [least, greatest] = tally.reward_range.unwrap_or([reward; 2]);
            tally.reward_range = Some([least.min(reward), greatest.max(reward)]);
            if reward != 0.0 {
                tally.rewards.add(frame.batch().seeds()[env]);
            }
        }
    }
}
