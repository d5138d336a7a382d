//! Lets an instance, which has no lifetime, call code that its plugin only borrows.

use std::mem;
use std::sync::{Arc, PoisonError, RwLock};

use super::Plugin;

/// Turns a seed into the bytes of a document.
pub(crate) trait Code: Sync {
    fn run(&self, seed: u64) -> Vec<u8>;
}

/// The way from a plugin's instances to the code that it borrows.
#[derive(Clone, Default)]
pub(crate) struct Loan {
    /// One reference to the plugin's code for each call of [`Plugin::lend`] that has not returned.
    open: Arc<RwLock<Vec<&'static dyn Code>>>,
}

/// Code, and the loan through which instances reach it.
#[doc(hidden)]
pub struct Borrowed<'a> {
    pub(crate) loan: &'a Loan,
    pub(crate) code: &'a dyn Code,
}

impl Loan {
    /// Runs the code, or gives `None` if it is not lent. The lock keeps it lent during the call.
    pub(crate) fn run(&self, seed: u64) -> Option<Vec<u8>> {
        let open = self.open.read().unwrap_or_else(PoisonError::into_inner);
        let code = open.last()?;
        Some(code.run(seed))
    }

    fn open(&self, code: &'static dyn Code) {
        self.open.write().unwrap_or_else(PoisonError::into_inner).push(code);
    }

    fn close(&self) {
        self.open.write().unwrap_or_else(PoisonError::into_inner).pop();
    }
}

/// Closes a loan when dropped, so that a panic closes it too.
struct CloseOnDrop<'a>(&'a Loan);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<'a> Plugin<'a> {
    fn borrowed(self) -> Option<Borrowed<'a>> {
        match self {
            Self::Generator(generator) => generator.borrowed(),
            _ => None,
        }
    }

    /// Runs `body`, during which the plugin's instances can call what it borrows. Only the closure
    /// of a `from_fn` needs this, and only on a host of your own: the kit and
    /// [`export!`](crate::export) see to it.
    pub fn lend<T>(self, body: impl FnOnce() -> T) -> T {
        let Some(Borrowed { loan, code }) = self.borrowed() else { return body() };
        // SAFETY: the reference is used only under the loan's lock, and one reference is taken out
        // again before this function ends. All references in one loan are to the same value, which
        // cannot move while any call of `lend` borrows it.
        let code = unsafe { mem::transmute::<&dyn Code, &'static dyn Code>(code) };
        loan.open(code);
        let _close = CloseOnDrop(loan);
        body()
    }
}

impl Plugin<'static> {
    /// Lets the plugin's instances call what it borrows for the rest of the process.
    pub(crate) fn lend_for_ever(self) {
        if let Some(Borrowed { loan, code }) = self.borrowed() {
            loan.open(code);
        }
    }
}
