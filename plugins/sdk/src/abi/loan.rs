//! Lets an instance, which has no lifetime, call code that its plugin only borrows.

use std::sync::{Arc, PoisonError, RwLock};

use crate::Plugin;

/// Turns a seed into the bytes of a document.
pub(crate) trait Code: Sync {
    fn run(&self, seed: u64) -> Vec<u8>;
}

/// The same code once for each loan that is open.
#[derive(Clone, Default)]
pub(crate) struct Loan(Arc<RwLock<Vec<&'static dyn Code>>>);

/// Code, and the loan through which instances reach it.
#[doc(hidden)]
pub struct Borrowed<'a>(pub(crate) &'a Loan, pub(crate) &'a dyn Code);

impl Loan {
    /// `None` unless a loan is open. None can end during the call.
    pub(crate) fn run(&self, seed: u64) -> Option<Vec<u8>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).last().map(|code| code.run(seed))
    }

    fn open(&self, code: &'static dyn Code) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).push(code);
    }
}

struct Ending<'a>(&'a Loan);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.0.write().unwrap_or_else(PoisonError::into_inner).pop();
    }
}

impl<'a> Plugin<'a> {
    fn borrowed(self) -> Option<Borrowed<'a>> {
        if let Self::Generator(generator) = self { generator.borrowed() } else { None }
    }

    /// Runs `body`, during which the plugin's instances can call what it borrows. Only the closure
    /// of a `from_fn` needs this, and only on a host of your own: the kit and
    /// [`export!`](crate::export) see to it.
    pub fn lend<T>(self, body: impl FnOnce() -> T) -> T {
        let _ending = self.borrowed().map(|Borrowed(loan, code)| {
            // SAFETY: the reference is used only under the loan's lock, and one is taken out again
            // before this function ends. All in one loan are of the same value, which no open loan
            // lets move.
            loan.open(unsafe { std::mem::transmute::<&dyn Code, &'static dyn Code>(code) });
            Ending(loan)
        });
        body()
    }
}

impl Plugin<'static> {
    pub(super) fn lend_for_ever(self) {
        self.borrowed().into_iter().for_each(|Borrowed(loan, code)| loan.open(code));
    }
}
