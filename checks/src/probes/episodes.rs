//! Drives an environment with random actions until its episodes have ended.

use std::sync::Arc;

use super::digests::with_digests;
use super::env::record::{Record, Turn};
use super::env::referee::{Referee, Rule, STUCK_ENDS, SUSPECT_ENDS};
use super::env::terms::{Terms, step_limit};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::player::Player;
use crate::subject::course::recorder::Recorder;
use crate::subject::course::script::Script;
use crate::subject::effort::Effort;
use crate::subject::play::Play;
use crate::subject::snapshot::Snapshot;

/// The greatest limit of an episode that a drive gets to, unless the user sets its steps.
pub(crate) const MAX_LIMIT: usize = 1_000_000;
/// The episodes that each env must end.
const MIN_EPISODES: usize = 2;
/// The steps of an environment that declares no limit, if its episodes do not end sooner.
const STEPS_WITHOUT_LIMIT: usize = 10_000;
/// The least steps of a drive, since a fault need not show in the first short episodes.
const MIN_STEPS: usize = 1_000;
/// The most steps of a drive in a quick run.
const QUICK_STEPS: usize = 256;
/// A drive to a very high limit has only as many envs as take about so many steps together.
const MAX_ENV_STEPS: usize = 1 << 19;
const MIN_ENVS: usize = 2;

/// What the drive showed. That is one long run of the first batch, with no reset from outside.
pub(crate) struct Episodes {
    pub(crate) steps: usize,
    pub(crate) record: Record,
    /// The run, for comparing with another.
    pub(crate) baseline: Arc<Baseline>,
    referees: Vec<Referee>,
}

impl Episodes {
    /// The drive of the subject, which all of its checks share.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::drive(subject))
    }

    /// Drives the subject, whether or not that was done before.
    pub(crate) fn drive(subject: &Subject<'_>) -> Result<Self, Finding> {
        let subject = &with_digests(subject);
        let max_steps = max_steps(subject);
        let min_steps = min_steps(subject).min(max_steps);
        let batch = driven_batch(subject, min_steps);
        let mut player = Player::blocking(subject, &batch)?;
        let mut recorder = Recorder::new(subject.schedule.retention);
        player.play_into(&Script::start().look(), &mut recorder, |_| Ok(()))?;
        let start = recorder.latest().expect("the script reads a frame");
        let mut run = Self::start(subject, Terms::new(subject, player.contract()?), start);

        while run.steps < max_steps && !run.has_bad_episode() {
            if run.steps >= min_steps && run.valid_envs().all(|env| run.has_restarted(env)) {
                break;
            }
            let end = (run.steps + subject.schedule.steps).min(max_steps);
            let script = Script::default().steps(run.steps..end);
            player.play_into(&script, &mut recorder, |frame| {
                run.judge_step(subject, frame);
                Ok(())
            })?;
        }
        let script = Script::start().look().steps(0..run.steps);
        let config = RunConfig { script: Some(script), ..(&batch).into() };
        run.baseline = Arc::new(Baseline { config, snapshot: recorder.finish(&batch) });
        Ok(run)
    }

    /// A drive that has read only `frame`, before any step.
    fn start(subject: &Subject<'_>, terms: Terms, frame: &Snapshot) -> Self {
        let batch = frame.batch();
        let mut record = Record::new(terms, frame);
        let play = &Play::default();
        let start = |env| record.start(subject, Turn { frame, env, play }, 0);
        let referees = (0..batch.envs()).map(start).collect();
        let baseline = Arc::new(Baseline { config: batch.into(), snapshot: frame.clone() });
        Self { steps: 0, record, baseline, referees }
    }

    fn judge_step(&mut self, subject: &Subject<'_>, frame: &Snapshot) {
        self.steps += 1;
        let play = &Play::default();
        for env in frame.valid_envs() {
            self.record.step(subject, &mut self.referees[env], Turn { frame, env, play });
        }
    }

    /// Whether an episode did not end, or did not start.
    fn has_bad_episode(&self) -> bool {
        [Rule::Limit, Rule::Restart].iter().any(|rule| self.record.incidents.contains_key(rule))
    }

    /// The number of envs that were driven. They are the first of the batch.
    pub(crate) fn envs(&self) -> usize {
        self.referees.len()
    }

    /// The length of each episode of an env that ended.
    pub(crate) fn lengths(&self, env: usize) -> &[usize] {
        &self.referees[env].lengths
    }

    pub(crate) fn valid_envs(&self) -> impl Iterator<Item = usize> {
        self.baseline.snapshot.valid_envs()
    }

    /// The number of episodes that ended.
    pub(crate) fn ended(&self) -> usize {
        self.record.tally.episodes
    }

    /// The steps of an env's first episode, or of the whole drive if that did not end.
    pub(crate) fn first_episode(&self, env: usize) -> usize {
        self.lengths(env).first().copied().unwrap_or(self.steps)
    }

    /// The steps of the first episode of an env of another batch. That is as long as its play, or
    /// else as the first episode of the env of the drive that has its seed.
    pub(crate) fn first_episode_in(&self, batch: &Batch, env: usize) -> usize {
        if let Some(play) = batch.play(env) {
            return play.steps();
        }
        let seeds = self.baseline.config.batch.seeds();
        let own = seeds.iter().position(|&seed| seed == batch.seeds()[env]);
        own.map_or(self.steps, |own| self.first_episode(own))
    }

    /// Whether an env has ended enough episodes, and is not stuck at an end.
    pub(crate) fn has_restarted(&self, env: usize) -> bool {
        self.lengths(env).len() >= MIN_EPISODES && self.referees[env].odd_ends() < SUSPECT_ENDS
    }

    /// Whether most episodes ended at their first step.
    pub(crate) fn mostly_ends_at_once(&self) -> bool {
        let lengths = self.referees.iter().flat_map(|referee| &referee.lengths);
        2 * lengths.filter(|&&length| length == 1).count() > self.ended()
    }
}

