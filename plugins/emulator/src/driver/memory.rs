//! Allocating and freeing.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Weak};

use super::device::TOTAL_BYTES;
use super::state::{self, Handle};
use super::{Error, Out, Result, Status, answer, in_context, require, wait};
use crate::engine::Memory;

/// Fresh memory is not zero on a GPU, so small allocations start with this byte.
const GARBAGE: u8 = 0xCD;
const MAX_GARBAGE_BYTES: usize = 1 << 20;
const HOST_ALIGNMENT: usize = 512;

/// How memory came to be, which decides how it is freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Device,
    /// A graph allocates it each time it runs, always at this address.
    Graph,
    Managed,
    Pinned,
    Registered,
}

#[derive(Clone, Copy)]
struct Allocation {
    bytes: usize,
    origin: Origin,
}

/// Keeps some memory of a graph's alive.
pub(super) type Lease = Arc<()>;

/// The device's memory, and where each part came from.
#[derive(Default)]
pub(super) struct Heap {
    pub(super) memory: Memory,
    allocations: BTreeMap<u64, Allocation>,
    used_bytes: u64,
    leased: Vec<(u64, Weak<()>)>,
}

impl Heap {
    pub(super) fn allocate(&mut self, bytes: usize, origin: Origin) -> Result<u64> {
        require(bytes > 0)?;
        if bytes as u64 > self.free_bytes() {
            return Err(Error::OutOfMemory);
        }
        let address = match origin {
            Origin::Managed | Origin::Pinned => self.allocate_on_host(bytes)?,
            _ => self.memory.allocate(bytes).ok_or(Error::OutOfMemory)?,
        };
        self.allocations.insert(address, Allocation { bytes, origin });
        self.used_bytes += bytes as u64;
        if bytes <= MAX_GARBAGE_BYTES {
            self.memory.bytes(address, bytes).ok_or(Error::Unknown)?.fill(GARBAGE);
        }
        Ok(address)
    }

    fn allocate_on_host(&mut self, bytes: usize) -> Result<u64> {
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(host_layout(bytes)?) };
        if start.is_null() {
            return Err(Error::OutOfMemory);
        }
        // SAFETY: `free` unmaps the bytes before it gives them back.
        unsafe { self.memory.map_host(start, bytes) };
        Ok(start.expose_provenance() as u64)
    }

    /// # Safety
    /// The bytes must live until they are freed here.
    unsafe fn register(&mut self, start: *mut u8, bytes: usize) -> Result {
        require(!start.is_null() && bytes > 0)?;
        let address = start.expose_provenance() as u64;
        let end = address.checked_add(bytes as u64).ok_or(Error::InvalidValue)?;
        let nearest = self.allocations.range(..end).next_back();
        if nearest.is_some_and(|(other, allocation)| other + allocation.bytes as u64 > address) {
            return Err(Error::AlreadyRegistered);
        }
        // SAFETY: passed on from the caller.
        unsafe { self.memory.map_host(start, bytes) };
        self.allocations.insert(address, Allocation { bytes, origin: Origin::Registered });
        Ok(())
    }

    /// The origin of the allocation that starts at `address`.
    pub(super) fn origin(&self, address: u64) -> Option<Origin> {
        self.allocations.get(&address).map(|allocation| allocation.origin)
    }

    /// The origin of the memory that holds `address`. A module's variable counts as the device's.
    pub(super) fn origin_around(&self, address: u64) -> Option<Origin> {
        let range = self.memory.allocation_at(address)?;
        Some(self.origin(range.start).unwrap_or(Origin::Device))
    }

    /// Fails unless one allocation has all of these bytes.
    pub(super) fn require_range(&self, address: u64, bytes: usize) -> Result {
        let range = self.memory.allocation_at(address).ok_or(Error::InvalidValue)?;
        require(bytes as u64 <= range.end - address)
    }

    pub(super) fn free(&mut self, address: u64) {
        let Some(Allocation { bytes, origin }) = self.allocations.remove(&address) else { return };
        self.memory.free(address);
        if origin != Origin::Registered {
            self.used_bytes -= bytes as u64;
        }
        if let (Origin::Managed | Origin::Pinned, Ok(layout)) = (origin, host_layout(bytes)) {
            // SAFETY: `allocate_on_host` made it with this layout, and nothing maps it any more.
            unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(address as usize), layout) };
        }
    }

    /// Leaves the allocation at `address` to whatever holds the result.
    pub(super) fn lease(&mut self, address: u64) -> Lease {
        let lease = Lease::default();
        self.leased.push((address, Arc::downgrade(&lease)));
        lease
    }

    pub(super) fn free_ended_leases(&mut self) {
        let ended = self.leased.extract_if(.., |(_, lease)| lease.strong_count() == 0);
        for (address, _) in ended.collect::<Vec<_>>() {
            self.free(address);
        }
    }

    fn free_bytes(&self) -> u64 {
        TOTAL_BYTES - self.used_bytes
    }
}

