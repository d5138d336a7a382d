//! Tells without a lock that an address is not in a table, as is so for most freed blocks.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const HASH_BITS: u32 = 16;

/// How many addresses of each hash a table holds.
pub(super) struct AddressFilter([AtomicU32; 1 << HASH_BITS]);

impl AddressFilter {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }

    pub(super) fn add(&self, address: usize) {
        self.count_for(address).fetch_add(1, Relaxed);
    }

    pub(super) fn remove(&self, address: usize) {
        self.count_for(address).fetch_sub(1, Relaxed);
    }

    #[inline(always)]
    pub(super) fn may_hold(&self, address: usize) -> bool {
        self.count_for(address).load(Relaxed) != 0
    }

    /// Neighbouring blocks get neighbouring counts, which keeps those in the processor's cache.
    #[inline(always)]
    fn count_for(&self, address: usize) -> &AtomicU32 {
        &self.0[(address >> 4) & ((1 << HASH_BITS) - 1)]
    }
}
