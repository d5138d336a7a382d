//! Drives an environment until its episodes have ended, and the checks' longer runs of one.

use scrutineer_sdk::{Element, TERMINAL};

use super::Script;
use crate::{Finding, Snapshot, Subject};

/// Episodes that each env must end.
const EPISODES: usize = 2;
/// The most steps unless the user sets them: with a declared limit, and with none.
const MOST_STEPS: [usize; 2] = [10_000, 1_000];
/// So many ends in a row, after longer episodes, keep the drive going, and so many are no chance.
const SUSPECT: usize = 32;
const STUCK: usize = 256;
const MOST_BYTES_AT_ONCE: usize = 16 << 20;
/// The longest run that is repeated for comparing.
const MOST_COMPARED: usize = 2_048;

/// What one long run of the first batch showed.
#[derive(Default)]
pub(crate) struct Episodes {
    pub(crate) steps: usize,
    /// For each env, the length of each episode that ended.
    pub(crate) lengths: Vec<Vec<usize>>,
    /// The first value that is not finite or not in its range.
    pub(crate) stray: Option<String>,
    /// The first episode that did not end, or did not start.
    pub(crate) disorder: Option<String>,
    frame_bytes: usize,
}

impl Episodes {
    pub(crate) fn of(subject: &Subject<'_>) -> Result<Self, Finding> {
        let (batch, limit) = (&subject.batches()[0], subject.declaration().max_steps);
        let most = match subject.is_brief {
            true => subject.steps,
            false => subject.most_steps.unwrap_or(MOST_STEPS[usize::from(limit.is_none())]),
        };
        let mut player = subject.player(batch)?;
        let start = player.play(&Script::start().look())?;
        if !start
            .layouts()
            .any(|it| it.name == TERMINAL && it.element == bool::TYPE && it.row_len() == 1)
        {
            return Err(Finding::Fail(format!(
                "an environment needs one `bool` for each env as its field `{TERMINAL}`"
            )));
        }
        let mut run = Self {
            lengths: vec![Vec::new(); batch.envs()],
            frame_bytes: start.byte_len(),
            ..Self::default()
        };
        run.judge_values(subject, &start);
        let mut running = vec![0; batch.envs()];
        // A clock that is never started again shows only once the limit has passed.
        let least = limit.map_or(0, |it| 2 * it as usize) + 2 * SUSPECT;
        while run.steps < most
            && run.disorder.is_none()
            && (run.steps < least || !run.is_enough(&start))
        {
            let more =
                (run.steps / 4).max(subject.steps).min(run.frames_that_fit()).min(most - run.steps);
            for frame in
                player.play(&Script::default().steps(run.steps..run.steps + more))?.frames()
            {
                run.steps += 1;
                run.judge_values(subject, frame);
                frame
                    .valid_envs()
                    .for_each(|env| run.follow(subject, frame, env, &mut running[env]));
            }
        }
        Ok(run)
    }

    fn frames_that_fit(&self) -> usize {
        (MOST_BYTES_AT_ONCE / self.frame_bytes).max(1)
    }

    fn is_enough(&self, start: &Snapshot) -> bool {
        start.valid_envs().all(|env| self.has_restarted(env))
    }

    pub(crate) fn has_restarted(&self, env: usize) -> bool {
        self.lengths[env].len() >= EPISODES && self.odd_ends(env) < SUSPECT
    }

    /// The last episodes that took one step each, unless that was usual before them.
    fn odd_ends(&self, env: usize) -> usize {
        let lengths = &self.lengths[env];
        let Some(last_long) = lengths.iter().rposition(|&it| it > 1) else { return 0 };
        let is_usual = 2 * lengths[..last_long].iter().filter(|&&it| it == 1).count() > last_long;
        if is_usual { 0 } else { lengths.len() - 1 - last_long }
    }

    fn judge_values(&mut self, subject: &Subject<'_>, frame: &Snapshot) {
        let rows =
            frame.valid_envs().flat_map(|env| frame.specified(env).map(move |row| (env, row)));
        let rows = rows.filter(|(_, row)| self.steps > 0 || row.layout.name != "reward");
        if self.stray.is_none() {
            self.stray = subject.first_unlawful(frame, rows);
        }
    }

    fn follow(&mut self, subject: &Subject<'_>, frame: &Snapshot, env: usize, running: &mut usize) {
        let Some(flag) = frame.rows(env).find(|it| it.layout.name == TERMINAL) else { return };
        *running += 1;
        let (episode, is_end) = (self.lengths[env].len() + 1, flag.number() != 0.0);
        // One that resets in the step after an end counts that step too.
        let limit = subject.declaration().max_steps.map(|it| it as usize);
        let mut fault = limit
            .filter(|limit| !is_end && *running >= limit + usize::from(episode > 1))
            .map(|limit| {
                format!("episode {episode} has not ended within its limit of {limit} steps")
            });
        if is_end {
            self.lengths[env].push(std::mem::take(running));
            fault = (episode % SUSPECT == 0 && self.odd_ends(env) >= STUCK).then(|| {
                let since = self.steps - 1 - self.odd_ends(env);
                format!("no episode has started since one ended at step {since}: `{TERMINAL}` is set at every step")
            });
        }
        self.disorder =
            self.disorder.take().or(fault.map(|it| subject.locate(frame, env, flag.layout, &it)));
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn episodes(&self) -> Result<&Episodes, Finding> {
        self.known.episodes.get_or_init(|| Episodes::of(self)).as_ref().map_err(Clone::clone)
    }

    /// For an environment, steps that take every env well past the end of an episode, and past step
    /// `least`.
    pub(crate) fn steps_past_an_end(&self, least: usize) -> usize {
        let is_long = self.declaration().is_environment && !self.is_brief && !self.is_driven_alike;
        let Some(Ok(run)) = is_long.then(|| self.episodes()) else { return self.steps };
        let last_end =
            run.lengths.iter().filter_map(|it| it.first()).fold(least, |last, &it| last.max(it));
        (last_end + last_end / 4 + 8)
            .min(self.most_steps.unwrap_or(MOST_COMPARED))
            .min(run.frames_that_fit())
            .max(self.steps)
    }

    /// Runs `check` on the subject, which for an environment then takes that many steps.
    pub(crate) fn past_an_end<T>(&self, least: usize, check: impl FnOnce(&Self) -> T) -> T {
        match self.steps_past_an_end(least) {
            steps if steps == self.steps => check(self),
            steps => check(&Self {
                steps,
                isolation: self.isolation.clone(),
                ..self.with_unit(self.unit.clone())
            }),
        }
    }

    /// Runs `check` on a subject whose envs differ only in their seeds. An environment takes
    /// `steps` steps, with the same actions in every env.
    pub(crate) fn by_seed_alone<T>(&self, steps: usize, check: impl FnOnce(&Self) -> T) -> T {
        match self.is_component() {
            true => {
                check(&Self { steps, is_driven_alike: true, ..self.with_unit(self.unit.clone()) })
            }
            false => check(self),
        }
    }
}
