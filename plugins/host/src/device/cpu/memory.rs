//! CPU memory, and the locks under which work uses it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use scrutineer_sdk::abi::ScrView;
use smallvec::SmallVec;

use crate::device::{Arg, Buffer, Handle, Launch};
use crate::{Error, Result};

/// The bytes of one allocation.
///
/// # Safety
/// Both methods must always give the same bytes, aligned to 16 or to the greatest power of two that
/// divides their number.
pub unsafe trait Storage: Send + Sync {
    /// The bytes.
    fn bytes(&self) -> &[u8];
    /// The same, to write.
    fn bytes_mut(&mut self) -> &mut [u8];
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

pub(super) fn on_the_heap(bytes: usize) -> Option<Box<dyn Storage>> {
    Some(Box::new(bytemuck::try_zeroed_slice_box::<u128>(bytes.div_ceil(size_of::<u128>())).ok()?))
}

/// Memory that other code owns.
struct Adopted(*mut [u8]);

// SAFETY: `Cpu::adopt` is given memory that nothing else touches while work runs.
unsafe impl Send for Adopted {}
// SAFETY: as above.
unsafe impl Sync for Adopted {}

// SAFETY: that memory is aligned, and lasts while work uses it.
unsafe impl Storage for Adopted {
    fn bytes(&self) -> &[u8] {
        // SAFETY: as above.
        unsafe { &*self.0 }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { &mut *self.0 }
    }
}

impl super::Cpu {
    /// # Safety
    /// As for [`Device::adopt`](crate::Device::adopt), and `address` must be aligned to 16.
    pub(in crate::device) unsafe fn adopt(address: u64, bytes: usize) -> Handle {
        let start = std::ptr::with_exposed_provenance_mut(address as usize);
        Arc::new(Memory::new(
            Box::new(Adopted(std::ptr::slice_from_raw_parts_mut(start, bytes))),
            bytes,
        ))
    }
}

type Words = Box<dyn Storage>;

/// The lists of work with no more buffers than this need no heap.
pub(super) const MANY_BUFFERS: usize = 64;

/// An allocation. Its lock keeps the work of two streams from racing in ways that Rust forbids.
pub(super) struct Memory {
    words: RwLock<Words>,
    bytes: usize,
}

impl Memory {
    pub(super) fn new(storage: Words, bytes: usize) -> Self {
        Self { bytes: bytes.min(storage.bytes().len()), words: RwLock::new(storage) }
    }

    fn of(buffer: &Buffer) -> Result<(&RwLock<Words>, Range<usize>)> {
        let (memory, bytes) = buffer.memory();
        match memory.downcast_ref::<Self>() {
            // Another backend may have made the allocation, and made it too small.
            Some(memory) if bytes.end <= memory.bytes => Ok((&memory.words, bytes)),
            _ => Err(Error::Invalid(format!("`{}` is on another device", buffer.label()))),
        }
    }
}

pub(super) fn read(from: &Buffer, bytes: &mut [u8]) -> Result<()> {
    let (memory, range) = Memory::of(from)?;
    bytes.copy_from_slice(&memory.read().bytes()[range]);
    Ok(())
}

pub(super) fn write(to: &Buffer, bytes: &[u8]) -> Result<()> {
    with_bytes(to, |to| to.copy_from_slice(bytes))
}

pub(super) fn with_bytes(buffer: &Buffer, change: impl FnOnce(&mut [u8])) -> Result<()> {
    let (memory, range) = Memory::of(buffer)?;
    change(&mut memory.write().bytes_mut()[range]);
    Ok(())
}

/// The arguments of a launch.
pub(super) struct Views(pub(super) SmallVec<[ScrView; 16]>);

// SAFETY: the threads of a launch touch what they share only as the kernel's slots allow.
unsafe impl Sync for Views {}

/// The allocations of some work, locked.
pub(super) struct Locked<'a>(SmallVec<[(u64, *mut u8, Guard<'a>); MANY_BUFFERS]>);

#[expect(dead_code, reason = "held only to keep the lock")]
enum Guard<'a> {
    Read(RwLockReadGuard<'a, Words>),
    Write(RwLockWriteGuard<'a, Words>),
}

impl<'a> Locked<'a> {
    /// Each buffer comes with whether it may be written.
    pub(super) fn new(buffers: impl Iterator<Item = (&'a Buffer, bool)>) -> Result<Self> {
        let mut buffers: SmallVec<[_; 4 * MANY_BUFFERS]> = buffers.collect();
        // One order for all threads rules out deadlock. A write comes first, and so is kept.
        buffers.sort_unstable_by_key(|(buffer, written)| (buffer.allocation_id(), !written));
        buffers.dedup_by_key(|(buffer, _)| buffer.allocation_id());
        let lock = |(buffer, written): (&'a Buffer, bool)| {
            let (memory, _) = Memory::of(buffer)?;
            let (start, guard) = if written {
                let mut guard = memory.write();
                (guard.bytes_mut().as_mut_ptr(), Guard::Write(guard))
            } else {
                let guard = memory.read();
                (guard.bytes().as_ptr().cast_mut(), Guard::Read(guard))
            };
            Ok((buffer.allocation_id(), start, guard))
        };
        buffers.into_iter().map(lock).collect::<Result<_>>().map(Self)
    }

    pub(super) fn address(&self, buffer: &Buffer) -> *mut u8 {
        let (_, start, _) = (self.0.iter().find(|(id, ..)| *id == buffer.allocation_id()))
            .expect("every buffer of the work is locked");
        start.wrapping_add(buffer.memory().1.start)
    }

    pub(super) fn views(&self, launch: &Launch) -> Views {
        Views(launch.args().iter().map(|arg| self.view(arg)).collect())
    }

    fn view(&self, arg: &Arg) -> ScrView {
        let data = match arg {
            Arg::Value(value) => value.bytes().as_ptr().cast_mut(),
            Arg::Buffer(buffer) => self.address(buffer),
        };
        let ([len, row_len, row_step], writable) = arg.extent();
        ScrView { data: data.cast(), len, row_len, row_step, writable }
    }
}
