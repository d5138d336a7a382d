//! What the driver keeps for each thread.
//!
//! None of it has a destructor, so a thread may still call the driver while it is ending.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::capture::Mode;
use super::state::Handle;
use super::{Error, Result};
use crate::control::{Finding, Settings};

const MAX_CONTEXT_DEPTH: usize = 64;

static IS_PROCESS_ADMITTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ID: Cell<Option<ThreadId>> = const { Cell::new(None) };
    static IS_ADMITTED: Cell<bool> = const { Cell::new(false) };
    static IS_IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static SETTINGS: Cell<Settings> = const { Cell::new(Settings::PLAIN) };
    static FINDING: Cell<Option<Finding>> = const { Cell::new(None) };
    static CAPTURE_MODE: Cell<Mode> = const { Cell::new(Mode::Global) };
    static CONTEXTS: RefCell<ContextStack> =
        const { RefCell::new(ContextStack { depth: 0, handles: [Handle::NULL; MAX_CONTEXT_DEPTH] }) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ThreadId(u64);

pub(super) fn id() -> ThreadId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let id = ID.get().unwrap_or_else(|| ThreadId(NEXT.fetch_add(1, Ordering::Relaxed)));
    ID.set(Some(id));
    id
}

pub(super) extern "C" fn admit(is_admitted: bool) -> bool {
    IS_ADMITTED.replace(is_admitted)
}

pub(super) extern "C" fn admit_all() {
    IS_PROCESS_ADMITTED.store(true, Ordering::Relaxed);
}

/// Fails unless this thread may see the device.
pub(super) fn require_admitted() -> Result {
    let is_admitted = IS_ADMITTED.get() || IS_PROCESS_ADMITTED.load(Ordering::Relaxed);
    if is_admitted { Ok(()) } else { Err(Error::NoDevice) }
}

pub(super) fn is_in_host_function() -> bool {
    IS_IN_HOST_FUNCTION.get()
}

pub(super) fn as_host_function(call: impl FnOnce()) {
    IS_IN_HOST_FUNCTION.set(true);
    call();
    IS_IN_HOST_FUNCTION.set(false);
}

pub(super) fn settings() -> Settings {
    SETTINGS.get()
}

pub(super) extern "C" fn configure(settings: &Settings) {
    SETTINGS.set(*settings);
}

pub(super) fn keep_finding(finding: &Finding) {
    FINDING.set(Some(*finding));
}

pub(super) extern "C" fn take_finding(finding: &mut Finding) -> bool {
    let Some(kept) = FINDING.take() else { return false };
    *finding = kept;
    true
}

pub(super) fn capture_mode() -> Mode {
    CAPTURE_MODE.get()
}

pub(super) fn exchange_capture_mode(mode: Mode) -> Mode {
    CAPTURE_MODE.replace(mode)
}

struct ContextStack {
    depth: usize,
    handles: [Handle; MAX_CONTEXT_DEPTH],
}

pub(super) fn context() -> Option<Handle> {
    CONTEXTS.with_borrow(|stack| stack.handles[..stack.depth].last().copied())
}

pub(super) fn push_context(context: Handle) -> Result {
    CONTEXTS.with_borrow_mut(|stack| {
        *stack.handles.get_mut(stack.depth).ok_or(Error::OutOfMemory)? = context;
        stack.depth += 1;
        Ok(())
    })
}

pub(super) fn pop_context() -> Option<Handle> {
    CONTEXTS.with_borrow_mut(|stack| {
        stack.depth = stack.depth.checked_sub(1)?;
        Some(stack.handles[stack.depth])
    })
}
