//! CPU memory, and the locks under which work uses it.

use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use scrutineer_sdk::abi::ScrView;
use smallvec::SmallVec;

use crate::device::buffer::Claim;
use crate::device::launch::Extent;
use crate::device::{Arg, Buffer, Handle, Launch};
use crate::{Error, Result};

/// The bytes of one allocation.
///
/// # Safety
/// Both methods must always give the same bytes, aligned to 16 or to the greatest power of two that
/// divides their number. If [`starts_zeroed`](Self::starts_zeroed) says so, they must start as zeros.
pub unsafe trait Storage: Send + Sync {
    /// The bytes, to read.
    fn bytes(&self) -> &[u8];
    /// The bytes, to write.
    fn bytes_mut(&mut self) -> &mut [u8];
    /// Whether the bytes start as zeros, so that the device need not touch them.
    fn starts_zeroed(&self) -> bool {
        false
    }
}

// SAFETY: the words are aligned to 16.
unsafe impl Storage for Box<[u128]> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

/// Zeroed memory from the heap, if there is room.
pub(super) fn on_the_heap(bytes: usize) -> Option<Box<dyn Storage>> {
    let words = bytemuck::try_zeroed_slice_box::<u128>(bytes.div_ceil(size_of::<u128>())).ok()?;
    Some(Box::new(words))
}

/// Clears memory from a user's allocator. A kernel could take any other byte for a `bool`.
pub(super) fn zeroed(mut storage: Box<dyn Storage>) -> Box<dyn Storage> {
    if !storage.starts_zeroed() {
        bytemuck::fill_zeroes(storage.bytes_mut());
    }
    storage
}

/// Memory that other code owns.
struct Adopted(*mut [u8]);

// SAFETY: `Cpu::adopt` is given memory that nothing else touches while work runs.
unsafe impl Send for Adopted {}
// SAFETY: `Cpu::adopt` is given memory that nothing else touches while work runs.
unsafe impl Sync for Adopted {}

// SAFETY: adopted memory is aligned, and lasts while work uses it.
unsafe impl Storage for Adopted {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the memory lasts while work uses it, and nothing else touches it.
        unsafe { &*self.0 }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the memory lasts while work uses it, and nothing else touches it.
        unsafe { &mut *self.0 }
    }
}

impl super::Cpu {
    /// # Safety
    /// The rules of [`Device::adopt`](crate::Device::adopt) apply, and `address` must be aligned
    /// to 16.
    pub(in crate::device) unsafe fn adopt(address: u64, bytes: usize) -> Handle {
        let start = std::ptr::with_exposed_provenance_mut(address as usize);
        let adopted = Adopted(std::ptr::slice_from_raw_parts_mut(start, bytes));
        Arc::new(Memory::new(Box::new(adopted), bytes))
    }
}

/// Work with no more allocations than this needs no heap to lock them.
pub(super) const INLINE_ALLOCATIONS: usize = 64;
/// A list of launches names each allocation several times.
const INLINE_USES: usize = 4 * INLINE_ALLOCATIONS;
const INLINE_ARGS: usize = 16;

/// An allocation. Its lock keeps the work of two streams from racing in ways that Rust forbids.
pub(super) struct Memory {
    storage: RwLock<Box<dyn Storage>>,
    bytes: usize,
    claim: Claim,
}

impl Memory {
    pub(super) fn new(storage: Box<dyn Storage>, bytes: usize) -> Self {
        let bytes = bytes.min(storage.bytes().len());
        Self { storage: RwLock::new(storage), bytes, claim: Claim::default() }
    }
}

fn storage_of(buffer: &Buffer) -> Result<&RwLock<Box<dyn Storage>>> {
    let (handle, bytes) = buffer.memory();
    match handle.downcast_ref::<Memory>() {
        // A backend that wraps this one may have made the memory too small, or given it out twice.
        Some(memory) if bytes.end <= memory.bytes && memory.claim.admits(buffer) => {
            Ok(&memory.storage)
        }
        _ => Err(Error::Invalid(format!("`{}` is on another device", buffer.label()))),
    }
}