fn host_layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, HOST_ALIGNMENT).or(Err(Error::OutOfMemory))
}

fn allocate(address: Out<u64>, bytes: usize, origin: Origin) -> Status {
    in_context(|driver| {
        require(address.0.is_some())?;
        driver.forbid_during_capture()?;
        address.set(driver.heap.allocate(bytes, origin)?)
    })
}

/// Frees memory with one of these origins, or else fails with `mismatch`.
fn free(address: u64, origins: &[Origin], mismatch: Error) -> Status {
    answer(|| {
        let mut driver = state::lock();
        driver.forbid_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        let origin = driver.heap.origin(address).filter(|origin| origins.contains(origin));
        // The graph may run again, and needs the same address then.
        if origin.ok_or(mismatch)? != Origin::Graph {
            wait::for_own_work(driver).heap.free(address);
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) -> Status {
    allocate(address, bytes, Origin::Device)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAllocManaged(address: Out<u64>, bytes: usize, _flags: u32) -> Status {
    allocate(address, bytes, Origin::Managed)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAllocHost_v2(address: Out<u64>, bytes: usize) -> Status {
    allocate(address, bytes, Origin::Pinned)
}

/// With unified addressing all pinned memory is mapped, whatever the flags.
#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemHostAlloc(address: Out<u64>, bytes: usize, _flags: u32) -> Status {
    allocate(address, bytes, Origin::Pinned)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuMemHostRegister_v2(start: *mut u8, bytes: usize, _flags: u32) -> Status {
    in_context(|driver| {
        driver.forbid_during_capture()?;
        // SAFETY: the caller keeps the bytes until it has unregistered them.
        unsafe { driver.heap.register(start, bytes) }
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    free(address, &[Origin::Device, Origin::Managed, Origin::Graph], Error::InvalidValue)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemFreeHost(address: usize) -> Status {
    free(address as u64, &[Origin::Pinned], Error::InvalidValue)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemHostUnregister(address: usize) -> Status {
    free(address as u64, &[Origin::Registered], Error::NotRegistered)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    in_context(|driver| {
        free.offer(driver.heap.free_bytes() as usize);
        total.offer(TOTAL_BYTES as usize);
        Ok(())
    })
}

/// A `CUmemLocation`.
#[repr(C)]
struct Location([i32; 2]);

/// Takes a hint on where managed memory should be. Here it is in one place only.
fn take_hint(address: u64, bytes: usize) -> Status {
    in_context(|driver| {
        require(driver.heap.origin_around(address) == Some(Origin::Managed))?;
        driver.heap.require_range(address, bytes)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAdvise_v2(address: u64, bytes: usize, _advice: u32, _place: Location) -> Status {
    take_hint(address, bytes)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemPrefetchAsync_v2(
    address: u64,
    bytes: usize,
    _place: Location,
    _flags: u32,
    _stream: Handle,
) -> Status {
    take_hint(address, bytes)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamAttachMemAsync(
    _stream: Handle,
    address: u64,
    bytes: usize,
    _flags: u32,
) -> Status {
    take_hint(address, bytes)
}
