//! A seeded function as a generator.

use serde::Serialize;

use super::document_kernel::value_channel;
use super::{Adapted, document};
use crate::calls::Builder;
use crate::data::Channel;
use crate::declaration::Declaration;
use crate::error::Result;
use crate::kernel::Threads;
use crate::plugin::{Borrowed, Code, Generator, Instance, Loan};

/// The code of [`from_fn`].
pub struct Function<F> {
    function: F,
    loan: Loan,
    channel: Channel<u64>,
}

/// Makes a generator of any function of a seed whose result can be serialised. It may borrow.
///
/// The result is the channel `value`, and a finding names a place in it by its path. The order of a
/// map or a `HashSet` is no part of it. An `Err` rejects its seed.
#[track_caller]
pub fn from_fn<T: Serialize, F: Fn(u64) -> T + Sync>(function: F) -> Adapted<Function<F>> {
    Adapted::new::<F>(Function { function, loan: Loan::default(), channel: value_channel() })
}

impl<F> Adapted<Function<F>> {
    /// Allows NaN and infinity in the result.
    pub fn allow_non_finite(mut self) -> Self {
        self.code.channel = self.code.channel.allow_non_finite();
        self
    }
}

impl<T: Serialize, F: Fn(u64) -> T + Sync> Code for Function<F> {
    fn run(&self, seed: u64) -> Vec<u8> {
        let result = (self.function)(seed);
        document::encode(&result)
            .unwrap_or_else(|cause| panic!("the result cannot be serialised: {cause}"))
    }
}

impl<T: Serialize, F: Fn(u64) -> T + Sync> Generator for Adapted<Function<F>> {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let values = b.output(self.code.channel.clone())?;
        let loan = self.code.loan.clone();
        let host = b.handle;
        let mask = self.declaration.seed_mask();
        let call = b.per_env(&self.declaration.name, move |seed: &u64, value: &mut u64| {
            let bytes = loan.run(seed & mask).expect("a `from_fn` runs only within `Plugin::lend`");
            *value = host.document(&bytes);
        })?;
        let caller = self.caller;
        Ok(Instance::new(move |ctx| {
            ctx.handle.launch(caller.0, call, Threads::per_env(1), &(seeds, values))
        }))
    }

    fn borrowed(&self) -> Option<Borrowed<'_>> {
        Some(Borrowed { loan: &self.code.loan, code: &self.code })
    }
}
