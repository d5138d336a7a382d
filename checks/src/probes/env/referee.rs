//! Follows the episodes and the agents of one env, and says which rules its flags break.

use std::mem;

use scrutineer_sdk::Resets;

use super::tally::Tally;
use super::terms::Terms;
use crate::subject::course::roles::{Flags, Link};
use crate::subject::row::Fault;
use crate::subject::snapshot::Snapshot;

/// So many ends in a row, after longer episodes, keep a drive going.
pub(crate) const SUSPECT_ENDS: usize = 32;
/// So many ends in a row under random actions, after longer episodes, are no chance.
pub(crate) const STUCK_ENDS: usize = 256;
/// Time does not run out in so many random steps in a row, just after an episode as long as that.
const STUCK_TRUNCATIONS: usize = 16;

/// Something that one step of one env can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rule {
    /// A value is not finite, or not in its range.
    Bounds,
    /// An episode goes past its limit.
    Limit,
    /// No episode starts after an end.
    Restart,
    /// An agent comes or goes as none may.
    Agents,
    /// A mask leaves no legal action.
    Mask,
    /// This agent's episode is terminal at the limit. That is a fault only if it always is.
    TerminalAtLimit(usize),
    /// The adapter has a complaint for the check with this name.
    Complaint(&'static str),
}

/// A rule that a field of one env breaks.
pub(super) struct Breach {
    pub(super) rule: Rule,
    pub(super) field: usize,
    pub(super) fault: Fault,
}

/// What is known of one agent in the present episode.
#[derive(Clone, Copy, Default)]
pub(crate) struct Agent {
    /// The steps that it has taken since its start.
    pub(super) steps: usize,
    /// Whether it takes part in the next step.
    pub(super) is_alive: bool,
    /// Whether it took part in the last step.
    pub(super) has_acted: bool,
    /// The step at which it ended, if it has.
    pub(super) ended_at: Option<usize>,
    /// Whether its first step may have been spent on a reset.
    has_spare_step: bool,
    /// If it was last truncated after a long episode, how often that has happened again in a row.
    repeated_truncations: Option<usize>,
}

/// The state of one env's episodes.
#[derive(Clone)]
pub(crate) struct Referee {
    pub(super) agents: Vec<Agent>,
    /// The length of each episode that has ended. One ends when each of its agents has.
    pub(crate) lengths: Vec<usize>,
    /// The steps of the present episode.
    pub(super) running: usize,
    /// Whether the last step ended every agent that was left.
    pub(super) is_over: bool,
    /// The steps since the env was reset from outside.
    steps: usize,
    /// The first step whose action is random. Other actions may well end every episode at once.
    random_from: usize,
}

impl Referee {
    /// A referee of an env that has just been reset.
    pub(super) fn new(terms: &Terms, frame: &Snapshot, env: usize, random_from: usize) -> Self {
        let mut referee = Self {
            agents: vec![Agent::default(); terms.roles().agents],
            lengths: Vec::new(),
            running: 0,
            is_over: false,
            steps: 0,
            random_from,
        };
        referee.start_episode(&terms.roles().flags(frame, env));
        referee
    }

    fn start_episode(&mut self, flags: &Flags<'_>) {
        self.is_over = false;
        for (index, agent) in self.agents.iter_mut().enumerate() {
            *agent = Agent { is_alive: flags.is_alive(index), ..Agent::default() };
        }
    }

