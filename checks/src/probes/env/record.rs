//! Judges the steps of many envs, and keeps what they showed.

use std::collections::BTreeMap;

use super::incident::Incident;
use super::referee::{Breach, Referee, Rule};
use super::seen::Seen;
use super::tally::Tally;
use super::terms::Terms;
use super::values::bad_value;
use crate::probes::locate::{locate, locate_finding};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::course::witness::Complaint;
use crate::subject::play::{Play, Replay};
use crate::subject::snapshot::Snapshot;

/// One env of a frame, with the actions that were chosen for it so far. Any others were random.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'t> {
    pub(crate) frame: &'t Snapshot,
    pub(crate) env: usize,
    pub(crate) play: &'t Play,
}

/// What play has shown so far.
#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) terms: Terms,
    pub(crate) tally: Tally,
    pub(crate) seen: Vec<Seen>,
    /// The first breach of each rule.
    pub(crate) incidents: BTreeMap<Rule, Incident>,
}

impl Record {
    /// An empty record, for frames like `frame`.
    pub(crate) fn new(terms: Terms, frame: &Snapshot) -> Self {
        let tally = Tally::new(&terms);
        let seen = Seen::of_each(&terms, frame);
        Self { terms, tally, seen, incidents: BTreeMap::new() }
    }

    /// Judges an env that has just been reset. Its actions are random from step `random_from` on.
    pub(crate) fn start(
        &mut self,
        subject: &Subject<'_>,
        turn: Turn<'_>,
        random_from: usize,
    ) -> Referee {
        let referee = Referee::new(&self.terms, turn.frame, turn.env, random_from);
        if turn.frame.is_valid(turn.env) {
            self.judge_state(subject, &referee, turn);
        }
        referee
    }

    /// Judges a step of a valid env.
    pub(crate) fn step(&mut self, subject: &Subject<'_>, referee: &mut Referee, turn: Turn<'_>) {
        let Turn { frame, env, .. } = turn;
        for breach in referee.follow(&self.terms, frame, env, &mut self.tally) {
            self.keep(subject, breach, turn);
        }
        self.tally.count_rewards(&self.terms, referee, frame, env);
        self.judge_state(subject, referee, turn);
        let has_reward = referee.agents.iter().any(|agent| agent.has_acted);
        for seen in &mut self.seen {
            if has_reward || Some(seen.field) != self.terms.roles().reward {
                seen.add(frame, env);
            }
        }
    }

    fn judge_state(&mut self, subject: &Subject<'_>, referee: &Referee, turn: Turn<'_>) {
        if !self.incidents.contains_key(&Rule::Bounds)
            && let Some(breach) = bad_value(&self.terms, referee, turn.frame, turn.env)
        {
            self.keep(subject, breach, turn);
        }
        if let Some(breach) = referee.judge_masks(&self.terms, turn.frame, turn.env) {
            self.keep(subject, breach, turn);
        }
        let Some(moment) = turn.frame.moment() else { return };
        for Complaint { check, finding } in moment.take_complaints(turn.env) {
            let located = || locate_finding(subject, turn.frame.sample(turn.env), finding);
            self.keep_first(Rule::Complaint(check), turn, located);
        }
    }

    fn keep(&mut self, subject: &Subject<'_>, breach: Breach, turn: Turn<'_>) {
        let Turn { frame, env, .. } = turn;
        let layout = frame.row_at(breach.field, env).layout;
        self.keep_first(breach.rule, turn, || locate(subject, frame, env, layout, breach.fault));
    }

    fn keep_first(&mut self, rule: Rule, turn: Turn<'_>, finding: impl FnOnce() -> Finding) {
        let Turn { frame, env, play } = turn;
        self.incidents.entry(rule).or_insert_with(|| Incident {
            finding: finding(),
            replay: Replay::new(frame.batch().seeds()[env], play.clone()),
        });
    }
}
