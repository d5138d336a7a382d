//! Turns a failure in the middle of much play into one that a few actions repeat.

use std::slice;

use super::game::Game;
use super::record::{Record, Turn};
use super::referee::{Referee, Rule};
use super::shrink::shrink;
use super::terms::Terms;
use crate::probes::long_runs::makes_long_runs;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::play::{Play, Replay};
use crate::subject::sample::Sample;

/// The most numbers in the actions of a failure that is given a replay.
const MAX_NUMBERS: usize = 1 << 22;

/// Judges each frame of one env, from that of its reset on.
pub(crate) type Judge<'j> = Box<dyn FnMut(Sample<'_>) -> Result<(), Finding> + 'j>;

/// A failure as it was found, and the seed and the actions that led to it.
#[derive(Clone)]
pub(crate) struct Incident {
    pub(crate) finding: Finding,
    pub(crate) replay: Replay,
}

/// The first env of a batch of replays to fail.
pub(super) struct Failure {
    pub(super) env: usize,
    pub(super) finding: Finding,
    /// Every action that the env took.
    pub(super) play: Play,
}

/// Runs replays to see whether they fail as an incident did.
pub(super) struct Retrial<'r> {
    subject: &'r Subject<'r>,
    pub(super) terms: &'r Terms,
    new_judge: &'r dyn Fn() -> Judge<'r>,
    original: &'r Finding,
}

impl Record {
    /// Fails, with the fewest actions that are found to do so, if play has broken `rule`.
    pub(crate) fn require(&self, subject: &Subject<'_>, rule: Rule) -> Result<(), Finding> {
        let Some(incident) = self.incidents.get(&rule) else { return Ok(()) };
        let new_judge = || judge_of(subject, &self.terms, rule, incident.replay.play.steps());
        if rule != Rule::Restart {
            return Err(incident.explain(subject, &self.terms, &new_judge));
        }
        // Only random actions show that an env is stuck, so those must stay.
        let retrial = Retrial::of(incident, subject, &self.terms, &new_judge);
        let has_actions = incident.replay.play.steps() > 0;
        let alone = has_actions.then(|| retrial.alone(&incident.replay, incident.steps()));
        Err(alone.flatten().unwrap_or_else(|| incident.finding.clone()))
    }
}

/// A judge of one rule. The actions of its env are random from step `random_from` on.
fn judge_of<'j>(
    subject: &'j Subject<'_>,
    terms: &'j Terms,
    rule: Rule,
    random_from: usize,
) -> Judge<'j> {
    let mut state: Option<(Record, Referee)> = None;
    Box::new(move |Sample { frame, env }| {
        let turn = Turn { frame, env, play: &Play::default() };
        if let Some((record, referee)) = &mut state {
            record.step(subject, referee, turn);
        }
        let (record, _) = state.get_or_insert_with(|| {
            let mut record = Record::new(terms.clone(), frame);
            let referee = record.start(subject, turn, random_from);
            (record, referee)
        });
        record.incidents.get(&rule).map_or(Ok(()), |incident| Err(incident.finding.clone()))
    })
}

impl Incident {
    /// The steps up to the failure.
    fn steps(&self) -> usize {
        self.finding.at.step.map_or(0, |step| step + 1)
    }

    /// The failure of its env alone, with shrunk actions. If the env does not fail alone, it is the
    /// failure as it was found.
    pub(crate) fn explain<'e>(
        &'e self,
        subject: &'e Subject<'e>,
        terms: &'e Terms,
        new_judge: &'e dyn Fn() -> Judge<'e>,
    ) -> Finding {
        let retrial = Retrial::of(self, subject, terms, new_judge);
        let numbers = self.steps() * terms.space().width();
        let can_replay = makes_long_runs(subject) && (1..=MAX_NUMBERS).contains(&numbers);
        let explained = can_replay.then(|| {
            let seed = self.replay.seed;
            let mut play = retrial.first_failure(slice::from_ref(&self.replay), self.steps())?.play;
            // The user's own replay is shown as it was given.
            if subject.upstream.fixture.replay.is_none() {
                play = shrink(&retrial, seed, play);
            }
            let steps = play.steps();
            retrial.alone(&Replay::new(seed, play), steps)
        });
        explained.flatten().unwrap_or_else(|| self.finding.clone())
    }
}

impl<'r> Retrial<'r> {
    fn of(
        incident: &'r Incident,
        subject: &'r Subject<'r>,
        terms: &'r Terms,
        new_judge: &'r dyn Fn() -> Judge<'r>,
    ) -> Self {
        Self { subject, terms, new_judge, original: &incident.finding }
    }

    /// The most envs that it runs at once.
    pub(super) fn envs(&self) -> usize {
        self.subject.envs()
    }

    pub(super) fn is_interpreted(&self) -> bool {
        self.subject.declaration().interpreted
    }

    /// The failure of one replay, with its actions in the message.
    fn alone(&self, replay: &Replay, steps: usize) -> Option<Finding> {
        let finding = self.first_failure(slice::from_ref(replay), steps)?.finding;
        Some(with_actions(finding, &replay.play))
    }

    /// The first failure within `steps` steps, if that is like the original.
    pub(super) fn first_failure(&self, replays: &[Replay], steps: usize) -> Option<Failure> {
        let mut plays = vec![Play::default(); replays.len()];
        let finding = self.play(replays, steps, &mut plays).err()?;
        let env = finding.at.env.filter(|_| finding.is_like(self.original))?;
        Some(Failure { env, finding, play: plays.into_iter().nth(env)? })
    }

    /// Judges each step, and adds its actions to `plays`.
    fn play(&self, replays: &[Replay], steps: usize, plays: &mut [Play]) -> Result<(), Finding> {
        let mut game = Game::start(self.subject, &Batch::of_replays(replays))?;
        let mut judges: Vec<_> = replays.iter().map(|_| (self.new_judge)()).collect();
        loop {
            for env in game.frame.valid_envs() {
                judges[env](game.frame.sample(env))?;
            }
            if game.steps == steps {
                return Ok(());
            }
            let stepped = game.step();
            for (env, play) in plays.iter_mut().enumerate() {
                play.push(&game.taken(self.terms.space(), env));
            }
            stepped?;
        }
    }
}

/// Adds a sentence that lists the actions.
pub(super) fn with_actions(finding: Finding, play: &Play) -> Finding {
    finding.with_sentence(format_args!("Actions: {}", play.summary()))
}