    /// Follows one step, and gives the rules that it broke.
    pub(super) fn follow(
        &mut self,
        terms: &Terms,
        frame: &Snapshot,
        env: usize,
        tally: &mut Tally,
    ) -> Vec<Breach> {
        self.steps += 1;
        let flags = terms.roles().flags(frame, env);
        if self.is_over && terms.resets == Some(Resets::NextStep) && !flags.is_over() {
            self.start_episode(&flags);
            return Vec::new();
        }
        self.running += 1;
        self.find_who_acted(terms, &flags);
        self.is_over = self.ends_every_agent(terms, &flags);

        let mut breaches = Vec::new();
        let seed = frame.batch().seeds()[env];
        for (index, agent) in self.agents.iter_mut().enumerate() {
            if agent.has_acted {
                agent.steps += 1;
                tally.count_step(terms, index, agent.steps, &flags, seed);
            }
        }
        self.judge_limit(terms, &flags, &mut breaches);
        breaches.extend(self.judge_comings_and_goings(terms, &flags));
        breaches.extend(self.judge_truncations(terms, &flags));
        self.note_ends(terms, &flags);

        let has_each_ended = self.agents.iter().all(|agent| agent.ended_at.is_some());
        if self.is_over || (terms.roles().alive.is_none() && has_each_ended) {
            tally.count_episode(self.running);
            self.lengths.push(mem::take(&mut self.running));
            self.agents.iter_mut().for_each(|agent| agent.ended_at = None);
            breaches.extend(self.judge_restart(terms, &flags));
        }
        breaches
    }

    fn find_who_acted(&mut self, terms: &Terms, flags: &Flags<'_>) {
        // A reset that is followed by a step at once does not show who starts the episode.
        let is_start_unseen = self.is_over && terms.resets != Some(Resets::SameStep);
        for (index, agent) in self.agents.iter_mut().enumerate() {
            agent.has_acted = match is_start_unseen {
                true => flags.is_alive(index) || flags.has_ended(index),
                false => agent.is_alive,
            };
        }
    }

    fn ends_every_agent(&self, terms: &Terms, flags: &Flags<'_>) -> bool {
        // After a reset in the same step, the living are those of the next episode.
        let may_have_reset = matches!(terms.resets, None | Some(Resets::SameStep));
        let is_done = |(index, agent): (usize, &Agent)| !agent.has_acted || flags.has_ended(index);
        flags.is_over() || (may_have_reset && self.agents.iter().enumerate().all(is_done))
    }

    fn judge_limit(&self, terms: &Terms, flags: &Flags<'_>, breaches: &mut Vec<Breach>) {
        let Some(limit) = terms.limit else { return };
        let field = terms.roles().terminal;
        let mut overdue = None;
        let mut has_any_timed_out = false;
        for (index, agent) in self.agents.iter().enumerate() {
            if !agent.has_acted || agent.steps < limit {
                continue;
            }
            has_any_timed_out |= flags.has_ended(index);
            if !flags.has_ended(index) && agent.steps == limit + usize::from(agent.has_spare_step) {
                overdue.get_or_insert(index);
            }
            if flags.is_terminal(index) && terms.roles().truncation.is_some() {
                let whose = terms.whose(index);
                let text = format!("{whose}`terminal` is set as the limit of {limit} steps is met");
                breaches.push(Breach::new(Rule::TerminalAtLimit(index), field, text));
            }
        }
        let Some(agent) = overdue else { return };
        breaches.push(if has_any_timed_out {
            let agent = terms.name(agent);
            let text = format!("the limit of {limit} steps ends other agents, but not {agent}");
            Breach::new(Rule::Agents, field, text)
        } else {
            let episode = self.lengths.len() + 1;
            let text = format!("episode {episode} has not ended within its limit of {limit} steps");
            Breach::new(Rule::Limit, field, text)
        });
    }

    fn judge_comings_and_goings(&self, terms: &Terms, flags: &Flags<'_>) -> Option<Breach> {
        let field = terms.roles().alive?;
        let text = self.agents.iter().enumerate().find_map(|(index, agent)| {
            let has_ended = flags.has_ended(index);
            if !flags.is_alive(index) {
                let has_vanished = agent.has_acted && !has_ended;
                return has_vanished
                    .then(|| format!("agent {index} leaves with no flag to end it"));
            }
            match agent.ended_at {
                _ if self.is_over => None,
                Some(step) => {
                    Some(format!("agent {index} is back, though it ended at step {step}"))
                }
                None if has_ended => Some(format!("agent {index} has ended, but is still alive")),
                None => None,
            }
        })?;
        Some(Breach::new(Rule::Agents, field, text))
    }

