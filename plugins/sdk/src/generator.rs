//! The `Generator` trait and its instances.

use std::fmt;
use std::path::PathBuf;

use crate::{Builder, Context, Declaration, InputRows, Result};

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

/// The hot half of a generator.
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
