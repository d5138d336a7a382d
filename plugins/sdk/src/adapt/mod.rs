//! Makes plugins of code that was not written as one.

#[cfg(feature = "serde")]
mod document;
mod environment;
#[cfg(feature = "serde")]
mod function;

use std::fmt;
use std::panic::Location;

pub use environment::{Environment, Envs, Spaces, Transition, from_env};
#[cfg(feature = "serde")]
pub use function::{Function, from_fn};

use crate::kernel::Args;
use crate::{Context, Declaration, Kernel, Result, Threads};

/// A plugin that `from_fn` or [`from_env`] has made.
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
        let path = std::any::type_name::<N>().split('<').next().unwrap_or_default();
        let name = path.rsplit("::").find(|part| !part.starts_with(['{', '_']) && !part.is_empty());
        Self {
            code,
            declaration: Declaration::new(name.unwrap_or("plugin")).cpu_only(),
            caller: Caller(Location::caller()),
        }
    }

    /// Sets the name that reports show.
    pub fn named(self, name: impl Into<String>) -> Self {
        self.declaring(|it| Declaration { name: name.into(), ..it })
    }

    /// Says that the code takes seeds of only so many bits. It is then given no larger ones.
    pub fn seed_bits(self, bits: u32) -> Self {
        self.declaring(|it| it.seed_bits(bits))
    }

    /// Changes anything else in its declaration, as in `declaring(Declaration::unseeded)`.
    pub fn declaring(self, change: impl FnOnce(Declaration) -> Declaration) -> Self {
        Self { declaration: change(self.declaration), ..self }
    }

    fn seed_mask(&self) -> u64 {
        u64::MAX >> ((u64::BITS - self.declaration.seed_bits.min(u64::BITS)) % u64::BITS)
    }
}

impl<C> fmt::Debug for Adapted<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapted").field(&self.declaration.name).finish()
    }
}

/// The line that made the adapter, which findings name in place of the adapter's own.
#[derive(Clone, Copy)]
struct Caller(&'static Location<'static>);

impl Caller {
    fn launch<A: Args>(self, ctx: &Context, kernel: Kernel<A>, args: A) -> Result<()> {
        ctx.handle().launch(self.0, kernel.id, Threads::per_env(1), &args)
    }
}
