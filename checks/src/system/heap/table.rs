//! All watches and all their blocks.
//!
//! A block outlives its watch, and any thread may free it. So the table is the whole process's.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::{Mutex, PoisonError};

use super::block::Block;
use super::fault::{Fault, Misuse, Seen};
use super::memory::{Memory, Shape};
use super::plan::Plan;
use super::watch::Watch;
use crate::system::address_filter::AddressFilter;
use crate::system::origin::Origin;
use crate::system::{calls, with_value};

/// The watches by their ids, and the blocks by their addresses.
pub(super) struct Table {
    watches: BTreeMap<usize, Watch>,
    blocks: BTreeMap<usize, Box<Block>>,
    last_id: usize,
}

/// Unlike other mutexes, the standard one never allocates.
static TABLE: Mutex<Table> =
    Mutex::new(Table { watches: BTreeMap::new(), blocks: BTreeMap::new(), last_id: 0 });
static FILTER: AddressFilter = AddressFilter::new();

thread_local! {
    static HOLDS_THE_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// Whether `address` may be that of a watched block. What the table itself frees is none.
#[inline(always)]
pub(super) fn may_hold(address: usize) -> bool {
    FILTER.may_hold(address) && !is_locked_by_this_thread()
}

pub(super) fn is_locked_by_this_thread() -> bool {
    HOLDS_THE_LOCK.get()
}

/// Runs `work` on the table. It must not take a call stack: that may wait for the system's loader,
/// which may be waiting for a block.
pub(super) fn with_table<T>(work: impl FnOnce(&mut Table) -> T) -> T {
    let locked = || {
        // The compiler takes `malloc` to read no thread-local, and could drop the flags.
        let mut table = black_box(&TABLE).lock().unwrap_or_else(PoisonError::into_inner);
        black_box(work(&mut table))
    };
    calls::unwatched(|| with_value(&HOLDS_THE_LOCK, true, locked))
}

impl Table {
    /// Starts a watch, and gives its id, which is not 0.
    pub(super) fn open(&mut self, plan: Plan) -> usize {
        self.last_id += 1;
        self.watches.insert(self.last_id, Watch::new(plan));
        self.last_id
    }

    /// Ends a watch, and gives back the freed blocks that it holds.
    pub(super) fn close(&mut self, id: usize) {
        let Some(watch) = self.watches.remove(&id) else { return };
        for address in watch.held() {
            self.remove(id, address);
        }
    }

    pub(super) fn watch(&mut self, id: usize) -> Option<&mut Watch> {
        self.watches.get_mut(&id)
    }

    pub(super) fn block(&mut self, address: usize) -> Option<&mut Block> {
        self.blocks.get_mut(&address).map(Box::as_mut)
    }

    /// Looks at the marks of each block that `picks` by the id of its watch, and gives all that the
    /// watch `id` has seen.
    pub(super) fn inspect(&mut self, id: usize, picks: impl Fn(usize) -> bool) -> Seen {
        let picked = self.blocks.values_mut().filter(|block| picks(block.watch));
        let faults = picked.filter_map(|block| block.take_damage());
        // The order of addresses is luck, and that of numbers is not.
        let first = faults.min_by_key(|fault| fault.block.number);
        self.note(id, first);
        self.watch(id).map(|watch| watch.seen.clone()).unwrap_or_default()
    }

    pub(super) fn insert(&mut self, block: Box<Block>) {
        let address = block.start();
        FILTER.add(address);
        let is_traced = block.facts.allocated.is_some();
        self.blocks.insert(address, block);
        if is_traced {
            self.remember_traced(address);
        }
    }

    /// The memory of a freed block of `shape`, if the watch `id` uses that again.
    pub(super) fn take_reusable(&mut self, id: usize, shape: Shape) -> Option<Memory> {
        let address = self.watch(id)?.take_reusable(shape)?;
        Some(self.remove(id, address)?.memory)
    }

    /// Frees the block at `address` under the watch `id`, which may be closed or none.
    pub(super) fn free(&mut self, id: usize, address: usize, origin: Option<Origin>) {
        let Some(block) = self.blocks.get_mut(&address) else { return };
        let Some(watch) = self.watches.get_mut(&id) else {
            // A freed block is for the watch that holds it to give back.
            if !block.facts.is_freed {
                self.remove(id, address);
            }
            return;
        };
        if block.facts.is_freed {
            if let Some(by) = origin {
                watch.note(block.fault(Misuse::FreedAgain { by }));
            }
            return;
        }
        if let Some(fault) = block.take_damage() {
            watch.note(fault);
        }
        block.free(origin);
        // Closed pages take no mapping of their own, so those are never given back.
        if !block.memory.is_guarded() {
            watch.hold(address, block.shape(), block.memory.len());
        }
        if block.facts.allocated.is_some() {
            self.remember_traced(address);
        }
        while let Some(oldest) = self.watch(id).and_then(Watch::take_excess) {
            self.remove(id, oldest);
        }
    }

    /// Grows the block at `address` without moving it, if it has room. Returns whether it had.
    pub(super) fn grow(&mut self, id: usize, address: usize, size: usize) -> bool {
        let Some(block) = self.block(address) else { return false };
        if block.facts.is_freed || size < block.facts.size || !block.memory.has_room_for(size) {
            return false;
        }
        let damage = block.take_damage();
        block.grow(size);
        self.note(id, damage);
        true
    }

    /// Notes an access to `address`, and opens the guard that it hit. Returns whether it hit one.
    pub(super) fn open_guard(&mut self, id: usize, address: usize, by: Origin) -> bool {
        let Some(block) = self.blocks.values().find(|block| block.memory.guards(address)) else {
            return false;
        };
        let is_open = block.memory.open_guards();
        let fault = block.fault(Misuse::Touched { offset: block.offset_of(address), by });
        self.note(id, Some(fault));
        is_open
    }

    /// Takes a block out of the table, after a last look at its marks for the watch `id`.
    fn remove(&mut self, id: usize, address: usize) -> Option<Box<Block>> {
        let mut block = self.blocks.remove(&address)?;
        FILTER.remove(address);
        self.note(id, block.take_damage());
        Some(block)
    }

    fn note(&mut self, id: usize, fault: Option<Fault>) {
        if let Some(fault) = fault
            && let Some(watch) = self.watch(id)
        {
            watch.note(fault);
        }
    }

    fn remember_traced(&mut self, address: usize) {
        let Some(block) = self.blocks.get(&address) else { return };
        if let Some(watch) = self.watches.get_mut(&block.watch)
            && block.facts.number + 1 == watch.plan.traced.end
        {
            watch.seen.traced = Some(block.facts.clone());
        }
    }
}
