//! The functions that map and unmap memory. The C library's allocator does not come here.

use std::ffi::c_int;
use std::hint::black_box;
use std::ops::Range;
use std::sync::OnceLock;

use scrutineer_host::scope;

use super::{Call, next_definition};
use crate::system::calls::{self, Family};
use crate::system::handles;

/// The size of a page on x86-64 Linux.
const PAGE_BYTES: usize = 4096;
const FAILED: usize = usize::MAX;

wrap! {
    maps => mmap mmap64;
    unmaps => munmap;
    remaps => mremap;
}

/// Whether the kit's own allocator is the C library's. Any other maps its memory here, perhaps
/// while it holds a lock that the noting of a call would need.
static IS_ALLOCATOR_PLAIN: OnceLock<bool> = OnceLock::new();

/// No mapping is noted before this has been called.
pub(super) fn find_out_whose_they_are() {
    IS_ALLOCATOR_PLAIN.get_or_init(|| {
        let allocate = || drop(black_box(Box::new(0_u8)));
        let ((), seen) = calls::watch(Family::Heap, |_| true, || scope::as_plugin(allocate));
        // A preloaded allocator that takes the C library's other names does not take this one.
        let library_of_malloc = library_of(next_definition(c"malloc"));
        !seen.is_empty()
            && library_of_malloc == library_of(next_definition(c"gnu_get_libc_version"))
    });
}

/// The address at which the library that has this code is loaded.
fn library_of(code: *mut std::ffi::c_void) -> usize {
    // SAFETY: the struct holds only raw pointers, and `dladdr` only looks the address up.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(code, &mut info);
        info.dli_fbase.addr()
    }
}

fn pages(start: usize, len: usize) -> Range<usize> {
    start..start.saturating_add(len.div_ceil(PAGE_BYTES).saturating_mul(PAGE_BYTES))
}

fn note_mapping(function: &'static str, addresses: Range<usize>) {
    if IS_ALLOCATOR_PLAIN.get() == Some(&true) {
        calls::note(Family::Mapping, function);
        handles::add_mapping(function, addresses);
    }
}

fn note_unmapping(addresses: Range<usize>) {
    if IS_ALLOCATOR_PLAIN.get() == Some(&true) {
        handles::remove_mapping(addresses);
    }
}

/// # Safety
/// This and each wrapper below must be given a call of a function that it is listed for.
unsafe fn maps(call: Call) -> usize {
    let [_, len, _, flags, ..] = call.args;
    // SAFETY: passed on from the caller.
    let start = unsafe { call.pass_on() };
    // A fixed mapping takes the place of a part of another.
    if start != FAILED && flags as c_int & libc::MAP_FIXED == 0 {
        note_mapping(call.function, pages(start, len));
    }
    start
}

unsafe fn unmaps(call: Call) -> usize {
    let [start, len, ..] = call.args;
    // Afterwards, another thread could have been given these addresses.
    note_unmapping(pages(start, len));
    // SAFETY: passed on from the caller.
    unsafe { call.pass_on() }
}

unsafe fn remaps(call: Call) -> usize {
    let [old_start, old_len, len, ..] = call.args;
    note_unmapping(pages(old_start, old_len));
    // SAFETY: passed on from the caller.
    let start = unsafe { call.pass_on() };
    if start != FAILED {
        note_mapping(call.function, pages(start, len));
    }
    start
}
