//! Memory between guard pages, and a handler that notes a stray access and lets it go on.
//!
//! The handler is the whole process's, so only a worker may use this.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use scrutineer_host::Site;
use scrutineer_host::device::{Cpu, Order, Storage};
use scrutineer_host::scope::{self, Code};
use serde::{Deserialize, Serialize};

use super::crash;
use super::stack::Stack;

/// The size of a guard, which is a whole number of pages on any system.
pub(super) const GUARD_BYTES: usize = 64 << 10;
const FAULTS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
pub(super) const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Which end of each buffer touches its guard. The other lies somewhere within a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Edge {
    Start,
    End,
}

/// An access outside an allocation.
pub(crate) struct Stray {
    /// Which of the device's allocations, in the order of their making.
    pub(crate) allocation: usize,
    /// The distance from the start of the allocation, in bytes.
    pub(crate) offset: isize,
    /// The plugin code that made the access.
    pub(crate) code: Code,
    stack: Stack,
}

impl Stray {
    /// The line of the access, as in " at noise.c:12".
    pub(crate) fn place(&self) -> String {
        self.stack.place()
    }

    /// The plugin's line, if its code has debug information.
    pub(crate) fn site(&self) -> Option<Site> {
        self.stack.site()
    }
}

/// Where one of the device's allocations lies.
struct Allocation {
    /// The addresses of its bytes and both guards, until it is freed.
    mapping: Option<Range<usize>>,
    /// The address of its first byte.
    start: usize,
}

/// What the handler reads and writes during one call of [`guarding`].
struct Watch {
    /// Every allocation so far, in the order of their making.
    allocations: Vec<Allocation>,
    /// Room for the stack of the first stray access, which is set aside before any fault.
    spare_stack: Option<Stack>,
    first_stray: Option<Stray>,
}

impl Watch {
    /// Notes an access to `address`, and gives the mapping whose guard it hit, if any.
    fn note_fault(&mut self, address: usize) -> Option<Range<usize>> {
        for (index, allocation) in self.allocations.iter().enumerate() {
            let Some(mapping) = &allocation.mapping else { continue };
            if !mapping.contains(&address) {
                continue;
            }
            if let Some(mut stack) = self.spare_stack.take() {
                stack.retake();
                self.first_stray = Some(Stray {
                    allocation: index,
                    offset: address as isize - allocation.start as isize,
                    code: scope::innermost().unwrap_or_default(),
                    stack,
                });
            }
            return Some(mapping.clone());
        }
        None
    }
}

/// The handler only tries this lock. Unlike other mutexes, the standard one never allocates.
static WATCH: Mutex<Option<Watch>> = Mutex::new(None);

/// Opens the guard at an address, if it is one of those that last as long as the process.
static OPEN_LASTING_GUARD: OnceLock<fn(usize) -> bool> = OnceLock::new();

fn lock_watch() -> MutexGuard<'static, Option<Watch>> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes of a buffer, in a mapping that has a guard at each end.
struct Guarded {
    mapping: Range<usize>,
    bytes: *mut [u8],
}

// SAFETY: it owns its mapping, which any thread may use and unmap.
unsafe impl Send for Guarded {}
// SAFETY: a shared reference only reads the bytes.
unsafe impl Sync for Guarded {}

// SAFETY: one end of the bytes is at the edge of a page, so they are aligned as their number is.
unsafe impl Storage for Guarded {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives.
        unsafe { &*self.bytes }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives, and it is borrowed uniquely.
        unsafe { &mut *self.bytes }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let mut watch = lock_watch();
        if let Some(watch) = watch.as_mut() {
            for allocation in &mut watch.allocations {
                if allocation.mapping.as_ref() == Some(&self.mapping) {
                    allocation.mapping = None;
                }
            }
        }
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.mapping.start as *mut c_void, self.mapping.len()) };
    }
}

