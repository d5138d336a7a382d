//! Drives an environment until its episodes have ended.

use std::mem;
use std::sync::Arc;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::{Element, TERMINAL};

use super::digests::with_digests;
use super::locate::{first_bad_value, locate};
use crate::registry::{Finding, Location, fail_at};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::player::Player;
use crate::subject::course::recorder::Recorder;
use crate::subject::course::script::Script;
use crate::subject::effort::Effort;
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
/// So many ends in a row, after longer episodes, keep the drive going.
const SUSPECT_ENDS: usize = 32;
/// So many ends in a row, after longer episodes, are no chance.
const STUCK_ENDS: usize = 256;

/// What the drive showed. That is one long run of the first batch, with no reset from outside.
pub(crate) struct Episodes {
    pub(crate) steps: usize,
    /// For each env, the length of each episode that ended.
    pub(crate) lengths: Vec<Vec<usize>>,
    /// The first value that is not finite or not in its range.
    pub(crate) bad_value: Option<Finding>,
    /// The first episode that did not end, or did not start.
    pub(crate) bad_episode: Option<Finding>,
    /// The run, for comparing with another.
    pub(crate) baseline: Arc<Baseline>,
    /// For each env, the steps of the episode that it is in.
    running: Vec<usize>,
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
        let mut run = Self::start(subject, start)?;

        while run.steps < max_steps && run.bad_episode.is_none() {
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
    fn start(subject: &Subject<'_>, frame: &Snapshot) -> Result<Self, Finding> {
        if !frame.layouts().any(is_terminal_flag) {
            fail_at!(
                Location::default().in_channel(TERMINAL),
                "an environment needs one `bool` for each env as its field `{TERMINAL}`"
            );
        }
        let batch = frame.batch();
        Ok(Self {
            steps: 0,
            lengths: vec![Vec::new(); batch.envs()],
            // There is no reward before the first step.
            bad_value: first_bad_value(subject, frame, |layout| layout.name != "reward"),
            bad_episode: None,
            baseline: Arc::new(Baseline { config: batch.into(), snapshot: frame.clone() }),
            running: vec![0; batch.envs()],
        })
    }

    /// The number of envs that were driven. They are the first of the batch.
    pub(crate) fn envs(&self) -> usize {
        self.lengths.len()
    }

    pub(crate) fn valid_envs(&self) -> impl Iterator<Item = usize> {
        self.baseline.snapshot.valid_envs()
    }

    /// The number of episodes that ended.
    pub(crate) fn ended(&self) -> usize {
        self.lengths.iter().map(Vec::len).sum()
    }

    /// The steps of an env's first episode, or of the whole drive if that did not end.
    pub(crate) fn first_episode(&self, env: usize) -> usize {
        self.lengths[env].first().copied().unwrap_or(self.steps)
    }

    /// The steps of the first episode of the env that has this seed, if one has.
    pub(crate) fn first_episode_of_seed(&self, seed: u64) -> Option<usize> {
        let seeds = self.baseline.config.batch.seeds();
        Some(self.first_episode(seeds.iter().position(|&other| other == seed)?))
    }

    /// Whether an env has ended enough episodes, and is not stuck at an end.
    pub(crate) fn has_restarted(&self, env: usize) -> bool {
        self.lengths[env].len() >= MIN_EPISODES && self.odd_ends(env) < SUSPECT_ENDS
    }

    /// The number of an env's last episodes that took one step each, unless that was usual before
    /// them.
    fn odd_ends(&self, env: usize) -> usize {
        let lengths = &self.lengths[env];
        let Some(last_long) = lengths.iter().rposition(|&length| length > 1) else { return 0 };
        let short_before = lengths[..last_long].iter().filter(|&&length| length == 1).count();
        let is_usual = 2 * short_before > last_long;
        if is_usual { 0 } else { lengths.len() - 1 - last_long }
    }

    fn judge_step(&mut self, subject: &Subject<'_>, frame: &Snapshot) {
        self.steps += 1;
        if self.bad_value.is_none() {
            self.bad_value = first_bad_value(subject, frame, |_| true);
        }
        let limit = subject.declaration().max_steps.map(|limit| limit as usize);
        for env in frame.valid_envs() {
            let Some(flag) = frame.rows(env).find(|row| row.layout.name == TERMINAL) else {
                continue;
            };
            self.running[env] += 1;
            let is_end = flag.number() != 0.0;
            let fault = if is_end { self.end_episode(env) } else { self.overrun(env, limit) };
            if let Some(fault) = fault
                && self.bad_episode.is_none()
            {
                self.bad_episode = Some(locate(subject, frame, env, flag.layout, fault));
            }
        }
    }

    /// Notes the end of an env's episode. Says so if the env does nothing but end episodes.
    fn end_episode(&mut self, env: usize) -> Option<String> {
        self.lengths[env].push(mem::take(&mut self.running[env]));
        // Counting the odd ends is slow, so it is done only now and then.
        if !self.lengths[env].len().is_multiple_of(SUSPECT_ENDS) || self.odd_ends(env) < STUCK_ENDS
        {
            return None;
        }
        let since = self.steps - 1 - self.odd_ends(env);
        Some(format!(
            "no episode has started since one ended at step {since}: `{TERMINAL}` is set at every \
             step"
        ))
    }

    /// Says so if an env's episode has reached its limit without an end.
    fn overrun(&self, env: usize, limit: Option<usize>) -> Option<String> {
        let limit = limit?;
        let episode = self.lengths[env].len() + 1;
        // An environment that resets in the step after an end counts that step too.
        let allowed = if episode > 1 { limit + 1 } else { limit };
        if self.running[env] < allowed {
            return None;
        }
        Some(format!("episode {episode} has not ended within its limit of {limit} steps"))
    }
}

fn is_terminal_flag(layout: &ChannelLayout) -> bool {
    layout.name == TERMINAL && layout.element == bool::TYPE && layout.row_len() == 1
}

/// The declared limit of an episode, if a drive is to get there.
pub(crate) fn reachable_limit(subject: &Subject<'_>) -> Option<usize> {
    let limit = subject.declaration().max_steps? as usize;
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
fn max_steps(subject: &Subject<'_>) -> usize {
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
