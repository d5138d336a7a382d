//! Takes each env of a batch through its episodes, whatever it is written in.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use super::EnvBuilder;
use super::builder::Purpose;
use crate::error::{Error, Result};
use crate::kernel::Rows;

/// Added to a seed for each further episode. Unlike a hash, it does not bring back the bits that an
/// environment drops, which would hide that.
const EPISODE_STRIDE: u64 = 0x9E37_79B9_7F4A_7C14;

/// For hosts: one env, with a buffer for each part that its [`EnvBuilder`] has.
#[doc(hidden)]
pub trait RawEnv: Send + 'static {
    /// Whether the code can touch no buffer of the host's but those that it is given.
    const KEEPS_TO_ITS_BUFFERS: bool;

    fn reset(&mut self, seed: u64) -> Result<()>;
    /// Starts an episode that follows an end. `seed` is one that the adapter has made for it.
    fn next_episode(&mut self, seed: u64) -> Result<()> {
        self.reset(seed)
    }
    fn step(&mut self) -> Result<()>;
    /// Keeps a copy of the env's state, in place of any earlier one.
    fn save(&mut self) -> Result<()>;
    /// Goes back to the copy, of which there is one.
    fn restore(&mut self) -> Result<()>;

    fn bytes(&self, part: usize) -> &[u8];
    fn set_bytes(&mut self, part: usize, bytes: &[u8]);
    fn clear(&mut self, part: usize);

    fn functions(&self) -> EnvFunctions {
        EnvFunctions::default()
    }
}

/// For hosts: the addresses of the functions that an env's author wrote. One that is unknown is null.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct EnvFunctions {
    pub reset: *const c_void,
    pub step: *const c_void,
    pub save: *const c_void,
    pub restore: *const c_void,
}

/// For hosts: what the adapter does between an env's steps.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpisodeRules {
    /// It clears the reward and the flags. After an end, it resets the env and then steps it.
    ResetAndStep,
    /// It clears the reward and the flags. After an end, it resets the env in place of a step.
    ResetInsteadOfStep,
    /// It only clears the reward and the flags.
    ClearFlags,
    /// It does nothing.
    LeaveAlone,
}

/// One env, with what the adapter keeps for it.
pub(super) struct EnvState<E> {
    env: E,
    episode: Episode,
    /// The episode and the row of each field, as they were when the env was last saved.
    saved: Option<(Episode, Vec<Vec<u8>>)>,
}

#[derive(Clone, Copy, Default)]
struct Episode {
    seed: u64,
    is_over: bool,
}

/// The envs of one instance, which its kernels share.
///
/// Each kernel's arguments are the fields, and then the actions of a step or else the mask. The
/// seeds come last. Only a reset reads them, but with them a crash or a hang names its seed.
pub(super) struct Batch<E> {
    states: Vec<Mutex<EnvState<E>>>,
    purposes: Vec<Purpose>,
    /// The parts that are no actions.
    fields: Vec<usize>,
    agents: usize,
    rules: EpisodeRules,
    seed_mask: u64,
}

