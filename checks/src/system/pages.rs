//! Memory between guard pages, and a handler that notes a stray access and lets it go on.
//!
//! The handler is the whole process's, so only a worker may use this.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use parking_lot::Mutex;
use scrutineer_host::device::{Cpu, Order, Storage};
use scrutineer_host::scope::{self, Finally};

use super::stack::Stack;

/// A whole number of pages on any system.
const GUARD: usize = 64 << 10;
const FAULTS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// Which end of each buffer touches its guard. The other lies somewhere within a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    Start,
    End,
}

/// An access outside an allocation.
pub(crate) struct Stray {
    /// Which of the device's allocations, in the order of their making.
    pub(crate) allocation: usize,
    /// From its start, in bytes.
    pub(crate) offset: isize,
    pub(crate) code: String,
    stack: Stack,
}

impl Stray {
    pub(crate) fn place(&self) -> String {
        self.stack.place()
    }
}

#[derive(Default)]
struct Watch {
    /// For each allocation so far, its mapping while it lives, and where its bytes start.
    mappings: Vec<(Range<usize>, usize)>,
    first: Option<Stray>,
}

static WATCH: Mutex<Option<Watch>> = Mutex::new(None);

struct Guarded {
    mapping: Range<usize>,
    bytes: *mut [u8],
}

// SAFETY: it owns its mapping.
unsafe impl Send for Guarded {}
// SAFETY: as above.
unsafe impl Sync for Guarded {}

// SAFETY: one end of the bytes is at the edge of a page, so they are aligned as their number is.
unsafe impl Storage for Guarded {
    fn bytes(&self) -> &[u8] {
        // SAFETY: they are mapped for as long as it lives.
        unsafe { &*self.bytes }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { &mut *self.bytes }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let mut watch = WATCH.lock();
        let known = watch.iter_mut().flat_map(|watch| &mut watch.mappings);
        known.filter(|(it, _)| *it == self.mapping).for_each(|(it, _)| *it = 0..0);
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.mapping.start as *mut c_void, self.mapping.len()) };
    }
}

fn allocate(bytes: usize, edge: Edge) -> Option<Box<dyn Storage>> {
    let inner = bytes.checked_next_multiple_of(GUARD)?;
    let (len, private) = (inner.checked_add(2 * GUARD)?, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: it makes a new mapping, and opens and hands out only a part of that.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, private, -1, 0);
        if start == libc::MAP_FAILED {
            return None;
        }
        let first =
            start.cast::<u8>().add(GUARD + if edge == Edge::End { inner - bytes } else { 0 });
        let is_open =
            libc::mprotect(start.byte_add(GUARD), inner, libc::PROT_READ | libc::PROT_WRITE) == 0;
        let mapping = start.expose_provenance()..start.addr() + len;
        WATCH
            .lock()
            .iter_mut()
            .for_each(|watch| watch.mappings.push((mapping.clone(), first.addr())));
        let guarded = Guarded { mapping, bytes: ptr::slice_from_raw_parts_mut(first, bytes) };
        is_open.then(|| Box::new(guarded) as _)
    }
}

/// The fault is one of plugin code on this thread, which holds neither the lock nor the heap.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system gives the details of a fault.
    let address = unsafe { (*info).si_addr() }.addr();
    let mut watch = WATCH.try_lock();
    let found = watch.as_mut().and_then(|it| it.as_mut()).and_then(|Watch { mappings, first }| {
        let allocation = mappings.iter().position(|(mapping, _)| mapping.contains(&address))?;
        let (mapping, start) = mappings[allocation].clone();
        let (offset, code) =
            (address as isize - start as isize, scope::innermost().unwrap_or_default());
        first.get_or_insert_with(|| Stray { allocation, offset, code, stack: Stack::here() });
        Some(mapping)
    });
    // SAFETY: the access is made again on return. Either it finds the guard open, or it ends the
    // process.
    unsafe {
        let open = |it: Range<usize>| {
            libc::mprotect(it.start as *mut c_void, it.len(), libc::PROT_READ | libc::PROT_WRITE)
        };
        if found.map(open) != Some(0) {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

/// Gives `body` a CPU with such memory, and returns the first stray access.
pub(crate) fn guarding<T>(edge: Edge, body: impl FnOnce(Cpu) -> T) -> (T, Option<Stray>) {
    let swap = |signal, new: &libc::sigaction| {
        let mut old = *new;
        // SAFETY: the action is either the handler above or one that was there before.
        unsafe { libc::sigaction(signal, new, &mut old) };
        old
    };
    // SAFETY: all zeros is an action with no flags and an empty mask.
    let mut ours: libc::sigaction = unsafe { std::mem::zeroed() };
    (ours.sa_sigaction, ours.sa_flags) = (on_fault as *const () as usize, libc::SA_SIGINFO);
    let theirs = FAULTS.map(|signal| (signal, swap(signal, &ours)));
    let _restore = Finally(|| theirs.iter().for_each(|(signal, action)| _ = swap(*signal, action)));
    *WATCH.lock() = Some(Watch::default());
    let cpu = Cpu::checking(Order::Forwards).allocating(match edge {
        Edge::Start => |bytes| allocate(bytes, Edge::Start),
        Edge::End => |bytes| allocate(bytes, Edge::End),
    });
    let result = scope::naming(|| body(cpu));
    (result, WATCH.lock().take().and_then(|watch| watch.first))
}