/// The declared limit of an episode, if a drive is to get there.
pub(crate) fn reachable_limit(subject: &Subject<'_>) -> Option<usize> {
    let limit = step_limit(subject)?;
    (limit <= MAX_LIMIT || subject.schedule.max_steps.is_some()).then_some(limit)
}

/// The steps that a drive takes even if every env has ended its episodes.
fn min_steps(subject: &Subject<'_>) -> usize {
    // A clock that is never started again shows only once the limit has passed.
    let past_two_limits = 2 * reachable_limit(subject).unwrap_or(0) + 2 * SUSPECT_ENDS;
    // A soak finds rare faults by its many seeds.
    if subject.effort == Effort::Soak { past_two_limits } else { past_two_limits.max(MIN_STEPS) }
}

/// The most steps of a drive.
pub(super) fn max_steps(subject: &Subject<'_>) -> usize {
    if subject.effort == Effort::Brief {
        return subject.schedule.steps;
    }
    if let Some(steps) = subject.schedule.max_steps {
        return steps;
    }
    if subject.effort == Effort::Quick {
        return QUICK_STEPS;
    }
    STEPS_WITHOUT_LIMIT.max(min_steps(subject) + 2 * STUCK_ENDS)
}

/// The envs of a drive that takes at least `steps` steps. A soak drives all of its seeds.
fn driven_batch(subject: &Subject<'_>, steps: usize) -> Batch {
    let batch = &subject.batches()[0];
    if subject.effort == Effort::Soak || steps <= STEPS_WITHOUT_LIMIT {
        return batch.clone();
    }
    let envs = (MAX_ENV_STEPS / steps).max(MIN_ENVS);
    batch.pick(0..envs.min(batch.envs()))
}

/// Runs `check` on a subject whose envs differ only in their seeds. An environment takes `steps`
/// steps, with the same actions in every env.
pub(crate) fn by_seed_alone<T>(
    subject: &Subject<'_>,
    steps: usize,
    check: impl FnOnce(&Subject<'_>) -> T,
) -> T {
    if !subject.is_component() {
        return check(subject);
    }
    let mut driven_alike = subject.fresh();
    driven_alike.schedule.set_steps(steps);
    driven_alike.schedule.is_driven_alike = true;
    check(&driven_alike)
}
