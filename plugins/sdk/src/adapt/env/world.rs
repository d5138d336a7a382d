//! An environment with any part of the contract.

use std::ffi::c_void;

use super::{EnvBuilder, EnvFunctions, EnvIo, EpisodeRules, RawEnv};
use crate::adapt::Adapted;
use crate::calls::Builder;
use crate::declaration::{Declaration, Param, Resets};
use crate::error::Result;
use crate::plugin::{Component, Instance};

/// One env of an RL environment that needs more than an [`Environment`](super::Environment) has,
/// such as several agents, masks, truncation or parameters. See [`from_world`].
pub trait World: Send + 'static {
    /// Starts the episode of `seed`, as a fresh env would.
    fn reset(&mut self, seed: u64, io: &mut EnvIo);

    /// Takes one step.
    fn step(&mut self, io: &mut EnvIo);

    /// For an env that [saves](EnvBuilder::saves): all of its state, with any that it keeps in `io`.
    fn save(&self, _io: &EnvIo) -> Vec<u8> {
        panic!("an env that `saves` must implement `save`")
    }

    /// For an env that [saves](EnvBuilder::saves): takes on the state that `save` gave.
    fn restore(&mut self, _state: &[u8], _io: &mut EnvIo) {
        panic!("an env that `saves` must implement `restore`")
    }

    /// The functions that findings name.
    #[doc(hidden)]
    fn functions(&self) -> EnvFunctions {
        EnvFunctions {
            reset: Self::reset as *const c_void,
            step: Self::step as *const c_void,
            save: Self::save as *const c_void,
            restore: Self::restore as *const c_void,
        }
    }
}

type Init<W> = Box<dyn Fn() -> W>;
type Declare<W> = dyn Fn(&mut EnvBuilder<'_>) -> Result<Init<W>> + Send + Sync;

/// The code of [`from_world`].
pub struct Worlds<W> {
    declare: Box<Declare<W>>,
    rules: EpisodeRules,
}

/// Makes a component of a [`World`]. `declare` runs once for each batch. It declares the buffers of
/// an env, and returns a closure that makes one.
///
/// The adapter clears the reward and the flags before each step. After an end it resets the env
/// with a new seed, in place of a step.
#[track_caller]
pub fn from_world<W: World, I: Fn() -> W + 'static>(
    declare: impl Fn(&mut EnvBuilder<'_>) -> Result<I> + Send + Sync + 'static,
) -> Adapted<Worlds<W>> {
    let declare = move |builder: &mut EnvBuilder<'_>| Ok(Box::new(declare(builder)?) as Init<W>);
    let code = Worlds { declare: Box::new(declare), rules: EpisodeRules::ResetInsteadOfStep };
    let adapted = Adapted::new::<W>(code);
    adapted.declaring(|declaration| declaration.environment(None)).resets(Resets::ByCaller)
}

impl<W> Adapted<Worlds<W>> {
    /// Sets the most steps in an episode.
    pub fn max_steps(self, steps: u32) -> Self {
        self.declaring(|declaration| declaration.environment(Some(steps)))
    }

    /// Adds a static parameter, which [`EnvBuilder::param`] reads.
    pub fn param(self, param: Param) -> Self {
        self.declaring(|declaration| declaration.param(param))
    }

    /// Says when the next episode starts. If `step` starts it, the reward and the flags are the
    /// env's own, and nothing clears them between steps.
    pub fn resets(mut self, resets: Resets) -> Self {
        let (rules, of_component) = match resets {
            Resets::ByCaller => (EpisodeRules::ResetInsteadOfStep, Resets::NextStep),
            by_itself => (EpisodeRules::LeaveAlone, by_itself),
        };
        self.code.rules = rules;
        self.declaring(|declaration| declaration.resets(of_component))
    }
}

impl<W: World> Component for Adapted<Worlds<W>> {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let mut builder = self.caller.env_builder(b);
        let init = (self.code.declare)(&mut builder)?;
        builder.finish(&self.declaration, self.code.rules, || Ok(RustEnv::new(init(), &builder)))
    }
}

/// A world with its buffers.
pub(super) struct RustEnv<W> {
    world: W,
    io: EnvIo,
    saved: Vec<u8>,
}

impl<W> RustEnv<W> {
    pub(super) fn new(world: W, builder: &EnvBuilder<'_>) -> Self {
        Self { world, io: EnvIo::new(builder), saved: Vec::new() }
    }
}

impl<W: World> RawEnv for RustEnv<W> {
    const KEEPS_TO_ITS_BUFFERS: bool = true;

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.world.reset(seed, &mut self.io);
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        self.world.step(&mut self.io);
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.saved = self.world.save(&self.io);
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        self.world.restore(&self.saved, &mut self.io);
        Ok(())
    }

    fn bytes(&self, part: usize) -> &[u8] {
        self.io.0[part].bytes()
    }

    fn set_bytes(&mut self, part: usize, bytes: &[u8]) {
        self.io.0[part].set_bytes(bytes);
    }

    fn clear(&mut self, part: usize) {
        self.io.0[part].clear();
    }

    fn functions(&self) -> EnvFunctions {
        self.world.functions()
    }
}
