//! Buffers of any size, which take memory only where they are touched.

use std::ffi::{c_int, c_void};
use std::ptr;

use scrutineer_host::device::Storage;

/// A signed 32-bit offset wraps only in a buffer of at least this size.
const MIN_WRAPPING_BYTES: usize = 1 << 31;
/// The open memory at each end of a buffer. An access that is just outside is for another check.
const SLACK_BYTES: usize = 1 << 20;
const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// The bytes of a buffer, in a mapping that also holds each address that a wrapped offset leads to.
struct Sparse {
    mapping: *mut [u8],
    bytes: *mut [u8],
}

// SAFETY: it owns its mapping, which any thread may use and unmap.
unsafe impl Send for Sparse {}
// SAFETY: a shared reference only reads the bytes.
unsafe impl Sync for Sparse {}

// SAFETY: the bytes start at the edge of a page, and a new mapping holds zeros.
unsafe impl Storage for Sparse {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives.
        unsafe { &*self.bytes }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives, and it is borrowed uniquely.
        unsafe { &mut *self.bytes }
    }

    fn starts_zeroed(&self) -> bool {
        true
    }
}

impl Drop for Sparse {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.mapping.cast(), self.mapping.len()) };
    }
}

/// Maps `len` zeroed bytes. An access at a wrapped offset does no harm.
pub(crate) fn allocate(len: usize) -> Option<Box<dyn Storage>> {
    Some(Box::new(map(len)?))
}

/// Maps `len` zeroed bytes. An access at a negative wrapped offset ends the process, so this is for
/// a worker.
pub(crate) fn allocate_guarded(len: usize) -> Option<Box<dyn Storage>> {
    let sparse = map(len)?;
    let guard_len = margin_before(len)?;
    if guard_len > 0 {
        // SAFETY: the guard is the start of the new mapping, and holds none of the buffer's bytes.
        let status = unsafe { libc::mprotect(sparse.mapping.cast(), guard_len, libc::PROT_NONE) };
        if status != 0 {
            return None;
        }
    }
    Some(Box::new(sparse))
}

/// A wrapped offset is never further before a buffer than the buffer is long.
fn margin_before(len: usize) -> Option<usize> {
    if len < MIN_WRAPPING_BYTES { Some(0) } else { len.checked_next_multiple_of(SLACK_BYTES) }
}

fn map(len: usize) -> Option<Sparse> {
    let start = margin_before(len)?.checked_add(SLACK_BYTES)?;
    let mapping_len = start.checked_add(len)?.checked_add(SLACK_BYTES)?;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // SAFETY: the call makes a new mapping, and touches no other.
    let base = unsafe { libc::mmap(ptr::null_mut(), mapping_len, READ_WRITE, flags, -1, 0) };
    if base == libc::MAP_FAILED {
        return None;
    }
    avoid_huge_pages(base, mapping_len);
    let base = base.cast::<u8>();
    Some(Sparse {
        mapping: ptr::slice_from_raw_parts_mut(base, mapping_len),
        bytes: ptr::slice_from_raw_parts_mut(base.wrapping_add(start), len),
    })
}

/// With huge pages, each row that is touched would take 2 MiB.
#[cfg(target_os = "linux")]
fn avoid_huge_pages(base: *mut c_void, len: usize) {
    // SAFETY: the advice changes no byte.
    unsafe { libc::madvise(base, len, libc::MADV_NOHUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn avoid_huge_pages(_: *mut c_void, _: usize) {}
