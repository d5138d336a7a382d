//! The heap blocks that plugin code has allocated, and that no thread has freed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use scopeguard::defer;
use scrutineer_host::scope;

use super::address_filter::AddressFilter;
use super::origin::Origin;
use super::{calls, other_threads};

/// A block that is still held.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    account: usize,
    pub(crate) size: usize,
    /// Known only if the account traces.
    pub(crate) origin: Option<Origin>,
}

impl Block {
    /// Whether the system's loader allocated the block. It keeps some blocks of a thread that has
    /// ended, for the next thread.
    pub(crate) fn is_the_loaders(&self) -> bool {
        self.origin.as_ref().is_some_and(Origin::is_in_the_loader)
    }
}

/// The held blocks, by address. Unlike other mutexes, the standard one never allocates.
static BLOCKS: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());
static FILTER: AddressFilter = AddressFilter::new();

/// The account to which a thread's allocations go.
#[derive(Clone, Copy)]
struct OpenAccount {
    id: usize,
    traces: bool,
}

thread_local! {
    static OPEN: Cell<Option<OpenAccount>> = const { Cell::new(None) };
}

/// The account that was opened last. It is that of the plugin's own threads, where those are
/// followed.
static LAST_OPENED: Mutex<Option<OpenAccount>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The blocks of one piece of work. They are forgotten when this is dropped.
pub(crate) struct Account {
    id: usize,
}

impl Account {
    /// Runs `work` with a new account. `traces` keeps where each block was allocated, which is
    /// slow.
    pub(crate) fn of<T>(traces: bool, work: impl FnOnce() -> T) -> (Self, T) {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let account = Self { id: NEXT_ID.fetch_add(1, Relaxed) };
        let open = OpenAccount { id: account.id, traces };
        *lock(&LAST_OPENED) = Some(open);
        defer! { *lock(&LAST_OPENED) = None }
        let result = super::with_value(&OPEN, Some(open), || scope::naming(work));
        (account, result)
    }

    /// The account's blocks that have not been freed.
    pub(crate) fn held(&self) -> Vec<Block> {
        calls::unwatched(|| {
            lock(&BLOCKS).values().filter(|block| block.account == self.id).cloned().collect()
        })
    }

    /// The size of all the account's blocks that have not been freed.
    pub(crate) fn held_bytes(&self) -> usize {
        let blocks = lock(&BLOCKS);
        blocks.values().filter(|block| block.account == self.id).map(|block| block.size).sum()
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        calls::unwatched(|| {
            lock(&BLOCKS).retain(|&address, block| {
                let is_ours = block.account == self.id;
                if is_ours {
                    FILTER.remove(address);
                }
                !is_ours
            });
        });
    }
}

/// Adds a new block to this thread's open account, if it has one.
#[inline]
pub(super) fn add(address: usize, size: usize) {
    let open = if other_threads::is_one() { *lock(&LAST_OPENED) } else { OPEN.get() };
    let Some(account) = open else { return };
    if address == 0 {
        return;
    }
    calls::unless_nested(|| {
        let block = Block { account: account.id, size, origin: account.traces.then(Origin::here) };
        if lock(&BLOCKS).insert(address, block).is_none() {
            FILTER.add(address);
        }
    });
}

/// Removes a freed block from whichever account has it.
#[inline(always)]
pub(super) fn remove(address: usize) {
    if !FILTER.may_hold(address) {
        return;
    }
    calls::unless_nested(|| {
        if lock(&BLOCKS).remove(&address).is_some() {
            FILTER.remove(address);
        }
    });
}
