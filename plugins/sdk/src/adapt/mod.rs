//! Makes plugins of code that was not written as one.

#[cfg(feature = "serde")]
mod document;
#[cfg(feature = "serde")]
mod document_kernel;
mod env;
#[cfg(feature = "serde")]
mod function;

use std::fmt;
use std::panic::Location;

#[cfg(feature = "serde")]
pub use document_kernel::DocumentKernel;
pub use env::*;
#[cfg(feature = "serde")]
pub use function::{Function, from_fn};

use crate::calls::Builder;
use crate::declaration::Declaration;

/// A plugin that `from_fn`, [`from_env`] or [`from_world`] has made.
#[must_use]
pub struct Adapted<C> {
    code: C,
    declaration: Declaration,
    caller: Caller,
}

impl<C> Adapted<C> {
    /// The plugin is named after the type `N`, or the function that holds it if it is a closure.
    #[track_caller]
    fn new<N>(code: C) -> Self {
        let mut segments = type_path::<N>().rsplit("::");
        let name = segments.find(|segment| !segment.is_empty() && !segment.starts_with(['{', '_']));
        Self {
            code,
            declaration: Declaration::new(name.unwrap_or("plugin")).cpu_only(),
            caller: Caller(Location::caller()),
        }
    }

    /// Sets the name that reports show.
    pub fn named(self, name: impl Into<String>) -> Self {
        self.declaring(|declaration| Declaration { name: name.into(), ..declaration })
    }

    /// Says that the code takes seeds of only so many bits. It is then given no larger ones.
    pub fn seed_bits(self, bits: u32) -> Self {
        self.declaring(|declaration| declaration.seed_bits(bits))
    }

    /// Says that all seeds together give only so many different results, or start states.
    pub fn distinct_outputs(self, count: u64) -> Self {
        self.declaring(|declaration| declaration.distinct_outputs(count))
    }

    /// Changes anything else in its declaration, as in `declaring(Declaration::unseeded)`.
    pub fn declaring(self, change: impl FnOnce(Declaration) -> Declaration) -> Self {
        Self { declaration: change(self.declaration), ..self }
    }
}

impl<C> fmt::Debug for Adapted<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapted").field(&self.declaration.name).finish()
    }
}

/// The path of a type without its generic arguments, as in `std::vec::Vec`.
fn type_path<T>() -> &'static str {
    std::any::type_name::<T>().split('<').next().unwrap_or_default()
}

/// The line that made the adapter, which findings name in place of the adapter's own.
#[derive(Clone, Copy)]
struct Caller(&'static Location<'static>);

impl Caller {
    fn env_builder(self, builder: &Builder) -> EnvBuilder<'_> {
        EnvBuilder::new(builder, self.0.file(), self.0.line())
    }
}
