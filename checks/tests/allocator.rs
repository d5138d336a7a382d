//! The hooks define the whole allocator, so that no block goes to another allocator's `free`.

#![cfg(all(
    any(feature = "hooks", not(feature = "no-hooks")),
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    not(target_feature = "crt-static")
))]
#![allow(unsafe_code, reason = "the tests call the C library's allocator")]

use std::ffi::c_void;
use std::hint::black_box;
use std::{io, ptr};

// Linking the package is what defines the hooks.
use scrutineer_checks as _;

const PAGE_BYTES: usize = 4096;

unsafe extern "C" {
    fn valloc(size: usize) -> *mut c_void;
    fn pvalloc(size: usize) -> *mut c_void;
}

/// The address at which the program or library that holds `address` is loaded.
fn file_base(address: *const c_void) -> *mut c_void {
    // SAFETY: the struct holds only raw pointers, which may be null.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `dladdr` only looks the address up.
    assert_ne!(unsafe { libc::dladdr(address, &mut info) }, 0);
    info.dli_fbase
}

/// Asserts that `block` has the size and alignment, then fills, grows and frees it.
///
/// # Safety
/// `block` must be null or a live block of the heap.
#[track_caller]
unsafe fn assert_usable(block: *mut c_void, size: usize, alignment: usize) {
    let block = black_box(block);
    assert!(!block.is_null());
    assert_eq!(block.addr() % alignment, 0);
    // SAFETY: the block is live, and is used only within its size.
    unsafe {
        assert!(libc::malloc_usable_size(block) >= size);
        block.cast::<u8>().write_bytes(7, size);
        let grown = black_box(libc::reallocarray(block, 2, size));
        assert!(libc::malloc_usable_size(grown) >= 2 * size);
        assert_eq!(grown.cast::<u8>().add(size - 1).read(), 7);
        libc::free(grown);
    }
}

#[test]
fn libraries_find_each_function_in_the_program_itself() {
    let program = file_base(file_base as *const c_void);
    for name in [
        c"malloc",
        c"calloc",
        c"realloc",
        c"reallocarray",
        c"aligned_alloc",
        c"posix_memalign",
        c"memalign",
        c"valloc",
        c"pvalloc",
        c"free",
        c"malloc_usable_size",
    ] {
        // SAFETY: the name is terminated.
        let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
        assert_eq!(file_base(function), program, "{name:?}");
    }
}

#[test]
fn each_block_can_be_measured_grown_and_freed() {
    // SAFETY: each block is new, and the alignments are powers of two.
    unsafe {
        assert_usable(libc::malloc(100), 100, 16);
        assert_usable(libc::calloc(4, 25), 100, 16);
        assert_usable(libc::realloc(ptr::null_mut(), 100), 100, 16);
        assert_usable(libc::reallocarray(ptr::null_mut(), 4, 25), 100, 16);
        assert_usable(libc::aligned_alloc(256, 512), 512, 256);
        assert_usable(libc::memalign(256, 100), 100, 256);
        assert_usable(valloc(100), 100, PAGE_BYTES);
        assert_usable(pvalloc(100), PAGE_BYTES, PAGE_BYTES);
        let mut block = ptr::null_mut();
        assert_eq!(libc::posix_memalign(&mut block, 256, 100), 0);
        assert_usable(block, 100, 256);
    }
}

/// A preloaded allocator also makes blocks by itself, as for `operator new`, and gives them to
/// `free`.
#[test]
fn a_block_of_the_allocator_behind_the_hooks_can_be_freed() {
    type Malloc = unsafe extern "C" fn(usize) -> *mut c_void;
    // SAFETY: the next `malloc` has that type, and its block is new.
    unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, c"malloc".as_ptr());
        let next_malloc = std::mem::transmute::<*mut c_void, Malloc>(address);
        assert_usable(next_malloc(100), 100, 16);
    }
}

#[test]
fn a_size_that_overflows_is_refused() {
    // SAFETY: no block is passed in.
    let array = unsafe { libc::reallocarray(ptr::null_mut(), usize::MAX / 2 + 2, 2) };
    assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::ENOMEM));
    assert!(black_box(array).is_null());
    // SAFETY: any size may be asked for.
    assert!(black_box(unsafe { pvalloc(usize::MAX) }).is_null());
}
