//! Declares what one env takes and gives.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use super::io::{Storage, zeros};
use crate::calls::Builder;
use crate::data::{Channel, Element, ElementType, Role};
use crate::declaration::{ParamValue, TERMINAL};
use crate::error::{Error, Result};
use crate::raw::{ScrBuffer, ScrSite};

/// Names one buffer of an env, which has a row for each agent. Index an [`EnvIo`](super::EnvIo) with
/// it.
#[derive(Clone, Copy, Debug)]
pub struct Part<T> {
    pub(super) index: usize,
    element: PhantomData<T>,
}

/// What the adapter does with a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Action,
    Reward,
    Terminal,
    Truncation,
    Alive,
    FinalObservation,
    /// It is only copied to the result.
    Other,
}

/// A part, and the buffer that has its row for every env.
pub(super) struct DeclaredPart {
    pub(super) name: String,
    pub(super) purpose: Purpose,
    pub(super) element: ElementType,
    pub(super) buffer: ScrBuffer,
    pub(super) new_storage: fn(usize) -> Box<dyn Storage>,
    /// The `Channel` that the env gave, for parts that are shaped like this one.
    channel: Box<dyn Any + Send + Sync>,
}

/// A file, and a line in it.
pub(super) type SourceLine = (&'static str, u32);

/// Declares the buffers of a [`World`](super::World). It needs an action, a reward and the terminal
/// flag, and all else is optional.
pub struct EnvBuilder<'b> {
    pub(super) builder: &'b Builder,
    /// The file and the line that findings name, where the env has no [`EnvFunctions`].
    ///
    /// [`EnvFunctions`]: super::EnvFunctions
    pub(super) line: SourceLine,
    /// The same, for findings on a reset.
    pub(super) line_of_reset: SourceLine,
    pub(super) agents: usize,
    pub(super) parts: Vec<DeclaredPart>,
    pub(super) can_save: bool,
}

impl<'b> EnvBuilder<'b> {
    /// For hosts: a builder whose findings name this line.
    #[doc(hidden)]
    pub fn new(builder: &'b Builder, file: &'static str, line: u32) -> Self {
        let line = (file, line);
        Self { builder, line, line_of_reset: line, agents: 1, parts: Vec::new(), can_save: false }
    }

    /// For hosts: has findings on a reset name this line.
    #[doc(hidden)]
    pub fn with_line_of_reset(self, file: &'static str, line: u32) -> Self {
        Self { line_of_reset: (file, line), ..self }
    }

    /// The value of a static parameter; for a choice, its index.
    #[track_caller]
    pub fn param<T: ParamValue>(&self, name: &str) -> Result<T> {
        self.builder.param(name)
    }

    /// Gives every part a row for each of so many agents. Call it before you declare any.
    #[track_caller]
    pub fn agents(&mut self, agents: usize) -> Result<()> {
        if agents == 0 || !self.parts.is_empty() {
            return Err(Error::fail("give at least one agent, and do so before any buffer"));
        }
        self.agents = agents;
        Ok(())
    }

    /// An observation of each agent.
    pub fn observation<T: Element>(&mut self, channel: Channel<T>) -> Result<Part<T>> {
        self.declare(Purpose::Other, channel)
    }

    /// An action of each agent, which the kit draws from the channel's range.
    pub fn action<T: Element>(&mut self, channel: Channel<T>) -> Result<Part<T>> {
        self.declare(Purpose::Action, channel)
    }

    /// Each agent's reward. The ends of its range may be infinite.
    pub fn reward(&mut self, range: RangeInclusive<f32>) -> Result<Part<f32>> {
        // A channel's range must be finite.
        let least = range.start().max(f32::MIN);
        let greatest = range.end().min(f32::MAX);
        self.declare(Purpose::Reward, Channel::new("reward").within(least, greatest))
    }

    /// The flag that ends an agent's episode.
    pub fn terminal(&mut self) -> Result<Part<bool>> {
        self.declare(Purpose::Terminal, Channel::new(TERMINAL))
    }

    /// The flag that ends an agent's episode because time has run out.
    pub fn truncation(&mut self) -> Result<Part<bool>> {
        self.declare(Purpose::Truncation, Channel::new("truncation").role(Role::Truncation))
    }

