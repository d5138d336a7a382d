//! The `Generator`, `Stage` and `Component` traits.

mod domain;
mod instance;
#[allow(unsafe_code)]
#[cfg_attr(not(feature = "serde"), allow(dead_code, reason = "only `from_fn` borrows"))]
mod loan;

use std::fmt;
use std::path::PathBuf;

pub use domain::{Domain, Drawing, DrawingStyle, Field, Slot};
pub use instance::Instance;
pub use loan::Borrowed;
#[cfg(feature = "serde")]
pub(crate) use loan::{Code, Loan};

use crate::calls::{Builder, InputRows};
use crate::declaration::{Declaration, Kind};
use crate::error::Result;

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
    fn borrowed(&self) -> Option<Borrowed<'_>> {
        None
    }
}

/// An immutable factory of instances that turn channels into channels.
///
/// An env's output must depend on its own rows, seed and parameters, and on nothing else.
pub trait Stage: Sync {
    /// The plugin's name, place, parameters and exceptions.
    fn declare(&self) -> Declaration;

    /// Makes an instance for one batch size and one setting of the static parameters. It may do all
    /// that [`Generator::build`] may, and also [read](Builder::read) the channels before it.
    fn build(&self, b: &mut Builder) -> Result<Instance>;

    /// Turns the user's files into input rows, as [`Generator::read_inputs`] does.
    ///
    /// An input stands in for a channel of its name that nothing before the stage writes, so a
    /// stage with samples of its own can be checked with no set-up.
    fn read_inputs(&self, _files: &[PathBuf], _rows: &mut InputRows) -> Result<()> {
        Ok(())
    }

    /// The linked plugins that the stage is [made for](Declaration::made_for), so that the kit
    /// needs no set-up to check it.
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

    /// Makes an instance for one batch size and one setting of the static parameters. It
    /// [reads](Builder::read) its source, asks for [inputs](Builder::bound_input), and declares the
    /// fields of its result as outputs.
    ///
    /// The closure of [`Instance::new`] is its step. Before the first, the host calls `bind`, and
    /// then `on_generate` and `reset` for all envs.
    fn build(&self, b: &mut Builder) -> Result<Instance>;

    /// The linked plugins that this plugin's declaration names, so that the kit needs no set-up to
    /// check it. The kit finds built-ins, and the other plugins of a library, by itself.
    fn companions(&self) -> Vec<Plugin<'static>> {
        Vec::new()
    }
}

/// A plugin of any kind.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Plugin<'a> {
    /// A plugin that turns seeds into channels.
    Generator(&'a dyn Generator),
    /// A plugin that turns channels into channels.
    Stage(&'a dyn Stage),
    /// A plugin that runs at every step.
    Component(&'a dyn Component),
}

impl Plugin<'_> {
    /// What the plugin says about itself, with its [kind](Declaration::kind).
    pub fn declare(self) -> Declaration {
        match self {
            Self::Generator(generator) => {
                Declaration { kind: Kind::Generator, ..generator.declare() }
            }
            Self::Stage(stage) => Declaration { kind: Kind::Stage, ..stage.declare() },
            Self::Component(component) => {
                Declaration { kind: Kind::Component, ..component.declare() }
            }
        }
    }

    /// The linked plugins that this plugin's declaration names.
    pub fn companions(self) -> Vec<Plugin<'static>> {
        match self {
            Self::Generator(_) => Vec::new(),
            Self::Stage(stage) => stage.companions(),
            Self::Component(component) => component.companions(),
        }
    }

    pub(crate) fn build(self, b: &mut Builder) -> Result<Instance> {
        match self {
            Self::Generator(generator) => generator.build(b),
            Self::Stage(stage) => stage.build(b),
            Self::Component(component) => component.build(b),
        }
    }

    pub(crate) fn read_inputs(self, files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        match self {
            Self::Generator(generator) => generator.read_inputs(files, rows),
            Self::Stage(stage) => stage.read_inputs(files, rows),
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
