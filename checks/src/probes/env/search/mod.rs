//! Plays an environment better than chance does, to reach the states that a random drive does not.
//!
//! The search goes in rounds. In each, a fresh batch of envs plays from its reset, each env by a
//! plan of its own. What they reached decides the plans of the next round. It needs nothing of the
//! environment but that a seed and the same actions give the same again.

mod archive;
mod cells;
mod controller;
mod planner;
mod round;
mod scale;
pub(super) mod style;
mod table;

use std::mem;

use super::endings::Endings;
use super::features::Features;
use super::game::Game;
use super::incident::{Incident, Judge};
use super::record::{Record, Turn};
use super::referee::{STUCK_ENDS, SUSPECT_ENDS};
use crate::probes::batches::is_too_many;
use crate::probes::episodes::{Episodes, max_steps};
use crate::probes::footprint::device_bytes;
use crate::probes::long_runs::makes_long_runs;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::play::Replay;
use crate::subject::sample::Sample;
use planner::Planner;
use round::Length;

/// The most device memory of a round with more envs than the run's batches have.
const MAX_BYTES: usize = 32 << 20;
/// The most numbers in all actions of a round.
const MAX_NUMBERS: usize = 1 << 22;
/// The most steps of any round but the last.
const MAX_HORIZON: usize = 1_024;
/// The most steps of the last round.
const MAX_LONG_STEPS: usize = 20_000;

/// How far a search goes. Its steps are those of all envs together.
struct Budget {
    /// The envs of a round.
    envs: usize,
    rounds: usize,
    steps: usize,
    /// The search stops after so many steps with no longer life and nothing new.
    patience: usize,
    /// After so many steps, only a longer life keeps it going.
    steps_for_novelty: usize,
    /// The envs of the last round.
    long_envs: usize,
}

impl Budget {
    const NATIVE: Self = Self {
        envs: 32,
        rounds: 128,
        steps: 1_000_000,
        patience: 64_000,
        steps_for_novelty: 200_000,
        long_envs: 8,
    };
    /// In an interpreter, a step costs a hundred times as much, and an instance more still.
    const INTERPRETED: Self = Self {
        envs: 16,
        rounds: 24,
        steps: 60_000,
        patience: 16_000,
        steps_for_novelty: 30_000,
        long_envs: 4,
    };

    fn of(subject: &Subject<'_>) -> Self {
        if subject.declaration().interpreted { Self::INTERPRETED } else { Self::NATIVE }
    }
}

/// A rule of the user's own about each frame.
pub(crate) type Invariant<'i> = &'i dyn Fn(Sample<'_>) -> Result<(), Finding>;

/// What the random drive and the search showed together.
pub(crate) struct Search {
    pub(crate) record: Record,
    pub(crate) endings: Endings,
    /// The few plays that got furthest, each up to the end of its first episode.
    pub(crate) highlights: Vec<Replay>,
    /// The steps of all its envs together.
    pub(crate) env_steps: usize,
    /// The envs of a round.
    pub(crate) envs: usize,
    /// Whether an env of the search got through a second episode that had more than one step.
    pub(crate) has_restarted: bool,
    /// The failure that cut it short, such as a panic.
    accident: Option<Incident>,
}

impl Search {
    /// The search of the subject, which all of its checks share. A soak and a sweep make none, and
    /// get only what the drive showed.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::run(subject, &|_| Ok(())))
    }

    /// Searches again, and fails if any frame breaks `invariant`. Gives the steps of all envs.
    pub(crate) fn hold_to(
        subject: &Subject<'_>,
        invariant: Invariant<'_>,
    ) -> Result<usize, Finding> {
        let search = Self::run(subject, invariant)?;
        search.require_no_accident_under(subject, invariant)?;
        Ok(search.env_steps)
    }

    /// Fails with what cut the search short, if anything did.
    pub(crate) fn require_no_accident(&self, subject: &Subject<'_>) -> Result<(), Finding> {
        self.require_no_accident_under(subject, &|_| Ok(()))
    }

    fn require_no_accident_under(
        &self,
        subject: &Subject<'_>,
        invariant: Invariant<'_>,
    ) -> Result<(), Finding> {
        let Some(accident) = &self.accident else { return Ok(()) };
        let new_judge = || Box::new(invariant) as Judge<'_>;
        Err(accident.explain(subject, &self.record.terms, &new_judge))
    }

    /// The failure that cut it short, as it was found.
    pub(crate) fn accident(&self) -> Option<&Finding> {
        Some(&self.accident.as_ref()?.finding)
    }

    fn run(subject: &Subject<'_>, invariant: Invariant<'_>) -> Result<Self, Finding> {
        let drive = Episodes::of(subject)?;
        let mut search = Self {
            record: drive.record.clone(),
            endings: Endings::new(Features::choose(&drive.record)),
            highlights: Vec::new(),
            env_steps: 0,
            envs: subject.envs(),
            has_restarted: false,
            accident: None,
        };
        if !makes_long_runs(subject) {
            return Ok(search);
        }
        let mut searcher = Searcher { subject, drive, invariant, search: &mut search };
        let searched = match &subject.upstream.fixture.replay {
            Some(replay) => searcher.replay(replay),
            None => searcher.explore(),
        };
        match searched {
            Err(Stop::Unjudged(finding)) => return Err(finding),
            Err(Stop::Failed(incident)) => search.accident = Some(incident),
            Ok(()) => {}
        }
        Ok(search)
    }
}