    /// Whether each agent takes part in the next step. With this part, an agent that ends stays out,
    /// and the episode is over once none is left.
    pub fn alive(&mut self) -> Result<Part<bool>> {
        self.declare(Purpose::Alive, Channel::new("alive").role(Role::Alive))
    }

    /// Where a step that ends an episode and starts the next puts the last value of `observation`.
    pub fn final_observation<T: Element>(&mut self, observation: Part<T>) -> Result<Part<T>> {
        let channel = self.like(observation, "final", Role::FinalOf);
        self.declare(Purpose::FinalObservation, channel)
    }

    /// Which values of `action` are legal next. An agent has `len` flags: one for each value of each
    /// element.
    pub fn mask<T: Element>(&mut self, action: Part<T>, len: usize) -> Result<Part<bool>> {
        self.declare(Purpose::Other, self.mask_channel(action.index, len))
    }

    /// For hosts: a mask of the action at this place, with `len` flags for all agents together.
    /// Agents whose ranges differ need that.
    #[doc(hidden)]
    pub fn joint_mask(&mut self, action: usize, len: usize) -> Result<Part<bool>> {
        let channel = self.mask_channel(action, len);
        self.declare_whole(Purpose::Other, channel.clone(), &channel)
    }

    fn mask_channel(&self, action: usize, len: usize) -> Channel<bool> {
        let name = self.parts[action].name.clone();
        Channel::new(format!("{name}_mask")).shape([len]).role(Role::MaskOf(name))
    }

    /// Where the env puts the value of `action` that a good player would choose next.
    pub fn policy<T: Element>(&mut self, action: Part<T>) -> Result<Part<T>> {
        let channel = self.like(action, "policy", Role::PolicyFor);
        self.declare(Purpose::Other, channel)
    }

    /// Says that the env can [save and restore](super::World::save) its state.
    pub fn saves(&mut self) {
        self.can_save = true;
    }

    /// The channel of `part`, under another name and with a role that is about that part.
    fn like<T: Element>(
        &self,
        part: Part<T>,
        prefix: &str,
        role: fn(String) -> Role,
    ) -> Channel<T> {
        let DeclaredPart { name, channel, .. } = &self.parts[part.index];
        let channel: &Channel<T> = channel.downcast_ref().expect("a part is of this builder");
        let name_of_copy = format!("{prefix}_{name}");
        Channel { name: name_of_copy, ..channel.clone() }.role(role(name.clone()))
    }

    fn declare<T: Element>(&mut self, purpose: Purpose, channel: Channel<T>) -> Result<Part<T>> {
        let mut of_all_agents = channel.clone();
        if self.agents > 1 {
            of_all_agents.shape.insert(0, self.agents);
        }
        self.declare_whole(purpose, channel, &of_all_agents)
    }

    fn declare_whole<T: Element>(
        &mut self,
        purpose: Purpose,
        channel: Channel<T>,
        of_all_agents: &Channel<T>,
    ) -> Result<Part<T>> {
        let handle = self.builder.handle;
        let (file, line) = self.line;
        let site = ScrSite::at(file, line);
        let buffer = match purpose {
            Purpose::Action => handle.bound_input(site, of_all_agents, None)?,
            _ => handle.output(site, of_all_agents)?,
        };
        self.parts.push(DeclaredPart {
            name: channel.name.clone(),
            purpose,
            element: T::TYPE,
            buffer,
            new_storage: zeros::<T>,
            channel: Box::new(channel),
        });
        Ok(Part { index: self.parts.len() - 1, element: PhantomData })
    }

    /// For hosts: the name and the bytes of each part so far, in the order of [`RawEnv`].
    ///
    /// [`RawEnv`]: super::RawEnv
    #[doc(hidden)]
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.parts.iter().map(|part| (&*part.name, part.buffer.row_len * part.element.size()))
    }
}

impl<T> Part<T> {
    /// For hosts: the part's place among those of its builder.
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.index
    }
}

impl fmt::Debug for EnvBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnvBuilder").field("agents", &self.agents).finish_non_exhaustive()
    }
}