/// Maps `len` zeroed bytes between two guards, of which they touch the one at `edge`.
fn allocate(len: usize, edge: Edge) -> Option<Box<dyn Storage>> {
    let open_len = len.checked_next_multiple_of(GUARD_BYTES)?;
    let mapping_len = open_len.checked_add(2 * GUARD_BYTES)?;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
    // SAFETY: the call makes a new mapping, and touches no other.
    let base = unsafe { libc::mmap(ptr::null_mut(), mapping_len, libc::PROT_NONE, flags, -1, 0) };
    if base == libc::MAP_FAILED {
        return None;
    }
    let mapping = base.expose_provenance()..base.addr() + mapping_len;
    let open_part = base.wrapping_byte_add(GUARD_BYTES);
    let padding = match edge {
        Edge::Start => 0,
        Edge::End => open_len - len,
    };
    let start = open_part.cast::<u8>().wrapping_add(padding);
    if let Some(watch) = lock_watch().as_mut() {
        watch.allocations.push(Allocation { mapping: Some(mapping.clone()), start: start.addr() });
    }
    let guarded = Guarded { mapping, bytes: ptr::slice_from_raw_parts_mut(start, len) };
    // SAFETY: the open part lies within the new mapping.
    if unsafe { libc::mprotect(open_part, open_len, READ_WRITE) } != 0 {
        return None;
    }
    Some(Box::new(guarded))
}

/// Handles a fault. The access is made again on return: either it finds its guard open, or it ends
/// the process.
///
/// # Safety
/// Only the system may call this, for a fault. Any fault but the first in a guard needs only
/// atomics and the system calls `futex`, `mprotect` and `sigaction`. The handler never waits for
/// [`WATCH`]: a fault while that is held ends the process.
///
/// For a fault in a guard it may do two things that are not async-signal-safe:
/// - It copies the name of the running code to the heap, so the faulting thread must not hold a
///   lock of the allocator.
/// - It walks the stack into room that was set aside, so that thread must not hold a lock of the
///   unwinder or be changing the loader's list of libraries. Lines are looked up afterwards.
///
/// A fault comes from the access itself and interrupts no other code. So both hold unless a plugin
/// gives the address of a buffer to the allocator, the unwinder or the loader as one of their own.
unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`, so `info` describes the fault.
    let address = unsafe { (*info).si_addr() }.addr();
    let open_lasting_guard = || OPEN_LASTING_GUARD.get().is_some_and(|open| open(address));
    if !open_guard_at(address) && !open_lasting_guard() {
        // SAFETY: these are the handler's own arguments.
        unsafe { crash::on_crash(signal, info, context) };
    }
}

/// Notes a stray access to `address` and opens its guard. Returns whether that was done.
fn open_guard_at(address: usize) -> bool {
    let Ok(mut watch) = WATCH.try_lock() else { return false };
    let Some(watch) = watch.as_mut() else { return false };
    let Some(mapping) = watch.note_fault(address) else { return false };
    // SAFETY: the mapping is one of ours, and is not unmapped while `WATCH` is held.
    unsafe { libc::mprotect(mapping.start as *mut c_void, mapping.len(), READ_WRITE) == 0 }
}

/// Makes [`on_fault`] the handler of `signal`, and gives the action that it replaces.
fn install_handler(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is an action with no flags and an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    let mut previous = action;
    action.sa_sigaction = on_fault as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for.
    unsafe { libc::sigaction(signal, &action, &mut previous) };
    previous
}

/// Has `open_guard` look at the address of each fault from now on. Unless it says that it has opened
/// a guard there, the fault ends the process.
pub(super) fn handle_faults_for_good(open_guard: fn(usize) -> bool) {
    OPEN_LASTING_GUARD.get_or_init(|| open_guard);
    // This makes the unwinder set itself up outside the handler.
    Stack::here();
    for signal in FAULTS {
        install_handler(signal);
    }
}

/// Gives `body` a CPU whose buffers lie between guards, and returns the first stray access.
pub(crate) fn guarding<T>(edge: Edge, body: impl FnOnce(Cpu) -> T) -> (T, Option<Stray>) {
    let previous_actions = FAULTS.map(install_handler);
    let _restore = scopeguard::guard((), |()| {
        for (&signal, action) in FAULTS.iter().zip(&previous_actions) {
            // SAFETY: the signal had this action before.
            unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
        }
    });
    // Taking a stack here also makes the unwinder set itself up outside the handler.
    let spare_stack = Some(Stack::here());
    *lock_watch() = Some(Watch { allocations: Vec::new(), spare_stack, first_stray: None });
    let cpu = Cpu::checking(Order::Forwards).allocating(match edge {
        Edge::Start => |len| allocate(len, Edge::Start),
        Edge::End => |len| allocate(len, Edge::End),
    });
    let result = scope::naming(|| body(cpu));
    let watch = lock_watch().take();
    (result, watch.and_then(|watch| watch.first_stray))
}
