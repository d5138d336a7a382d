//! The memory that holds one block and its margins.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::ops::Range;
use std::ptr;

use crate::system::pages::{Edge, GUARD_BYTES, READ_WRITE};

/// The size of a page wherever there are hooks.
const PAGE_BYTES: usize = 4096;
/// A margin is as long as its block, within these limits, so that it holds a whole element.
const MIN_MARGIN: usize = 128;
const MAX_MARGIN: usize = 1024;
/// The pages of a larger block go back to the system when it is freed.
const MAX_KEPT_WHEN_CLOSED: usize = 64 << 10;

/// The size and the alignment that a block must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) size: usize,
    pub(super) alignment: usize,
}

impl Shape {
    /// The shape with no more alignment than an array of its size can need.
    pub(super) fn aligned_as_its_size(self) -> Self {
        Self { alignment: 1 << (self.size | self.alignment).trailing_zeros(), ..self }
    }
}

/// Memory with a place for a block. Dropping it gives it back.
#[derive(Debug)]
pub(super) struct Memory {
    /// The addresses that can be read and written.
    open: Range<usize>,
    /// The address of the block.
    start: usize,
    /// The length of each margin, where the open part has room for it.
    margin: usize,
    is_guarded: bool,
}

impl Memory {
    /// Zeros from the allocator behind the hooks, in which the block can grow by `spare` bytes. The
    /// hooks must not be watching this thread.
    pub(super) fn allocate(shape: Shape, spare: usize) -> Option<Self> {
        let margin = shape.size.clamp(MIN_MARGIN, MAX_MARGIN);
        let len = shape.size.checked_add(spare)?.checked_add(2 * margin + shape.alignment)?;
        // The compiler must not take this for a call that reads no thread-local.
        let calloc: unsafe extern "C" fn(usize, usize) -> *mut c_void = black_box(libc::calloc);
        // SAFETY: any size may be asked for.
        let base = unsafe { calloc(1, len) }.expose_provenance();
        if base == 0 {
            return None;
        }
        let start = (base + margin).next_multiple_of(shape.alignment);
        Some(Self { open: base..base + len, start, margin, is_guarded: false })
    }

    /// Zeros between two guards. The block is as near to the one at `edge` as its alignment lets it.
    pub(super) fn between_guards(shape: Shape, edge: Edge) -> Option<Self> {
        if shape.alignment > PAGE_BYTES {
            return None;
        }
        let padded = shape.size.checked_next_multiple_of(shape.alignment)?;
        let open_len = padded.checked_add(MAX_MARGIN)?.checked_next_multiple_of(PAGE_BYTES)?;
        let len = open_len.checked_add(2 * GUARD_BYTES)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: the call makes a new mapping, and touches no other.
        let base = unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return None;
        }
        let first = base.expose_provenance() + GUARD_BYTES;
        let open = first..first + open_len;
        let start = match edge {
            Edge::Start => open.start,
            Edge::End => open.end - padded,
        };
        let memory = Self { open, start, margin: PAGE_BYTES, is_guarded: true };
        memory.protect(memory.open.clone(), READ_WRITE).then_some(memory)
    }

    pub(super) fn start(&self) -> usize {
        self.start
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.is_guarded
    }

    /// The addresses before and after a block of `size` bytes that are to hold marks.
    pub(super) fn margins(&self, size: usize) -> [Range<usize>; 2] {
        let end = self.start + size;
        let before = (self.start - self.margin).max(self.open.start)..self.start;
        let after = end..(end + self.margin).min(self.open.end);
        [before, after]
    }

    /// Whether a block of `size` bytes would still have all of its margin.
    pub(super) fn has_room_for(&self, size: usize) -> bool {
        !self.is_guarded && size <= self.open.end - self.start - self.margin
    }

    /// Whether `address` is in this memory or in one of its guards.
    pub(super) fn guards(&self, address: usize) -> bool {
        self.is_guarded && self.with_guards().contains(&address)
    }

    /// Makes any access to guarded memory a fault.
    pub(super) fn close(&self) {
        self.protect(self.open.clone(), libc::PROT_NONE);
        if self.len() > MAX_KEPT_WHEN_CLOSED {
            // SAFETY: the pages are this memory's own, and nothing may use them any more.
            unsafe { libc::madvise(pointer(self.open.start), self.len(), libc::MADV_DONTNEED) };
        }
    }

    /// Lets any access to guarded memory or its guards succeed. Returns whether that was done.
    pub(super) fn open_guards(&self) -> bool {
        self.protect(self.with_guards(), READ_WRITE)
    }

    fn with_guards(&self) -> Range<usize> {
        self.open.start - GUARD_BYTES..self.open.end + GUARD_BYTES
    }

    fn protect(&self, pages: Range<usize>, protection: c_int) -> bool {
        assert!(self.is_guarded);
        // SAFETY: the pages are in this memory's own mapping.
        unsafe { libc::mprotect(pointer(pages.start), pages.len(), protection) == 0 }
    }

    /// The bytes at `addresses`. The memory must not be closed.
    pub(super) fn bytes(&mut self, addresses: Range<usize>) -> &mut [u8] {
        assert!(self.open.start <= addresses.start && addresses.end <= self.open.end);
        // SAFETY: the addresses are this memory's own. The callers ask only for bytes that the
        // plugin must not be using: margins, or a block that is being made, moved or freed.
        unsafe { std::slice::from_raw_parts_mut(pointer(addresses.start).cast(), addresses.len()) }
    }

    /// Sets the bytes at `addresses`, as quickly in a debug build as in any.
    pub(super) fn fill(&mut self, addresses: Range<usize>, byte: u8) {
        let bytes = self.bytes(addresses);
        // SAFETY: the call writes just the slice.
        unsafe { bytes.as_mut_ptr().write_bytes(byte, bytes.len()) };
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.is_guarded {
            let mapping = self.with_guards();
            // SAFETY: the mapping is this memory's own.
            unsafe { libc::munmap(pointer(mapping.start), mapping.len()) };
        } else {
            // The compiler must not take this for a call that reads no thread-local.
            let free: unsafe extern "C" fn(*mut c_void) = black_box(libc::free);
            // SAFETY: the address is one that `calloc` gave.
            unsafe { free(pointer(self.open.start)) };
        }
    }
}

pub(super) fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}
