//! An RL environment that is written for one env, as a component.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Adapted;
use crate::calls::Builder;
use crate::data::{Channel, Element};
use crate::declaration::{Declaration, TERMINAL};
use crate::error::Result;
use crate::kernel::{Registration, Thread};
use crate::plugin::{Component, Instance};

/// Added to a seed for each further episode. Unlike a hash, it does not bring back the bits that an
/// environment drops, which would hide that. `scrutineer.h` has the same number.
const EPISODE_STRIDE: u64 = 0x9E37_79B9_7F4A_7C14;

/// One env of an RL environment. The closure of [`from_env`] is its init, and `Drop` its close.
///
/// It may keep its own heap state and random generator. `observation` starts as zeros and keeps
/// what the env leaves in it, and `action` is its own copy.
pub trait Environment: Send + 'static {
    /// An element of an observation.
    type Observation: Element;
    /// An element of an action: an integer for discrete actions, or a float for continuous ones.
    type Action: Element;

    /// Starts the episode of `seed`, as a fresh env would.
    fn reset(&mut self, seed: u64, observation: &mut [Self::Observation]);

    /// Takes one step.
    fn step(
        &mut self,
        action: &mut [Self::Action],
        observation: &mut [Self::Observation],
    ) -> Transition;
}

/// What a step gave, besides its observation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transition {
    /// The step's reward.
    pub reward: f32,
    /// Whether the step ended the episode, for any reason.
    pub terminal: bool,
}

/// What an [`Environment`] takes and gives.
#[derive(Clone, Debug)]
pub struct Spaces<O, A> {
    /// The name and shape of an observation, and its [range](Channel::within) if it has one.
    pub observation: Channel<O>,
    /// The name and shape of an action, and the range from which the kit draws actions.
    pub action: Channel<A>,
    /// The range of a reward. Its ends may be infinite.
    pub rewards: RangeInclusive<f32>,
    /// The most steps in an episode, unless they have no limit.
    pub max_steps: Option<u32>,
}

/// The code of [`from_env`].
pub struct Envs<E: Environment> {
    spaces: Spaces<E::Observation, E::Action>,
    init: Box<dyn Fn() -> E + Send + Sync>,
    resets_itself: bool,
}

/// Makes a component of an environment, with one that `init` gives for each env.
///
/// The component's input is the action, and its fields are the observation, `reward` and
/// `terminal`. Before the step after a terminal one, it resets the env with a new seed.
#[track_caller]
pub fn from_env<E: Environment>(
    spaces: Spaces<E::Observation, E::Action>,
    init: impl Fn() -> E + Send + Sync + 'static,
) -> Adapted<Envs<E>> {
    let max_steps = spaces.max_steps;
    Adapted::new::<E>(Envs { spaces, init: Box::new(init), resets_itself: false })
        .declaring(|declaration| declaration.environment(max_steps))
}

impl<E: Environment> Adapted<Envs<E>> {
    /// Says that `step` starts the next episode by itself. The adapter then leaves that to it, so
    /// that it is checked too.
    pub fn resets_itself(mut self) -> Self {
        self.code.resets_itself = true;
        self
    }
}

/// One env, with what the adapter keeps for it between steps.
struct EnvState<E: Environment> {
    env: E,
    observation: Vec<E::Observation>,
    action: Vec<E::Action>,
    /// The seed of the current episode.
    seed: u64,
    is_over: bool,
}

impl<E: Environment> EnvState<E> {
    fn new(env: E, observation_len: usize, action_len: usize) -> Self {
        let observation = zeros(observation_len);
        let action = zeros(action_len);
        Self { env, observation, action, seed: 0, is_over: false }
    }

    fn start_episode(&mut self, seed: u64) {
        self.seed = seed;
        self.is_over = false;
        self.env.reset(seed, &mut self.observation);
    }
}

/// The envs of one instance, which its two kernels share.
struct Batch<E: Environment> {
    states: Vec<Mutex<EnvState<E>>>,
    seed_mask: u64,
    resets_itself: bool,
}

impl<E: Environment> Batch<E> {
    fn reset(&self, env: usize, seed: u64, observation: &mut [E::Observation]) {
        let mut state = self.lock(env);
        state.start_episode(seed & self.seed_mask);
        observation.copy_from_slice(&state.observation);
    }

    fn step(
        &self,
        env: usize,
        action: &[E::Action],
        observation: &mut [E::Observation],
    ) -> Transition {
        let state = &mut *self.lock(env);
        if state.is_over && !self.resets_itself {
            let next_seed = state.seed.wrapping_add(EPISODE_STRIDE);
            state.start_episode(next_seed & self.seed_mask);
        }
        state.action.copy_from_slice(action);
        let transition = state.env.step(&mut state.action, &mut state.observation);
        state.is_over = transition.terminal;
        observation.copy_from_slice(&state.observation);
        transition
    }

    fn lock(&self, env: usize) -> MutexGuard<'_, EnvState<E>> {
        self.states[env].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<E: Environment> Component for Adapted<Envs<E>> {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Envs { spaces, init, resets_itself } = &self.code;
        let action = b.bound_input(spaces.action.clone())?;
        let observation = b.output(spaces.observation.clone())?;
        let reward = b.output(reward_channel(&spaces.rewards))?;
        let terminal = b.output(Channel::<bool>::new(TERMINAL))?;
        let seeds = b.seeds()?;

        let mut states = Vec::with_capacity(b.envs());
        for _ in 0..b.envs() {
            let state = EnvState::new(init(), observation.row_len(), action.row_len());
            states.push(Mutex::new(state));
        }
        let batch =
            Arc::new(Batch { states, seed_mask: self.seed_mask(), resets_itself: *resets_itself });
        let reset = b.handle.kernel(reset_kernel(Arc::clone(&batch))?)?;
        let step = b.handle.kernel(step_kernel(batch)?)?;

        let caller = self.caller;
        let instance = Instance::new(move |ctx| {
            caller.launch(ctx, step, (action, observation, reward, terminal))
        });
        Ok(instance.with_reset(move |ctx, mask| {
            caller.launch(ctx, reset, (mask, seeds, observation, reward, terminal))
        }))
    }
}

/// The field `reward`. A channel's range must be finite, so infinite ends are clamped.
fn reward_channel(rewards: &RangeInclusive<f32>) -> Channel<f32> {
    let least = rewards.start().max(f32::MIN);
    let greatest = rewards.end().min(f32::MAX);
    Channel::new("reward").within(least, greatest)
}

fn reset_kernel<E: Environment>(batch: Arc<Batch<E>>) -> Result<Registration> {
    let reset = move |thread: Thread,
                      selected: &bool,
                      seed: &u64,
                      observation: &mut [E::Observation],
                      reward: &mut f32,
                      terminal: &mut bool| {
        if *selected {
            batch.reset(thread.env, *seed, observation);
            *reward = 0.0;
            *terminal = false;
        }
    };
    Registration::per_thread("reset", reset)
}

fn step_kernel<E: Environment>(batch: Arc<Batch<E>>) -> Result<Registration> {
    let step = move |thread: Thread,
                     action: &[E::Action],
                     observation: &mut [E::Observation],
                     reward: &mut f32,
                     terminal: &mut bool| {
        let transition = batch.step(thread.env, action, observation);
        *reward = transition.reward;
        *terminal = transition.terminal;
    };
    Registration::per_thread("step", step)
}

fn zeros<T: Element>(len: usize) -> Vec<T> {
    vec![T::default(); len]
}
