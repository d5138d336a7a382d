//! Defines every function of the C library that makes, frees or measures a heap block.
//!
//! All of them go to the allocator that the program would have without the hooks: a preloaded one,
//! or else the C library's. So do that allocator's own entry points, such as `operator new`, and no
//! block can reach another allocator's `free`. Only a [watch](crate::system::heap) comes between.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::ptr;
use std::sync::OnceLock;

use scrutineer_host::scope;

use crate::system::calls::{self, Family};
use crate::system::heap::allocator::{self as watched, Wanted};
use crate::system::{ledger, other_threads, with_value};

/// The size of a page on x86-64 Linux.
const PAGE_BYTES: usize = 4096;

/// The functions that every allocator has. The hooks build the others from these, since the C
/// library would stand in for one that a preloaded allocator lacks, as jemalloc does `pvalloc`.
struct Allocator {
    malloc: unsafe extern "C" fn(usize) -> *mut c_void,
    calloc: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    memalign: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    usable_size: unsafe extern "C" fn(*mut c_void) -> usize,
}

static ALLOCATOR: OnceLock<Allocator> = OnceLock::new();

thread_local! {
    static IS_LOOKING_UP: Cell<bool> = const { Cell::new(false) };
}

impl Allocator {
    /// The allocator behind the hooks, or `None` for a call that its own lookup makes. Before glibc
    /// 2.34 `dlsym` asks for a block, and does without it if it gets none.
    #[inline(always)]
    fn get() -> Option<&'static Self> {
        if let Some(allocator) = ALLOCATOR.get() {
            return Some(allocator);
        }
        if IS_LOOKING_UP.get() {
            return None;
        }
        Some(with_value(&IS_LOOKING_UP, true, || ALLOCATOR.get_or_init(Self::look_up)))
    }

    #[cold]
    fn look_up() -> Self {
        // SAFETY: each field has the type of the C function that it is given.
        unsafe {
            Self {
                malloc: next_function(c"malloc"),
                calloc: next_function(c"calloc"),
                realloc: next_function(c"realloc"),
                memalign: next_function(c"memalign"),
                free: next_function(c"free"),
                usable_size: next_function(c"malloc_usable_size"),
            }
        }
    }
}

