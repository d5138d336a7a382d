//! What the hooks ask of a watch. Each function gives `None` for a call that it leaves to the
//! allocator behind the hooks.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::Block;
use super::memory::{Memory, Shape, pointer};
use super::plan::Fills;
use super::table::{self, Table, with_table};
use super::{NO_WATCH, current_watch};
use crate::system::origin::Origin;
use crate::system::pages::Edge;
use crate::system::{calls, other_threads};

/// The alignment that compilers expect of any block.
pub(super) const MIN_ALIGNMENT: usize = 16;
/// A smaller block moves whenever it is resized, so that a stale pointer shows. A larger one gets
/// room to grow, or growing by one element at a time would take for ever.
const MAX_ALWAYS_MOVED: usize = 4096;

/// The last watch that was found to make no more blocks. Knowing it saves the lock.
static SPENT: AtomicUsize = AtomicUsize::new(NO_WATCH);

/// What plugin code asks for.
#[derive(Clone, Copy)]
pub(in crate::system) enum Wanted {
    /// A block with any contents.
    Any,
    /// A block of zeros.
    Zeros,
    /// A block with any contents, at a multiple of this number.
    Aligned(usize),
    /// A block with any contents, which is likely to grow.
    Growing,
}

/// All that a watch decides about a new block.
struct Ticket {
    number: usize,
    fills: Fills,
    guard: Option<Edge>,
    is_tight: bool,
    is_traced: bool,
    used_memory: Option<Memory>,
}

/// Makes a block, if this thread is in plugin code under a watch.
#[inline(always)]
pub(in crate::system) fn allocate(size: usize, wanted: Wanted) -> Option<*mut c_void> {
    let watch = current_watch();
    if watch == NO_WATCH || !other_threads::is_in_plugin() || watch == SPENT.load(Relaxed) {
        return None;
    }
    let mut address = None;
    calls::unless_nested(|| address = make_block(watch, size, wanted));
    address.map(pointer)
}

fn make_block(watch: usize, size: usize, wanted: Wanted) -> Option<usize> {
    let alignment = match wanted {
        Wanted::Aligned(alignment) if !alignment.is_power_of_two() => return None,
        Wanted::Aligned(alignment) => alignment.max(MIN_ALIGNMENT),
        Wanted::Any | Wanted::Zeros | Wanted::Growing => MIN_ALIGNMENT,
    };
    let shape = Shape { size, alignment };
    let spare = if matches!(wanted, Wanted::Growing) { size / 2 } else { 0 };
    let ticket = with_table(|table| take_ticket(table, watch, shape, spare))?;

    let is_tight = ticket.is_tight && !matches!(wanted, Wanted::Aligned(_));
    let guarded_shape = if is_tight { shape.aligned_as_its_size() } else { shape };
    let holds_zeros = ticket.used_memory.is_none();
    let memory = ticket
        .used_memory
        .or_else(|| Memory::between_guards(guarded_shape, ticket.guard?))
        .or_else(|| Memory::allocate(shape, spare))?;
    let mut block = Box::new(Block::new(watch, ticket.number, memory, shape, ticket.fills));
    let fresh = if matches!(wanted, Wanted::Zeros) { 0 } else { ticket.fills.fresh };
    if fresh != 0 || !holds_zeros {
        block.fill_from(0, fresh);
    }
    block.facts.allocated = ticket.is_traced.then(Origin::here);
    let address = block.start();
    with_table(|table| table.insert(block));
    Some(address)
}

fn take_ticket(table: &mut Table, id: usize, shape: Shape, spare: usize) -> Option<Ticket> {
    let watch = table.watch(id)?;
    if watch.is_spent() {
        SPENT.store(id, Relaxed);
    }
    let number = watch.admit(shape.size)?;
    Some(Ticket {
        number,
        fills: watch.plan.fills_of(number),
        guard: if spare == 0 { watch.take_guard(shape.size) } else { None },
        is_tight: watch.plan.is_tight,
        is_traced: watch.plan.traced.contains(&number),
        used_memory: table.take_reusable(id, shape),
    })
}

/// Whether each block that this thread's plugin code makes is watched, however many there are.
pub(in crate::system) fn watches_every_block() -> bool {
    with_table(|table| table.watch(current_watch()).is_some_and(|watch| !watch.plan.is_background))
}

/// The size of a watched block. It is exact, since the byte after it is a mark.
#[inline(always)]
pub(in crate::system) fn size_of(block: *mut c_void) -> Option<usize> {
    if !table::may_hold(block.addr()) {
        return None;
    }
    with_table(|table| Some(table.block(block.addr())?.facts.size))
}

/// Frees a watched block.
#[inline(always)]
pub(in crate::system) fn free(block: *mut c_void) -> Option<()> {
    if !table::may_hold(block.addr()) {
        return None;
    }
    free_at(block.addr())
}

fn free_at(address: usize) -> Option<()> {
    let watch = current_watch();
    let needs_origin = with_table(|table| {
        let facts = &table.block(address)?.facts;
        let needs_origin = facts.is_freed || facts.allocated.is_some();
        if !needs_origin {
            table.free(watch, address, None);
        }
        Some(needs_origin)
    })?;
    if needs_origin {
        let origin = calls::unwatched(Origin::here);
        with_table(|table| table.free(watch, address, Some(origin)));
    }
    Some(())
}

/// Resizes a watched block. If no watch makes the new one, `allocate_unwatched` does.
#[inline(always)]
pub(in crate::system) fn resize(
    block: *mut c_void,
    size: usize,
    allocate_unwatched: impl FnOnce() -> *mut c_void,
) -> Option<*mut c_void> {
    let old_size = size_of(block)?;
    if size == 0 {
        free(block);
        return Some(ptr::null_mut());
    }
    let is_large = old_size > MAX_ALWAYS_MOVED;
    if is_large && with_table(|table| table.grow(current_watch(), block.addr(), size)) {
        return Some(block);
    }
    let wanted = if is_large && size > old_size { Wanted::Growing } else { Wanted::Any };
    let moved = allocate(size, wanted).unwrap_or_else(allocate_unwatched);
    if !moved.is_null() {
        copy_contents(block.addr(), moved, size);
        free(block);
    }
    Some(moved)
}

/// Copies the watched block at `address` to `new`, a new block of `size` bytes.
fn copy_contents(address: usize, new: *mut c_void, size: usize) {
    with_table(|table| {
        let Some(old) = table.block(address).filter(|old| !old.facts.is_freed) else { return };
        let contents = old.contents();
        // SAFETY: the new block is another one, and has room for `size` bytes.
        unsafe { new.cast::<u8>().copy_from(contents.as_ptr(), contents.len().min(size)) };
    });
}