/// What a kernel does with one env.
pub(super) type Method<E> = fn(&Batch<E>, &mut EnvState<E>, &mut Rows<'_>) -> Result<()>;

impl<E: RawEnv> Batch<E> {
    pub(super) fn new(
        builder: &EnvBuilder<'_>,
        envs: Vec<E>,
        rules: EpisodeRules,
        seed_mask: u64,
    ) -> Self {
        let purposes: Vec<_> = builder.parts.iter().map(|part| part.purpose).collect();
        let new_state = |env| EnvState { env, episode: Episode::default(), saved: None };
        Self {
            states: envs.into_iter().map(new_state).map(Mutex::new).collect(),
            fields: (0..purposes.len()).filter(|&part| purposes[part] != Purpose::Action).collect(),
            purposes,
            agents: builder.agents,
            rules,
            seed_mask,
        }
    }

    /// Calls `method` for the env that `rows` are of.
    pub(super) fn call(&self, method: Method<E>, rows: &mut Rows<'_>) -> Result<()> {
        let mut state = self.states[rows.env].lock().unwrap_or_else(PoisonError::into_inner);
        method(self, &mut state, rows)
    }

    /// Whether the mask of a kernel that has one selects the env.
    pub(super) fn is_selected(&self, rows: &Rows<'_>) -> bool {
        rows.read(self.fields.len())[0] != 0
    }

    /// The parts that have one of these purposes.
    fn parts<'s>(&'s self, purposes: &'s [Purpose]) -> impl Iterator<Item = usize> + 's {
        (0..self.purposes.len()).filter(|&part| purposes.contains(&self.purposes[part]))
    }

    fn clear_flags(&self, env: &mut E) {
        for part in self.parts(&[Purpose::Reward, Purpose::Terminal, Purpose::Truncation]) {
            env.clear(part);
        }
    }

    fn has_ended(&self, env: &E, agent: usize) -> bool {
        let mut flags = self.parts(&[Purpose::Terminal, Purpose::Truncation]);
        flags.any(|flag| env.bytes(flag)[agent] != 0)
    }

    fn goes_on(&self, env: &E, agent: usize) -> bool {
        let is_alive = self.parts(&[Purpose::Alive]).all(|alive| env.bytes(alive)[agent] != 0);
        is_alive && !self.has_ended(env, agent)
    }

    /// Whatever the env's `reset` writes to the reward or the flags is discarded.
    fn start_episode(
        &self,
        state: &mut EnvState<E>,
        seed: u64,
        start: fn(&mut E, u64) -> Result<()>,
    ) -> Result<()> {
        state.episode = Episode { seed: seed & self.seed_mask, is_over: false };
        self.clear_flags(&mut state.env);
        start(&mut state.env, state.episode.seed)?;
        self.clear_flags(&mut state.env);
        Ok(())
    }

    pub(super) fn reset(&self, state: &mut EnvState<E>, rows: &mut Rows<'_>) -> Result<()> {
        let seed = bytemuck::pod_read_unaligned(rows.read(self.fields.len() + 1));
        self.start_episode(state, seed, E::reset)?;
        self.publish(&state.env, rows);
        Ok(())
    }

    pub(super) fn step(&self, state: &mut EnvState<E>, rows: &mut Rows<'_>) -> Result<()> {
        use EpisodeRules::*;
        if state.episode.is_over && matches!(self.rules, ResetAndStep | ResetInsteadOfStep) {
            let seed = state.episode.seed.wrapping_add(EPISODE_STRIDE);
            self.start_episode(state, seed, E::next_episode)?;
            if self.rules == ResetInsteadOfStep {
                self.publish(&state.env, rows);
                return Ok(());
            }
        }
        let env = &mut state.env;
        if self.rules != LeaveAlone {
            self.clear_flags(env);
        }
        for (action, slot) in self.parts(&[Purpose::Action]).zip(self.fields.len()..) {
            env.set_bytes(action, rows.read(slot));
        }
        env.step()?;
        state.episode.is_over = !(0..self.agents).any(|agent| self.goes_on(env, agent));
        self.publish(env, rows);
        Ok(())
    }

    /// Copies the env's buffers to the result. A final observation is zeros except at an end.
    fn publish(&self, env: &E, rows: &mut Rows<'_>) {
        for (slot, &field) in self.fields.iter().enumerate() {
            rows.write(slot, |row| {
                row.copy_from_slice(env.bytes(field));
                if self.purposes[field] != Purpose::FinalObservation {
                    return;
                }
                let of_each_agent = row.chunks_mut(env.bytes(field).len() / self.agents);
                for (agent, observation) in of_each_agent.enumerate() {
                    if !self.has_ended(env, agent) {
                        observation.fill(0);
                    }
                }
            });
        }
    }

    pub(super) fn save(&self, state: &mut EnvState<E>, rows: &mut Rows<'_>) -> Result<()> {
        let result = (0..self.fields.len()).map(|slot| rows.read(slot).to_vec()).collect();
        state.saved = Some((state.episode, result));
        state.env.save()
    }

    /// The env's own buffers are left to the env, since it may keep state in them.
    pub(super) fn restore(&self, state: &mut EnvState<E>, rows: &mut Rows<'_>) -> Result<()> {
        let Some((episode, result)) = &state.saved else {
            return Err(Error::Failed("it was restored before it was ever saved".to_owned()));
        };
        state.episode = *episode;
        for (slot, saved) in result.iter().enumerate() {
            rows.write(slot, |row| row.copy_from_slice(saved));
        }
        state.env.restore()
    }
}
