//! The heap blocks that plugin code on one thread has allocated, and that no thread has freed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use scrutineer_host::Site;
use scrutineer_host::scope::{self, Code};

use super::calls;
use super::stack::Stack;

/// A block that is still held.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    account: usize,
    pub(crate) size: usize,
    /// Known only if the account traces.
    pub(crate) origin: Option<Origin>,
}

/// Where a block was allocated. It displays as in " at leak.c:12, in `build`".
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    stack: Stack,
    /// The plugin code that was running.
    pub(crate) code: Code,
}

impl Origin {
    /// The plugin's line, if its code has debug information.
    pub(crate) fn site(&self) -> Option<Site> {
        self.stack.site()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, in {}", self.stack.place(), self.code)
    }
}

impl Block {
    /// Whether the system's loader allocated the block. It keeps some blocks of a thread that has
    /// ended, for the next thread.
    pub(crate) fn is_the_loaders(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.stack.is_in_the_loader())
    }
}

/// The held blocks, by address. Unlike other mutexes, the standard one never allocates.
static BLOCKS: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());
/// How many held blocks have an address of each hash, so that most frees need no lock.
static COUNTS_BY_HASH: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];

/// The account to which a thread's allocations go.
#[derive(Clone, Copy)]
struct OpenAccount {
    id: usize,
    traces: bool,
}

thread_local! {
    static OPEN: Cell<Option<OpenAccount>> = const { Cell::new(None) };
}

fn blocks() -> MutexGuard<'static, BTreeMap<usize, Block>> {
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number of held blocks whose address has the hash of `address`.
#[inline(always)]
fn count_for(address: usize) -> &'static AtomicUsize {
    &COUNTS_BY_HASH[(address >> 4) % COUNTS_BY_HASH.len()]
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
        let result = super::with_value(&OPEN, Some(open), || scope::naming(work));
        (account, result)
    }

    /// The account's blocks that have not been freed.
    pub(crate) fn held(&self) -> Vec<Block> {
        calls::unwatched(|| {
            blocks().values().filter(|block| block.account == self.id).cloned().collect()
        })
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        calls::unwatched(|| {
            blocks().retain(|&address, block| {
                let is_ours = block.account == self.id;
                if is_ours {
                    count_for(address).fetch_sub(1, Relaxed);
                }
                !is_ours
            });
        });
    }
}

/// Adds a new block to this thread's open account, if it has one.
#[inline]
pub(super) fn add(address: usize, size: usize) {
    let Some(account) = OPEN.get() else { return };
    if address == 0 {
        return;
    }
    calls::unless_nested(|| {
        let origin = account
            .traces
            .then(|| Origin { stack: Stack::here(), code: scope::innermost().unwrap_or_default() });
        let block = Block { account: account.id, size, origin };
        if blocks().insert(address, block).is_none() {
            count_for(address).fetch_add(1, Relaxed);
        }
    });
}

/// Removes a freed block from whichever account has it.
#[inline(always)]
pub(super) fn remove(address: usize) {
    if count_for(address).load(Relaxed) == 0 {
        return;
    }
    calls::unless_nested(|| {
        if blocks().remove(&address).is_some() {
            count_for(address).fetch_sub(1, Relaxed);
        }
    });
}
