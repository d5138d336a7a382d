//! The `Generator` and `Stage` traits, and their instances.

use std::fmt;
use std::path::PathBuf;

use crate::{Builder, Context, Declaration, InputRows, Kind, Result};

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
}

/// A plugin of any kind.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Plugin<'a> {
    /// It turns seeds into channels.
    Generator(&'a dyn Generator),
    /// It turns channels into channels.
    Stage(&'a dyn Stage),
}

impl Plugin<'_> {
    /// What the plugin says about itself, with its [kind](Declaration::kind).
    pub fn declare(self) -> Declaration {
        match self {
            Self::Generator(it) => Declaration { kind: Kind::Generator, ..it.declare() },
            Self::Stage(it) => Declaration { kind: Kind::Stage, ..it.declare() },
        }
    }

    pub(crate) fn build(self, b: &mut Builder) -> Result<Instance> {
        match self {
            Self::Generator(it) => it.build(b),
            Self::Stage(it) => it.build(b),
        }
    }

    pub(crate) fn read_inputs(self, files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        match self {
            Self::Generator(it) => it.read_inputs(files, rows),
            Self::Stage(it) => it.read_inputs(files, rows),
        }
    }
}

impl fmt::Debug for Plugin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(&self.declare().name).finish()
    }
}

/// A [`Plugin`], or a reference to a [`Generator`] or a [`Stage`]. The compiler infers `Which`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin",
    note = "pass a reference to a value that implements `Generator` or `Stage`"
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

/// The hot half of a generator or a stage.
pub struct Instance(Box<Generate>);

type Generate = dyn FnMut(&Context) -> Result<()> + Send;

impl Instance {
    /// An instance that calls `generate` for each generation.
    ///
    /// It must enqueue the same work on its context each time and do nothing else: a graph records
    /// one call and replays it without running this code again.
    pub fn new(generate: impl FnMut(&Context) -> Result<()> + Send + 'static) -> Self {
        Self(Box::new(generate))
    }

    /// Enqueues one generation.
    pub fn generate(&mut self, ctx: &Context) -> Result<()> {
        (self.0)(ctx)
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}
