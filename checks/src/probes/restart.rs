//! Compares an env that starts again after a long history with a fresh one, over a long future.

use scrutineer_host::Error;
use scrutineer_host::device::{Call, Event};

use super::compare::same_envs;
use super::course::played;
use super::episodes::reachable_limit;
use super::long_runs::{COMPONENT_STEPS, finished_drive};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::events::own_events;

/// How an env starts again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Reset,
    Regenerate,
}

/// A run in which all envs start again once.
#[derive(Clone, PartialEq)]
pub(crate) struct Restart {
    pub(crate) batch: Batch,
    /// The steps before the envs start again.
    pub(crate) history: usize,
    /// The steps that are compared afterwards.
    pub(crate) future: usize,
    /// Whether those take the actions of the history again, and not the ones that follow it.
    pub(crate) repeats_actions: bool,
}

impl Restart {
    /// For an environment's long variant, a restart just as the first episode of `env` ends.
    pub(crate) fn at_first_end(
        subject: &Subject<'_>,
        long: &Subject<'_>,
        env: usize,
    ) -> Result<Self, Finding> {
        let drive = finished_drive(subject)?;
        let batch = long.batches()[0].clone();
        let history = drive.first_episode_in(&batch, env);
        let mut future = long.schedule.steps;
        // If episodes end early, a clock that is left running shows only as it gets to the limit. It
        // may not count every step.
        if let Some(limit) = reachable_limit(subject)
            && history < limit
        {
            future = future.max((2 * limit).min(drive.steps));
        }
        Ok(Self { batch, history, future, repeats_actions: false })
    }

    /// For the long variant of a component that is no environment, a restart after a long run.
    pub(crate) fn after_a_long_run(long: &Subject<'_>) -> Self {
        let batch = long.batches()[0].clone();
        Self { batch, history: COMPONENT_STEPS, future: COMPONENT_STEPS, repeats_actions: false }
    }

    /// Fails unless the envs go on as those of a fresh instance. The message starts with
    /// `situation`.
    pub(crate) fn expect_fresh(
        &self,
        long: &Subject<'_>,
        way: Way,
        situation: &str,
    ) -> Result<(), Finding> {
        let first_step = if self.repeats_actions { 0 } else { self.history };
        let future = |past: Script| {
            // A reset must bring the result up to date at once.
            let script = if way == Way::Reset { past.look() } else { past };
            script.steps(first_step..first_step + self.future)
        };
        let want = played(long, &self.fresh_batch(long, way), future(Script::start()))?;
        let got = Player::blocking(long, &self.batch)?.play(&future(self.past(way)))?;
        long.expect_same(&got, &want, same_envs(&got), situation)
    }

    /// Whether a buffer that steps write still differs from a fresh instance's after a reset and
    /// the future's steps. A later step may then show that.
    pub(crate) fn leaves_a_trace(&self, long: &Subject<'_>) -> Result<bool, Finding> {
        let after_reset = self.written_bytes(long, self.past(Way::Reset))?;
        Ok(after_reset != self.written_bytes(long, Script::start())?)
    }

    fn past(&self, way: Way) -> Script {
        let all = vec![true; self.batch.envs()];
        let restart = match way {
            Way::Reset => Move::Reset(all),
            Way::Regenerate => Move::Regenerate(all),
        };
        Script::start().unseen(0..self.history).then(restart)
    }

    fn fresh_batch(&self, long: &Subject<'_>, way: Way) -> Batch {
        match way {
            Way::Reset => self.batch.clone(),
            Way::Regenerate => long.upstream.fixture.regenerated(&self.batch),
        }
    }

    /// What each buffer that the last step writes holds after `past` and the future's steps.
    fn written_bytes(&self, long: &Subject<'_>, past: Script) -> Result<Vec<Vec<u8>>, Finding> {
        let last_step = self.history + self.future - 1;
        let mut player = Player::blocking(long, &self.batch)?;
        player.play(&past.unseen(self.history..last_step))?;
        let stream = player.stream.clone();
        let (made, events) = stream.device().watch(|| player.make(&Move::Step(last_step)));
        made?;

        let mut contents = Vec::new();
        for Event { call, .. } in own_events(long, events) {
            let Call::Work(op) = call else { continue };
            for (buffer, _) in op.buffers().filter(|&(_, is_written)| is_written) {
                // A buffer that the step has freed again holds no state.
                match stream.read_bytes(buffer) {
                    Err(Error::UseAfterFree { .. }) => {}
                    bytes => contents.push(bytes?),
                }
            }
        }
        Ok(contents)
    }
}