/// Why a search ended early.
enum Stop {
    /// One env failed.
    Failed(Incident),
    Unjudged(Finding),
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::Unjudged(finding)
    }
}

impl Stop {
    /// The stop for a `finding` in a batch, where `replay_of` gives what led an env there.
    fn new(finding: Finding, replay_of: impl FnOnce(usize) -> Option<Replay>) -> Self {
        match finding.at.env.filter(|_| finding.is_failure()).and_then(replay_of) {
            Some(replay) => Self::Failed(Incident { finding, replay }),
            None => Self::Unjudged(finding),
        }
    }
}

/// A search that is under way.
struct Searcher<'s> {
    subject: &'s Subject<'s>,
    drive: &'s Episodes,
    invariant: Invariant<'s>,
    search: &'s mut Search,
}

impl Searcher<'_> {
    fn explore(&mut self) -> Result<(), Stop> {
        let terms = self.search.record.terms.clone();
        let allowed = max_steps(self.subject);
        let budget = Budget::of(self.subject);
        // An episode that misses its limit shows that one step later.
        let horizon =
            terms.limit.map_or(MAX_HORIZON, |limit| limit + 2).min(MAX_HORIZON).min(allowed);
        let width = terms.space().width().max(1);
        let envs = self.envs_that_fit(budget.envs)?.min(MAX_NUMBERS / (horizon * width)).max(2);
        self.search.envs = envs;

        let mut planner =
            Planner::new(self.subject, &terms, &self.search.endings.features, horizon);
        let mut last_progress = 0;
        for _ in 0..budget.rounds {
            let runs = self.play(planner.plans(envs), Length::OneEpisode { horizon }, &planner)?;
            let progress = planner.learn(runs);
            let steps = self.search.env_steps;
            if progress.has_longer_life
                || (progress.has_new_value && steps < budget.steps_for_novelty)
            {
                last_progress = steps;
            }
            let is_spent = steps >= budget.steps || steps - last_progress >= budget.patience;
            if is_spent || self.subject.effort == Effort::Quick {
                break;
            }
        }
        if self.subject.effort != Effort::Quick {
            let envs = envs.min(budget.long_envs);
            let steps = self.drive.steps.min(MAX_LONG_STEPS).min(MAX_NUMBERS / (envs * width));
            let runs = self.play(planner.long_plans(envs), Length::Exactly(steps), &planner)?;
            planner.learn(runs);
        }
        let highlights = planner.highlights(self.drive.record.tally.longest);
        self.go_on_at_random(&highlights)?;
        self.search.highlights = highlights;
        Ok(())
    }

    fn envs_that_fit(&self, wanted: usize) -> Result<usize, Finding> {
        let usual = self.subject.envs().min(wanted);
        if self.subject.effort == Effort::Quick {
            return Ok(usual);
        }
        match device_bytes(self.subject, &Batch::by_seed(0..wanted as u64)) {
            Ok(bytes) => Ok((wanted * MAX_BYTES / bytes.max(1)).clamp(usual, wanted)),
            Err(finding) if is_too_many(&finding) => Ok(usual),
            Err(finding) => Err(finding),
        }
    }

    /// Takes the user's replay in place of a search. What it shows comes before what the drive did.
    fn replay(&mut self, replay: &Replay) -> Result<(), Stop> {
        self.search.record.terms.space().require_fits(&replay.play)?;
        let of_drive = mem::take(&mut self.search.record.incidents);
        let highlights = vec![replay.clone()];
        let played = self.go_on_at_random(&highlights);
        for (rule, incident) in of_drive {
            self.search.record.incidents.entry(rule).or_insert(incident);
        }
        self.search.highlights = highlights;
        played
    }

    /// Plays each replay, and then random actions for long enough to show a flag that sticks.
    fn go_on_at_random(&mut self, replays: &[Replay]) -> Result<(), Stop> {
        let Some(longest) = replays.iter().map(|replay| replay.play.steps()).max() else {
            return Ok(());
        };
        let tail =
            (STUCK_ENDS + 2 * SUSPECT_ENDS).min(max_steps(self.subject).saturating_sub(longest));
        let Self { subject, invariant, search, .. } = self;
        let stop = |finding| Stop::new(finding, |env| replays.get(env).cloned());
        let mut game = Game::start(subject, &Batch::of_replays(replays)).map_err(stop)?;
        let mut referees = Vec::new();
        for (env, Replay { play, .. }) in replays.iter().enumerate() {
            let random_from =
                if self.drive.mostly_ends_at_once() { usize::MAX } else { play.steps() };
            let turn = Turn { frame: &game.frame, env, play };
            referees.push(search.record.start(subject, turn, random_from));
        }
        while game.steps < longest + tail {
            game.step().map_err(stop)?;
            for env in game.frame.valid_envs() {
                let turn = Turn { frame: &game.frame, env, play: &replays[env].play };
                search.record.step(subject, &mut referees[env], turn);
                invariant(game.frame.sample(env)).map_err(stop)?;
            }
            search.env_steps += replays.len();
        }
        Ok(())
    }
}