pub(super) fn read(from: &Buffer, bytes: &mut [u8]) -> Result<()> {
    let storage = storage_of(from)?.read();
    bytes.copy_from_slice(&storage.bytes()[from.byte_range()]);
    Ok(())
}

pub(super) fn write(to: &Buffer, bytes: &[u8]) -> Result<()> {
    with_bytes(to, |to| to.copy_from_slice(bytes))
}

pub(super) fn with_bytes(buffer: &Buffer, change: impl FnOnce(&mut [u8])) -> Result<()> {
    let mut storage = storage_of(buffer)?.write();
    change(&mut storage.bytes_mut()[buffer.byte_range()]);
    Ok(())
}

/// The arguments of a launch.
pub(super) struct Views(pub(super) SmallVec<[ScrView; INLINE_ARGS]>);

// SAFETY: the threads of a launch touch what they share only as the kernel's slots allow.
unsafe impl Sync for Views {}

/// The allocations of some work, locked. It is large, so it is filled where it stands.
#[derive(Default)]
pub(super) struct Locked<'a>(SmallVec<[Lock<'a>; INLINE_ALLOCATIONS]>);

/// One locked allocation.
struct Lock<'a> {
    allocation_id: u64,
    start: *mut u8,
    _guard: Guard<'a>,
}

#[expect(dead_code, reason = "held only to keep the lock")]
enum Guard<'a> {
    Read(RwLockReadGuard<'a, Box<dyn Storage>>),
    Write(RwLockWriteGuard<'a, Box<dyn Storage>>),
}

impl<'a> Lock<'a> {
    fn new(buffer: &'a Buffer, is_written: bool) -> Result<Self> {
        let allocation_id = buffer.allocation_id();
        let storage = storage_of(buffer)?;
        if is_written {
            let mut guard = storage.write();
            let start = guard.bytes_mut().as_mut_ptr();
            Ok(Self { allocation_id, start, _guard: Guard::Write(guard) })
        } else {
            let guard = storage.read();
            let start = guard.bytes().as_ptr().cast_mut();
            Ok(Self { allocation_id, start, _guard: Guard::Read(guard) })
        }
    }
}

impl<'a> Locked<'a> {
    /// Locks the allocations of these buffers, each of which comes with whether it may be written.
    pub(super) fn lock(&mut self, uses: impl Iterator<Item = (&'a Buffer, bool)>) -> Result<()> {
        let mut buffers = SmallVec::<[_; INLINE_USES]>::new();
        buffers.extend(uses);
        // One order for all threads rules out deadlock. A write comes first, and so is kept.
        buffers.sort_unstable_by_key(|(buffer, is_written)| (buffer.allocation_id(), !is_written));
        buffers.dedup_by_key(|(buffer, _)| buffer.allocation_id());
        for &(buffer, is_written) in &buffers {
            self.0.push(Lock::new(buffer, is_written)?);
        }
        Ok(())
    }

    /// The address of the first element of `buffer`.
    pub(super) fn address(&self, buffer: &Buffer) -> *mut u8 {
        let lock = self.0.iter().find(|lock| lock.allocation_id == buffer.allocation_id());
        let lock = lock.expect("every buffer of the work is locked");
        lock.start.wrapping_add(buffer.byte_range().start)
    }

    pub(super) fn views(&self, launch: &Launch) -> Views {
        Views(launch.args().iter().map(|arg| self.view(arg)).collect())
    }

    fn view(&self, arg: &Arg) -> ScrView {
        let data = match arg {
            Arg::Value(value) => value.bytes().as_ptr().cast_mut(),
            Arg::Buffer(buffer) => self.address(buffer),
        };
        let Extent { len, row_len, row_step, writable } = arg.extent();
        ScrView { data: data.cast(), len, row_len, row_step, writable }
    }
}
