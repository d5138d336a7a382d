//! The heap blocks that plugin code on one thread has allocated, and that no thread has freed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use scrutineer_host::scope;

use super::calls;
use super::stack::Stack;

/// A block that is still held.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    account: usize,
    pub(crate) size: usize,
    /// If the account traces, where it was allocated and the code that was running.
    origin: Option<(Stack, String)>,
}

impl Block {
    /// " at leak.c:12, in `build`"
    pub(crate) fn origin(&self) -> String {
        self.origin.iter().map(|(stack, code)| format!("{}, in {code}", stack.place())).collect()
    }

    /// The C library keeps some blocks of a thread that has ended, for the next.
    pub(crate) fn is_the_loaders(&self) -> bool {
        self.origin.as_ref().is_some_and(|(stack, _)| stack.is_in_the_loader())
    }
}

/// By address. Unlike others, the standard mutex never allocates.
static BLOCKS: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());
/// How many blocks have an address of each hash, so that most frees need no lock.
static FILTER: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];

thread_local! {
    static OPEN: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
}

fn blocks() -> MutexGuard<'static, BTreeMap<usize, Block>> {
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
fn tally(address: usize) -> &'static AtomicUsize {
    &FILTER[(address >> 4) % FILTER.len()]
}

/// The blocks of one piece of work. They are forgotten when this is dropped.
pub(crate) struct Account(usize);

impl Account {
    /// `traces` keeps where each block was allocated, which is slow.
    pub(crate) fn of<T>(traces: bool, work: impl FnOnce() -> T) -> (Self, T) {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let account = Self(NEXT.fetch_add(1, Relaxed));
        let result = super::with(&OPEN, Some((account.0, traces)), || scope::naming(work));
        (account, result)
    }

    pub(crate) fn held(&self) -> Vec<Block> {
        calls::unwatched(|| blocks().values().filter(|it| it.account == self.0).cloned().collect())
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let keep = |&address: &usize, block: &mut Block| {
            tally(address).fetch_sub(usize::from(block.account == self.0), Relaxed);
            block.account != self.0
        };
        calls::unwatched(|| blocks().retain(keep));
    }
}

#[inline]
pub(super) fn enter(address: usize, size: usize) {
    let Some((account, traces)) = OPEN.get().filter(|_| address != 0) else { return };
    calls::once(|| {
        let origin = traces.then(|| (Stack::here(), scope::innermost().unwrap_or_default()));
        if blocks().insert(address, Block { account, size, origin }).is_none() {
            tally(address).fetch_add(1, Relaxed);
        }
    });
}

#[inline(always)]
pub(super) fn strike(address: usize) {
    if tally(address).load(Relaxed) > 0 {
        calls::once(|| blocks().remove(&address).map(|_| tally(address).fetch_sub(1, Relaxed)));
    }
}
