//! The device's memory.
//!
//! Addresses are made up. The high bits number an allocation, which lies in the middle of the
//! addresses that share those bits. So a stray access is far from any other allocation, and still
//! says which one it has missed.

use std::alloc::{self, Layout};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::slice;

const OFFSET_BITS: u32 = 40;
const MIDDLE: u64 = 1 << (OFFSET_BITS - 1);
/// All of the host's addresses are below this.
const HOST_END: u64 = 1 << 48;
/// What a generic address adds to one in shared memory, in local memory or among the parameters.
pub(super) const SHARED_BASE: u64 = HOST_END;
pub(super) const LOCAL_BASE: u64 = SHARED_BASE + (1 << OFFSET_BITS);
pub(super) const PARAMETER_BASE: u64 = LOCAL_BASE + (1 << OFFSET_BITS);
pub(super) const FIRST_ALLOCATION: u64 = 2 * HOST_END;
const MAX_ALLOCATIONS: usize = 1 << 23;
/// The addresses of so many freed allocations stay unused, so that a stale pointer shows.
const KEPT_FREE: usize = 1 << 14;

/// All memory of the device.
#[derive(Default)]
pub struct Memory {
    allocations: Vec<Allocation>,
    /// The indices of the freed allocations, from the oldest.
    freed: VecDeque<usize>,
    /// The index of each piece of the host's memory, by its address.
    mapped: BTreeMap<u64, usize>,
}

// SAFETY: it owns its allocations, and any thread may use the host's memory that it has mapped.
unsafe impl Send for Memory {}

/// One allocation, or one piece of the host's memory.
pub(super) struct Allocation {
    pub(super) addresses: Range<u64>,
    /// The addresses that kernels may use. There are none once it is freed.
    pub(super) reach: Range<u64>,
    pub(super) data: *mut u8,
    pub(super) label: Option<String>,
    pub(super) is_constant: bool,
    pub(super) is_freed: bool,
    /// This is `None` for the host's memory, and once it is freed.
    layout: Option<Layout>,
}

impl Allocation {
    fn release(&mut self) {
        self.is_freed = true;
        self.reach.end = self.reach.start;
        if let Some(layout) = self.layout.take() {
            // SAFETY: `allocate` made it with this layout, and nothing reaches it any more.
            unsafe { alloc::dealloc(self.data, layout) };
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.release();
    }
}

impl Memory {
    /// Gives the address of so many new, zeroed bytes, or `None` if there is no room.
    pub fn allocate(&mut self, bytes: usize) -> Option<u64> {
        if bytes as u64 >= MIDDLE || self.next_index() >= MAX_ALLOCATIONS {
            return None;
        }
        // With no alignment to keep, the system zeroes large blocks only as they are touched.
        let layout = Layout::array::<u8>(bytes.max(1)).ok()?;
        // SAFETY: the size is not zero.
        let data = unsafe { alloc::alloc_zeroed(layout) };
        if data.is_null() {
            return None;
        }
        let start = FIRST_ALLOCATION + ((self.next_index() as u64) << OFFSET_BITS) + MIDDLE;
        self.insert(start..start + bytes as u64, data, Some(layout));
        Some(start)
    }

    /// Lets kernels use some of the host's bytes, at their own address.
    ///
    /// # Safety
    /// The bytes must be valid to read and write until they are [freed](Self::free) here.
    pub unsafe fn map_host(&mut self, data: *mut u8, bytes: usize) {
        let start = data.addr() as u64;
        self.mapped.insert(start, self.next_index());
        self.insert(start..start + bytes as u64, data, None);
    }

    fn next_index(&self) -> usize {
        if self.freed.len() > KEPT_FREE { self.freed[0] } else { self.allocations.len() }
    }

    fn insert(&mut self, addresses: Range<u64>, data: *mut u8, layout: Option<Layout>) {
        let allocation = Allocation {
            reach: addresses.clone(),
            addresses,
            data,
            label: None,
            is_constant: false,
            is_freed: false,
            layout,
        };
        let index = self.next_index();
        if index == self.allocations.len() {
            self.allocations.push(allocation);
        } else {
            self.freed.pop_front();
            self.allocations[index] = allocation;
        }
    }

    /// Frees or unmaps what starts at `address`. Gives whether anything did.
    pub fn free(&mut self, address: u64) -> bool {
        let Some(index) = self.live_index(address) else { return false };
        if self.allocations[index].addresses.start != address {
            return false;
        }
        self.allocations[index].release();
        self.mapped.remove(&address);
        self.freed.push_back(index);
        true
    }

    /// Names the allocation that holds `address`, and confines kernels to so many bytes from there.
    pub fn describe(&mut self, address: u64, bytes: usize, label: &str) {
        let Some(index) = self.live_index(address) else { return };
        let allocation = &mut self.allocations[index];
        let end = address.saturating_add(bytes as u64).min(allocation.addresses.end);
        allocation.reach = address..end;
        allocation.label = Some(label.to_owned());
    }

    /// Keeps kernels from writing to the allocation that holds `address`.
    pub(super) fn make_constant(&mut self, address: u64) {
        if let Some(index) = self.live_index(address) {
            self.allocations[index].is_constant = true;
        }
    }

    /// The addresses of the live allocation that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Range<u64>> {
        Some(self.allocations[self.live_index(address)?].addresses.clone())
    }

    /// These bytes, if one live allocation has them all. They need not be in the reach of kernels.
    pub fn bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let allocation = &self.allocations[self.live_index(address)?];
        if len as u64 > allocation.addresses.end - address {
            return None;
        }
        let offset = (address - allocation.addresses.start) as usize;
        // SAFETY: the bytes are within a live allocation, and `self` stays borrowed.
        Some(unsafe { slice::from_raw_parts_mut(allocation.data.add(offset), len) })
    }

    /// The allocation that `address` is in or has missed, with its index. It may have been freed.
    #[inline(always)]
    pub(super) fn near(&self, address: u64) -> Option<(usize, &Allocation)> {
        let index = match address.checked_sub(FIRST_ALLOCATION) {
            Some(offset) => (offset >> OFFSET_BITS) as usize,
            None => *self.mapped.range(..=address).next_back()?.1,
        };
        let allocation = self.allocations.get(index)?;
        let is_near = address >> OFFSET_BITS == allocation.addresses.start >> OFFSET_BITS;
        let is_of_the_host = allocation.addresses.start < HOST_END;
        let is_meant =
            if is_of_the_host { allocation.addresses.contains(&address) } else { is_near };
        is_meant.then_some((index, allocation))
    }

    fn live_index(&self, address: u64) -> Option<usize> {
        let (index, allocation) = self.near(address)?;
        let Range { start, end } = allocation.addresses;
        // The end counts too, since an allocation may have no bytes.
        (!allocation.is_freed && (start..=end).contains(&address)).then_some(index)
    }
}
