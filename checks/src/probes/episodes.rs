//! Drives an environment until its episodes have ended, and sizes the checks' longer runs of one.

use std::mem;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::{Element, TERMINAL};

use super::locate::{first_bad_value, locate};
use crate::registry::{Finding, Location, fail_at};
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;

/// The episodes that each env must end.
const MIN_EPISODES: usize = 2;
/// The most steps of an environment that declares a limit, unless the user sets them.
const MAX_STEPS_WITH_LIMIT: usize = 10_000;
/// The most steps of an environment that declares no limit, unless the user sets them.
const MAX_STEPS_WITHOUT_LIMIT: usize = 1_000;
/// So many ends in a row, after longer episodes, keep the drive going.
const SUSPECT_ENDS: usize = 32;
/// So many ends in a row, after longer episodes, are no chance.
const STUCK_ENDS: usize = 256;
const MAX_BYTES_AT_ONCE: usize = 16 << 20;
/// The longest run that is repeated for comparing.
const MAX_COMPARED_STEPS: usize = 2_048;

/// What one long run of the first batch showed.
pub(crate) struct Episodes {
    pub(crate) steps: usize,
    /// For each env, the length of each episode that ended.
    pub(crate) lengths: Vec<Vec<usize>>,
    /// The first value that is not finite or not in its range.
    pub(crate) bad_value: Option<Finding>,
    /// The first episode that did not end, or did not start.
    pub(crate) bad_episode: Option<Finding>,
    /// For each env, the steps of the episode that it is in.
    running: Vec<usize>,
    frame_bytes: usize,
}

impl Episodes {
    /// The long run of the subject, which all of its checks share.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::drive(subject))
    }

    /// Makes a long run of the subject, whether or not one was made before.
    pub(crate) fn drive(subject: &Subject<'_>) -> Result<Self, Finding> {
        let batch = &subject.batches()[0];
        let mut player = Player::blocking(subject, batch)?;
        let start = player.play(&Script::start().look())?;
        if !start.layouts().any(is_terminal_flag) {
            fail_at!(
                Location::default().in_channel(TERMINAL),
                "an environment needs one `bool` for each env as its field `{TERMINAL}`"
            );
        }
        let mut run = Self {
            steps: 0,
            lengths: vec![Vec::new(); batch.envs()],
            // There is no reward before the first step.
            bad_value: first_bad_value(subject, &start, |layout| layout.name != "reward"),
            bad_episode: None,
            running: vec![0; batch.envs()],
            frame_bytes: start.byte_len(),
        };

        let max_steps = max_steps(subject);
        // A clock that is never started again shows only once the limit has passed.
        let limit = subject.declaration().max_steps.unwrap_or(0) as usize;
        let min_steps = 2 * limit + 2 * SUSPECT_ENDS;
        while run.steps < max_steps && run.bad_episode.is_none() {
            if run.steps >= min_steps && start.valid_envs().all(|env| run.has_restarted(env)) {
                break;
            }
            let wanted = (run.steps / 4).max(subject.schedule.steps);
            let more = wanted.min(run.frames_that_fit()).min(max_steps - run.steps);
            let played = player.play(&Script::default().steps(run.steps..run.steps + more))?;
            for frame in played.frames() {
                run.judge_step(subject, frame);
            }
        }
        Ok(run)
    }

    /// Whether an env has ended enough episodes, and is not stuck at an end.
    pub(crate) fn has_restarted(&self, env: usize) -> bool {
        self.lengths[env].len() >= MIN_EPISODES && self.odd_ends(env) < SUSPECT_ENDS
    }

    fn frames_that_fit(&self) -> usize {
        (MAX_BYTES_AT_ONCE / self.frame_bytes).max(1)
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

/// The most steps of a long run.
fn max_steps(subject: &Subject<'_>) -> usize {
    if subject.effort == Effort::Brief {
        return subject.schedule.steps;
    }
    let default = match subject.declaration().max_steps {
        Some(_) => MAX_STEPS_WITH_LIMIT,
        None => MAX_STEPS_WITHOUT_LIMIT,
    };
    subject.schedule.max_steps.unwrap_or(default)
}

/// For an environment, a number of steps that takes every env well past the end of an episode, and
/// past step `min_step`. For any other plugin, the usual steps.
pub(crate) fn steps_past_an_end(subject: &Subject<'_>, min_step: usize) -> usize {
    let schedule = subject.schedule;
    let keeps_its_steps = subject.effort == Effort::Brief || schedule.is_driven_alike;
    if !subject.declaration().is_environment || keeps_its_steps {
        return schedule.steps;
    }
    let Ok(run) = Episodes::of(subject) else { return schedule.steps };
    let first_ends = run.lengths.iter().filter_map(|lengths| lengths.first().copied());
    let last_end = first_ends.fold(min_step, usize::max);
    (last_end + last_end / 4 + 8)
        .min(schedule.max_steps.unwrap_or(MAX_COMPARED_STEPS))
        .min(run.frames_that_fit())
        .max(schedule.steps)
}

/// Runs `check` on the subject, which for an environment then takes [`steps_past_an_end`].
pub(crate) fn past_an_end<T>(
    subject: &Subject<'_>,
    min_step: usize,
    check: impl FnOnce(&Subject<'_>) -> T,
) -> T {
    let steps = steps_past_an_end(subject, min_step);
    if steps == subject.schedule.steps {
        return check(subject);
    }
    let mut longer = subject.fresh();
    longer.schedule.steps = steps;
    longer.process = subject.process.clone();
    check(&longer)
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
    driven_alike.schedule.steps = steps;
    driven_alike.schedule.is_driven_alike = true;
    check(&driven_alike)
}
