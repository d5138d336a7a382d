//! The `Generator`, `Stage` and `Component` traits.

use std::fmt;
use std::path::PathBuf;

use crate::{Builder, Declaration, InputRows, Instance, Kind, Result};

/// An immutable factory of instances that turn seeds into channels.
///
/// An env's output must depend on its own seed, parameters and inputs, and on nothing else.
pub trait Generator: Sync {
    /// The plugin's name, parameters and exceptions.
    fn declare(&self) -> Declaration;

    /// Makes an instance for one batch size and one setting of the static parameters.
    ///
    /// This is the cold phase: it may allocate, upload, wait and register kernels.
    fn build(&self, b: &mut Builder) -> Result<Instance>;

    /// Turns the user's files into the rows that [`Builder::input`] serves, one sample for each
    /// file. With no files, it gives samples of its own.
    ///
    /// Override it together with [`Declaration::reads_files`].
    fn read_inputs(&self, _files: &[PathBuf], _rows: &mut InputRows) -> Result<()> {
        Ok(())
    }

    /// What [`Plugin::lend`] lends.
    #[doc(hidden)]
    fn borrowed(&self) -> Option<crate::abi::Borrowed<'_>> {
        None
    }
}

/// An immutable factory of instances that turn channels into channels.
///
/// An env's output must depend on its own rows, seed and parameters, and on nothing else.
pub trait Stage: Sync {
    /// The plugin's name, place, parameters and exceptions.
    fn declare(&self) -> Declaration;

    /// As [`Generator::build`], and it may also [read](Builder::read) the channels before it.
    fn build(&self, b: &mut Builder) -> Result<Instance>;

    /// As [`Generator::read_inputs`]. An input stands in for a channel of its name that nothing
    /// before the stage writes, so a stage with samples of its own can be checked with no set-up.
    fn read_inputs(&self, _files: &[PathBuf], _rows: &mut InputRows) -> Result<()> {
        Ok(())
    }

    /// As [`Component::companions`], for what it is [made for](Declaration::made_for).
    fn companions(&self) -> Vec<Plugin<'static>> {
        Vec::new()
    }
}

/// An immutable factory of instances that read a result and bound inputs at every step of a
/// simulation.
///
/// An env's result must depend on its own source, inputs, seed, parameters and state, and on
/// nothing else.
pub trait Component: Sync {
    /// The plugin's name and parameters, what it [reads](crate::Reads), and whether it is
    /// [stateful](Declaration::stateful).
    fn declare(&self) -> Declaration;

    /// As [`Generator::build`]. It [reads](Builder::read) its source, asks for
    /// [inputs](Builder::bound_input), and declares the fields of its result as outputs.
    ///
    /// The closure of [`Instance::new`] is its step. Before the first, the host calls `bind`, and
    /// then `on_generate` and `reset` for all envs.
    fn build(&self, b: &mut Builder) -> Result<Instance>;

    /// The linked plugins that its declaration names, so that the kit needs no set-up to check it.
    /// The kit finds built-ins, and the other plugins of a library, by itself.
    fn companions(&self) -> Vec<Plugin<'static>> {
        Vec::new()
    }
}

/// A plugin of any kind.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Plugin<'a> {
    /// It turns seeds into channels.
    Generator(&'a dyn Generator),
    /// It turns channels into channels.
    Stage(&'a dyn Stage),
    /// It runs at every step.
    Component(&'a dyn Component),
}

impl Plugin<'_> {
    /// What the plugin says about itself, with its [kind](Declaration::kind).
    pub fn declare(self) -> Declaration {
        match self {
            Self::Generator(it) => Declaration { kind: Kind::Generator, ..it.declare() },
            Self::Stage(it) => Declaration { kind: Kind::Stage, ..it.declare() },
            Self::Component(it) => Declaration { kind: Kind::Component, ..it.declare() },
        }
    }

    /// The linked plugins that its declaration names.
    pub fn companions(self) -> Vec<Plugin<'static>> {
        match self {
            Self::Generator(_) => Vec::new(),
            Self::Stage(it) => it.companions(),
            Self::Component(it) => it.companions(),
        }
    }

    pub(crate) fn build(self, b: &mut Builder) -> Result<Instance> {
        match self {
            Self::Generator(it) => it.build(b),
            Self::Stage(it) => it.build(b),
            Self::Component(it) => it.build(b),
        }
    }

    pub(crate) fn read_inputs(self, files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        match self {
            Self::Generator(it) => it.read_inputs(files, rows),
            Self::Stage(it) => it.read_inputs(files, rows),
            Self::Component(_) => Ok(()),
        }
    }
}

impl fmt::Debug for Plugin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(&self.declare().name).finish()
    }
}

/// A [`Plugin`], or a reference to a [`Generator`], [`Stage`] or [`Component`]. The compiler infers
/// `Which`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin",
    note = "pass a reference to a value that implements `Generator`, `Stage` or `Component`"
)]
pub trait IntoPlugin<'a, Which: ?Sized> {
    /// The plugin.
    fn into_plugin(self) -> Plugin<'a>;
}

impl<'a> IntoPlugin<'a, ()> for Plugin<'a> {
    fn into_plugin(self) -> Self {
        self
    }
}

impl<'a, T: Generator> IntoPlugin<'a, dyn Generator> for &'a T {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Generator(self)
    }
}

impl<'a, T: Stage> IntoPlugin<'a, dyn Stage> for &'a T {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Stage(self)
    }
}

impl<'a, T: Component> IntoPlugin<'a, dyn Component> for &'a T {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Component(self)
    }
}

impl<'a> IntoPlugin<'a, ()> for &'a (dyn Generator + '_) {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Generator(self)
    }
}

impl<'a> IntoPlugin<'a, ()> for &'a (dyn Stage + '_) {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Stage(self)
    }
}

impl<'a> IntoPlugin<'a, ()> for &'a (dyn Component + '_) {
    fn into_plugin(self) -> Plugin<'a> {
        Plugin::Component(self)
    }
}