/// The function that `name` would be without the hooks.
///
/// # Safety
/// `F` must be the type of a pointer to that function.
unsafe fn next_function<F>(name: &CStr) -> F {
    let address = super::next_definition(name);
    if address.is_null() {
        // A panic would need the heap.
        std::process::abort();
    }
    // SAFETY: the address is that of the function, whose type the caller vouches for.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Notes that `function` has made `block`, if plugin code called it.
#[inline(always)]
fn note_allocation(function: &'static str, block: *mut c_void, size: usize) {
    if other_threads::is_in_plugin() {
        calls::note(Family::Heap, function);
        ledger::add(block.addr(), size);
    }
}

/// Fails as an allocation that is too large does.
fn out_of_memory() -> *mut c_void {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { libc::__errno_location().write(libc::ENOMEM) };
    ptr::null_mut()
}

/// Makes an aligned block on behalf of `function`.
#[inline(always)]
fn allocate_aligned(function: &'static str, alignment: usize, size: usize) -> *mut c_void {
    let Some(allocator) = Allocator::get() else { return out_of_memory() };
    let block = match watched::allocate(size, Wanted::Aligned(alignment)) {
        Some(block) => block,
        // SAFETY: `memalign` rounds up or refuses an alignment that it cannot use.
        None => unsafe { (allocator.memalign)(alignment, size) },
    };
    note_allocation(function, block, size);
    block
}

/// Resizes a block on behalf of `function`.
///
/// # Safety
/// `block` must be null or a live block of the heap.
#[inline(always)]
unsafe fn resize(function: &'static str, block: *mut c_void, size: usize) -> *mut c_void {
    let Some(allocator) = Allocator::get() else { return out_of_memory() };
    ledger::remove(block.addr());
    let resized_by_watch = if block.is_null() {
        watched::allocate(size, Wanted::Any)
    } else {
        // SAFETY: any size may be asked for.
        watched::resize(block, size, || unsafe { (allocator.malloc)(size) })
    };
    let resized = match resized_by_watch {
        Some(resized) => resized,
        // SAFETY: the caller vouches for the block.
        None => unsafe { (allocator.realloc)(block, size) },
    };
    note_allocation(function, resized, size);
    resized
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    let Some(allocator) = Allocator::get() else { return out_of_memory() };
    let block = match watched::allocate(size, Wanted::Any) {
        Some(block) => block,
        // SAFETY: any size may be asked for.
        None => unsafe { (allocator.malloc)(size) },
    };
    note_allocation("malloc", block, size);
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    let Some(allocator) = Allocator::get() else { return out_of_memory() };
    let Some(total) = count.checked_mul(size) else { return out_of_memory() };
    let block = match watched::allocate(total, Wanted::Zeros) {
        Some(block) => block,
        // SAFETY: any count and size may be asked for.
        None => unsafe { (allocator.calloc)(count, size) },
    };
    note_allocation("calloc", block, total);
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller gives null or a live block.
    unsafe { resize("realloc", block, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void {
    let Some(total) = count.checked_mul(size) else { return out_of_memory() };
    // SAFETY: the caller gives null or a live block.
    unsafe { resize("reallocarray", block, total) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    allocate_aligned("aligned_alloc", alignment, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    allocate_aligned("memalign", alignment, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn valloc(size: usize) -> *mut c_void {
    allocate_aligned("valloc", PAGE_BYTES, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pvalloc(size: usize) -> *mut c_void {
    let Some(rounded) = size.checked_next_multiple_of(PAGE_BYTES) else { return out_of_memory() };
    allocate_aligned("pvalloc", PAGE_BYTES, rounded)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        return libc::EINVAL;
    }
    let block = allocate_aligned("posix_memalign", alignment, size);
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller gives a place for the address.
    unsafe { out.write(block) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    let Some(allocator) = Allocator::get() else { return };
    ledger::remove(block.addr());
    if watched::free(block).is_none() {
        // SAFETY: the caller gives null or a live block.
        unsafe { (allocator.free)(block) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    let Some(allocator) = Allocator::get() else { return 0 };
    // SAFETY: the caller gives null or a live block.
    watched::size_of(block).unwrap_or_else(|| unsafe { (allocator.usable_size)(block) })
}

/// Whether a call of `malloc` is noted. It is not where a tool such as Valgrind replaces the hook.
pub(super) fn is_malloc_noted() -> bool {
    // The compiler must not see which function this is, or it may remove the call.
    let allocate: unsafe extern "C" fn(usize) -> *mut c_void = black_box(malloc);
    // SAFETY: the block that is freed has just been allocated.
    let allocate_and_free = || unsafe { free(allocate(1)) };
    let ((), sightings) =
        calls::watch(Family::Heap, |_| true, || scope::as_plugin(allocate_and_free));
    !sightings.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::ledger::Account;

    /// Asserts that plugin code's call of `function` is seen, and its block held until it is freed.
    fn assert_noted(function: &str, size: usize, allocate: impl FnOnce() -> *mut c_void) {
        // The compiler takes an allocation to have no other effect, and could move it.
        let allocate = || black_box(black_box(allocate)());
        let watched = || calls::watch(Family::Heap, |_| true, || scope::as_plugin(allocate));
        let (account, (block, sightings)) = Account::of(false, watched);
        let seen: Vec<&str> = sightings.iter().map(|sighting| sighting.function).collect();
        assert_eq!(seen, [function]);
        let held: Vec<usize> = account.held().iter().map(|block| block.size).collect();
        assert_eq!(held, [size], "{function}");
        // SAFETY: the block has just been allocated.
        unsafe { free(black_box(block)) };
        assert!(account.held().is_empty(), "{function}");
    }

    #[test]
    fn every_way_to_allocate_is_noted() {
        // SAFETY: the alignments are powers of two, and no block is passed in.
        unsafe {
            assert_noted("malloc", 128, || malloc(128));
            assert_noted("calloc", 128, || calloc(4, 32));
            assert_noted("realloc", 128, || realloc(black_box(ptr::null_mut()), 128));
            assert_noted("reallocarray", 128, || reallocarray(black_box(ptr::null_mut()), 4, 32));
            assert_noted("aligned_alloc", 128, || aligned_alloc(64, 128));
            assert_noted("memalign", 128, || memalign(64, 128));
            assert_noted("valloc", 128, || valloc(128));
            assert_noted("pvalloc", PAGE_BYTES, || pvalloc(128));
            assert_noted("posix_memalign", 128, || {
                let mut block = ptr::null_mut();
                posix_memalign(&mut block, 64, 128);
                block
            });
        }
    }
}
