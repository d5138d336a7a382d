//! An RL environment that is written for one env, as a component.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Adapted;
use crate::kernel::Registration;
use crate::{
    Builder, Channel, Component, Declaration, Element, Instance, Kernel, Result, TERMINAL, Thread,
};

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
    /// Its reward.
    pub reward: f32,
    /// Whether it ended the episode, for any reason.
    pub terminal: bool,
}

/// What an [`Environment`] takes and gives.
#[derive(Clone, Debug)]
pub struct Spaces<O, A> {
    /// The name and shape of an observation, and its [range](Channel::within) if it has one.
    pub observation: Channel<O>,
    /// The same for an action. The kit draws actions from its range.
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
/// Its input is the action, and its fields are the observation, `reward` and `terminal`. Before the
/// step after a terminal one, it resets the env with a new seed.
#[track_caller]
pub fn from_env<E: Environment>(
    spaces: Spaces<E::Observation, E::Action>,
    init: impl Fn() -> E + Send + Sync + 'static,
) -> Adapted<Envs<E>> {
    let max_steps = spaces.max_steps;
    Adapted::new::<E>(Envs { spaces, init: Box::new(init), resets_itself: false })
        .declaring(|it| it.environment(max_steps))
}

impl<E: Environment> Adapted<Envs<E>> {
    /// Says that `step` starts the next episode by itself. The adapter then leaves that to it, so
    /// that it is checked too.
    pub fn resets_itself(mut self) -> Self {
        self.code.resets_itself = true;
        self
    }
}

struct Seat<E: Environment> {
    env: E,
    observation: Vec<E::Observation>,
    action: Vec<E::Action>,
    seed: u64,
    is_over: bool,
}

impl<E: Environment> Seat<E> {
    fn start(&mut self, seed: u64) {
        (self.seed, self.is_over) = (seed, false);
        self.env.reset(seed, &mut self.observation);
    }
}

fn take<T>(seats: &[Mutex<T>], thread: Thread) -> MutexGuard<'_, T> {
    seats[thread.env].lock().unwrap_or_else(PoisonError::into_inner)
}

impl<E: Environment> Component for Adapted<Envs<E>> {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Envs { spaces, init, resets_itself } = &self.code;
        let (action, observation) =
            (b.bound_input(spaces.action.clone())?, b.output(spaces.observation.clone())?);
        let reward = b.output(
            Channel::new("reward")
                .within(spaces.rewards.start().max(f32::MIN), spaces.rewards.end().min(f32::MAX)),
        )?;
        let (terminal, seeds) = (b.output(Channel::<bool>::new(TERMINAL))?, b.seeds()?);
        let seat = |_| {
            Mutex::new(Seat {
                env: init(),
                observation: zeros(observation.row_len()),
                action: zeros(action.row_len()),
                seed: 0,
                is_over: false,
            })
        };
        let seats: Arc<[_]> = (0..b.envs()).map(seat).collect();
        let (shared, bits, resets_itself, caller) =
            (Arc::clone(&seats), self.seed_mask(), *resets_itself, self.caller);

        let reset = move |thread: Thread,
                          selected: &bool,
                          seed: &u64,
                          observation: &mut [E::Observation],
                          reward: &mut f32,
                          terminal: &mut bool| {
            if *selected {
                let mut seat = take(&shared, thread);
                seat.start(seed & bits);
                observation.copy_from_slice(&seat.observation);
                (*reward, *terminal) = (0.0, false);
            }
        };
        let step = move |thread: Thread,
                         action: &[E::Action],
                         observation: &mut [E::Observation],
                         reward: &mut f32,
                         terminal: &mut bool| {
            let seat = &mut *take(&seats, thread);
            if seat.is_over && !resets_itself {
                seat.start(seat.seed.wrapping_add(EPISODE_STRIDE) & bits);
            }
            seat.action.copy_from_slice(action);
            Transition { reward: *reward, terminal: *terminal } =
                seat.env.step(&mut seat.action, &mut seat.observation);
            seat.is_over = *terminal;
            observation.copy_from_slice(&seat.observation);
        };
        let reset = Kernel::new(b.0.kernel(Registration::per_thread("reset", reset)?)?);
        let step = Kernel::new(b.0.kernel(Registration::per_thread("step", step)?)?);
        let instance = Instance::new(move |ctx| {
            caller.launch(ctx, step, (action, observation, reward, terminal))
        });
        Ok(instance.with_reset(move |ctx, mask| {
            caller.launch(ctx, reset, (mask, seeds, observation, reward, terminal))
        }))
    }
}

fn zeros<T: Element>(len: usize) -> Vec<T> {
    T::decode(&vec![0; len * size_of::<T>()]).expect("zeros are a value of every element")
}
