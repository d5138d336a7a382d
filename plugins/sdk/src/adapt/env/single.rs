//! An environment with one agent, one observation and one action.

use std::ffi::c_void;
use std::ops::RangeInclusive;

use super::world::RustEnv;
use super::{EnvFunctions, EnvIo, EpisodeRules, Part, World};
use crate::adapt::Adapted;
use crate::calls::Builder;
use crate::data::{Channel, Element};
use crate::declaration::{Declaration, Resets};
use crate::error::Result;
use crate::plugin::{Component, Instance};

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
    rules: EpisodeRules,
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
    Adapted::new::<E>(Envs { spaces, init: Box::new(init), rules: EpisodeRules::ResetAndStep })
        .declaring(|declaration| declaration.environment(max_steps).resets(Resets::BeforeNextStep))
}

impl<E: Environment> Adapted<Envs<E>> {
    /// Says that `step` starts the next episode by itself. The adapter then leaves that to it, so
    /// that it is checked too.
    pub fn resets_itself(mut self) -> Self {
        self.code.rules = EpisodeRules::LeaveAlone;
        self.declaration.resets = None;
        self
    }
}

impl<E: Environment> Component for Adapted<Envs<E>> {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Envs { spaces, init, rules } = &self.code;
        let mut builder = self.caller.env_builder(b);
        let action = builder.action(spaces.action.clone())?;
        let observation = builder.observation(spaces.observation.clone())?;
        let reward = builder.reward(spaces.rewards.clone())?;
        let terminal = builder.terminal()?;
        builder.finish(&self.declaration, *rules, || {
            let world = SingleAgent { env: init(), action, observation, reward, terminal };
            Ok(RustEnv::new(world, &builder))
        })
    }
}

/// An [`Environment`] as a [`World`].
struct SingleAgent<E: Environment> {
    env: E,
    action: Part<E::Action>,
    observation: Part<E::Observation>,
    reward: Part<f32>,
    terminal: Part<bool>,
}

impl<E: Environment> World for SingleAgent<E> {
    fn reset(&mut self, seed: u64, io: &mut EnvIo) {
        self.env.reset(seed, &mut io[self.observation]);
    }

    fn step(&mut self, io: &mut EnvIo) {
        let (action, observation) = io.both(self.action, self.observation);
        let transition = self.env.step(action, observation);
        io[self.reward][0] = transition.reward;
        io[self.terminal][0] = transition.terminal;
    }

    fn functions(&self) -> EnvFunctions {
        let reset = E::reset as *const c_void;
        let step = E::step as *const c_void;
        EnvFunctions { reset, step, ..EnvFunctions::default() }
    }
}
