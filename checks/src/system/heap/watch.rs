//! The state of one watch: what it has made, and the freed blocks that it holds back.

use std::collections::{BTreeMap, VecDeque};

use super::fault::{Fault, Seen};
use super::memory::Shape;
use super::plan::Plan;
use crate::system::pages::Edge;

/// Each guarded block takes two of the 65,530 mappings that a process may have.
const MAX_GUARDED: usize = 16_384;
/// Blocks of one size mostly come from one line, which must not use up all the guards.
const MAX_GUARDED_OF_ONE_SIZE: usize = 32;

/// What a watch in the background makes before it leaves the rest to the allocator.
const MAX_BACKGROUND_BLOCKS: usize = 1 << 16;
const MAX_BACKGROUND_BYTES: usize = 256 << 20;

const QUARANTINE_BYTES: usize = 32 << 20;
const BACKGROUND_QUARANTINE_BYTES: usize = 4 << 20;
/// The number of the latest freed blocks whose memory a watch in the background uses again.
const REUSED_BLOCKS: usize = 32;

/// A freed block that is held back.
struct Held {
    address: usize,
    shape: Shape,
    /// The size of its memory.
    bytes: usize,
}

/// One watch.
pub(super) struct Watch {
    pub(super) plan: Plan,
    pub(super) seen: Seen,
    bytes_made: usize,
    guarded_by_size: BTreeMap<usize, usize>,
    /// The oldest comes first.
    quarantine: VecDeque<Held>,
    quarantined_bytes: usize,
}

impl Watch {
    pub(super) fn new(plan: Plan) -> Self {
        Self {
            plan,
            seen: Seen::default(),
            bytes_made: 0,
            guarded_by_size: BTreeMap::new(),
            quarantine: VecDeque::new(),
            quarantined_bytes: 0,
        }
    }

    /// Whether it makes no more blocks.
    pub(super) fn is_spent(&self) -> bool {
        self.plan.is_background
            && (self.seen.blocks >= MAX_BACKGROUND_BLOCKS
                || self.bytes_made >= MAX_BACKGROUND_BYTES)
    }

    /// The number of a new block of `size` bytes, unless that is left to the allocator.
    pub(super) fn admit(&mut self, size: usize) -> Option<usize> {
        if self.is_spent() || (self.plan.is_background && size > MAX_BACKGROUND_BYTES) {
            return None;
        }
        self.bytes_made = self.bytes_made.saturating_add(size);
        self.seen.blocks += 1;
        Some(self.seen.blocks - 1)
    }

    /// The edge at which a new block of `size` bytes gets a guard page, if it gets one.
    pub(super) fn take_guard(&mut self, size: usize) -> Option<Edge> {
        let edge = self.plan.guard.filter(|_| self.seen.guarded < MAX_GUARDED)?;
        let of_this_size = self.guarded_by_size.entry(size).or_default();
        if *of_this_size == MAX_GUARDED_OF_ONE_SIZE {
            return None;
        }
        *of_this_size += 1;
        self.seen.guarded += 1;
        Some(edge)
    }

    /// Lets blocks of each size have guard pages again.
    pub(super) fn renew_guards(&mut self) {
        self.guarded_by_size.clear();
    }

    pub(super) fn note(&mut self, fault: Fault) {
        self.seen.first_fault.get_or_insert(fault);
    }

    /// Holds back the freed block at `address`, whose memory has so many `bytes`.
    pub(super) fn hold(&mut self, address: usize, shape: Shape, bytes: usize) {
        self.quarantine.push_back(Held { address, shape, bytes });
        self.quarantined_bytes += bytes;
    }

    /// Lets go of the oldest freed block if it holds too much, and gives its address.
    pub(super) fn take_excess(&mut self) -> Option<usize> {
        let limit =
            if self.plan.is_background { BACKGROUND_QUARANTINE_BYTES } else { QUARANTINE_BYTES };
        if self.quarantined_bytes <= limit || self.quarantine.len() == 1 {
            return None;
        }
        self.take_held(0)
    }

    /// Lets go of a block of `shape` that was just freed, so that its address is used again. A
    /// plugin that takes an address for an identity is then as wrong as it is without a watch.
    pub(super) fn take_reusable(&mut self, shape: Shape) -> Option<usize> {
        if !self.plan.is_background {
            return None;
        }
        let mut latest = self.quarantine.iter().rev().take(REUSED_BLOCKS);
        let age = latest.position(|held| held.shape == shape)?;
        self.take_held(self.quarantine.len() - 1 - age)
    }

    /// The addresses of the freed blocks that it holds.
    pub(super) fn held(&self) -> impl Iterator<Item = usize> {
        self.quarantine.iter().map(|held| held.address)
    }

    fn take_held(&mut self, index: usize) -> Option<usize> {
        let held = self.quarantine.remove(index)?;
        self.quarantined_bytes -= held.bytes;
        Some(held.address)
    }
}