    /// Says so if a truncation sticks for a while. Another kind of end may well clear it again.
    fn judge_truncations(&mut self, terms: &Terms, flags: &Flags<'_>) -> Option<Breach> {
        let field = terms.roles().truncation.filter(|_| self.steps > self.random_from)?;
        let mut stuck = None;
        for (index, agent) in self.agents.iter_mut().enumerate() {
            let is_truncated =
                agent.has_acted && flags.has_ended(index) && !flags.is_terminal(index);
            agent.repeated_truncations = match agent.repeated_truncations {
                _ if !is_truncated => None,
                Some(times) => Some(times + 1),
                None => (agent.steps >= STUCK_TRUNCATIONS).then_some(0),
            };
            if agent.repeated_truncations == Some(STUCK_TRUNCATIONS) {
                stuck.get_or_insert(index);
            }
        }
        let whose = terms.whose(stuck?);
        let text = format!(
            "{whose}truncation has stayed set for {STUCK_TRUNCATIONS} steps since time ran out"
        );
        Some(Breach::new(Rule::Restart, field, text))
    }

    fn note_ends(&mut self, terms: &Terms, flags: &Flags<'_>) {
        let has_spare_step = match terms.resets {
            None => true,
            Some(Resets::NextStep) => !self.is_over,
            Some(_) => false,
        };
        for (index, agent) in self.agents.iter_mut().enumerate() {
            agent.is_alive = flags.is_alive(index);
            let has_ended = agent.has_acted && flags.has_ended(index);
            if has_ended {
                agent.ended_at = Some(self.steps - 1);
            }
            if has_ended || self.is_over {
                agent.steps = 0;
                agent.has_spare_step = has_spare_step;
            }
        }
    }

    /// Says so if the env does nothing but end episodes.
    fn judge_restart(&self, terms: &Terms, flags: &Flags<'_>) -> Option<Breach> {
        // Counting the odd ends is slow, so it is done only now and then.
        let is_due = self.lengths.len().is_multiple_of(SUSPECT_ENDS);
        let random_steps = self.steps.saturating_sub(self.random_from);
        if !is_due || random_steps < STUCK_ENDS || self.odd_ends() < STUCK_ENDS {
            return None;
        }
        let roles = terms.roles();
        let (field, state) = match roles.truncation {
            _ if flags.is_terminal(0) => (roles.terminal, "`terminal` is set"),
            Some(truncation) if flags.has_ended(0) => (truncation, "the truncation is set"),
            _ => (roles.terminal, "no agent goes on"),
        };
        let since = self.steps - 1 - self.odd_ends();
        let text = format!(
            "no episode has started since one ended at step {since}: {state} at every step"
        );
        Some(Breach::new(Rule::Restart, field, text))
    }

    /// The number of the last episodes that took one step each, unless that was usual before them.
    pub(crate) fn odd_ends(&self) -> usize {
        let lengths = &self.lengths;
        let Some(last_long) = lengths.iter().rposition(|&length| length > 1) else { return 0 };
        let short_before = lengths[..last_long].iter().filter(|&&length| length == 1).count();
        let is_usual = 2 * short_before > last_long;
        if is_usual { 0 } else { lengths.len() - 1 - last_long }
    }

    /// Says so if an agent that is to act has no legal value for some element of an action.
    pub(super) fn judge_masks(
        &self,
        terms: &Terms,
        frame: &Snapshot,
        env: usize,
    ) -> Option<Breach> {
        let flags = terms.roles().flags(frame, env);
        let is_to_act = |agent: usize| {
            let has_started_again = self.is_over && terms.resets == Some(Resets::SameStep);
            self.agents[agent].is_alive && (has_started_again || !flags.has_ended(agent))
        };
        for &Link { field, about: input } in &terms.roles().masks {
            let mask = frame.row_at(field, env);
            for (number, legal) in terms.space().split_mask(input, mask.bytes) {
                let agent = number.agent.unwrap_or(0);
                if is_to_act(agent) && legal.iter().all(|&flag| flag == 0) {
                    let whose = terms.whose(agent);
                    let text = format!("{whose}`{}` leaves no legal action", mask.layout.name);
                    return Some(Breach::new(Rule::Mask, field, text));
                }
            }
        }
        None
    }
}

impl Breach {
    fn new(rule: Rule, field: usize, text: String) -> Self {
        Self { rule, field, fault: text.into() }
    }
}
