//! Notes the calls that plugin code on this thread makes into the C library.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use scrutineer_host::Site;
use scrutineer_host::scope::{self, Code, Phase};

use super::sanitizer;
use super::stack::Stack;
use super::state::Aspect;

const MAX_SIGHTINGS: usize = 32;

/// A group of functions of the C library that do one kind of thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Heap,
    /// Functions that sleep or do I/O. To watch these is also to watch the next three families.
    Blocking,
    /// Calls that map memory.
    Mapping,
    /// Calls that start a thread, and timed waits that run out.
    Threading,
    /// The system calls that may block, within [`with_system_calls`].
    SystemCall,
    Random,
    Clock,
    /// Functions that change this part of the state of the process.
    State(Aspect),
}

impl Family {
    /// Fails, saying why, unless calls of this family would be seen.
    pub(crate) fn require_live(self) -> Result<(), String> {
        // Its `operator new` passes the hooks by, and it could not see into the kit's own blocks.
        if self == Self::Heap && sanitizer::has_address_sanitizer() {
            return Err(sanitizer::HAS_THE_HEAP.to_owned());
        }
        super::hooks::require_live(self)
    }

    /// Whether to watch this family is to watch `other`.
    fn covers(self, other: Self) -> bool {
        let may_block = matches!(other, Self::Mapping | Self::Threading | Self::SystemCall);
        self == other || (self == Self::Blocking && may_block)
    }
}

/// The first call of a function by one piece of plugin code.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub(crate) family: Family,
    pub(crate) function: &'static str,
    /// The plugin code that made the call.
    pub(crate) code: Code,
    stack: Stack,
}

impl Sighting {
    /// The call that this thread is in.
    pub(super) fn here(family: Family, function: &'static str) -> Self {
        Self { family, function, code: running_code(), stack: Stack::here() }
    }

    /// Whether the call came by way of a library whose path holds `name`.
    pub(crate) fn passes_through(&self, name: &str) -> bool {
        self.stack.passes_through(name)
    }

    /// The plugin's line, if its code has debug information.
    pub(crate) fn site(&self) -> Option<Site> {
        self.stack.site()
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`{}, in {}", self.function, self.stack.place(), self.code)
    }
}

/// Which calls a thread notes.
#[derive(Clone, Copy)]
struct Watch {
    family: Family,
    counts: fn(Phase) -> bool,
}

thread_local! {
    // Neither has a destructor, so a hook can read them at any time in a thread's life.
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
    static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };

    static SEEN: RefCell<Vec<Sighting>> = const { RefCell::new(Vec::new()) };

    /// The first call of each function that changes the state of the process. These are always
    /// noted, since they may come at loading or only once, before any check watches.
    static STATE_CHANGES: RefCell<Vec<Sighting>> = const { RefCell::new(Vec::new()) };
    static HAS_ASKED_FOR_LOCALE: Cell<bool> = const { Cell::new(false) };
}

/// Whether one library has this process to itself.
static IS_IN_WORKER: AtomicBool = AtomicBool::new(false);
/// In a worker, the first call of each function of [`Family::Random`], on any thread.
static SHARED_DRAWS: Mutex<Vec<Sighting>> = Mutex::new(Vec::new());

/// Says that a library is about to be loaded, which will have this process to itself.
pub(super) fn prepare_worker() {
    super::hooks::look_up_all();
    IS_IN_WORKER.store(true, Relaxed);
}

/// The calls by which plugin code on this thread has changed the state of the process.
pub(crate) fn state_changes() -> Vec<Sighting> {
    STATE_CHANGES.with_borrow(Vec::clone)
}

/// Whether plugin code on this thread has asked which locale the process has.
pub(crate) fn has_asked_for_locale() -> bool {
    HAS_ASKED_FOR_LOCALE.get()
}

pub(super) fn note_locale_query() {
    if scope::current().is_some() {
        HAS_ASKED_FOR_LOCALE.set(true);
    }
}

/// Forgets what other plugins have done to the state on this thread. A worker has no others.
pub(crate) fn forget_state_changes() {
    if !IS_IN_WORKER.load(Relaxed) {
        STATE_CHANGES.take();
        HAS_ASKED_FOR_LOCALE.set(false);
    }
}

/// Forgets the calls that have changed `aspect`, which has been set back.
pub(crate) fn forget_changes_of(aspect: Aspect) {
    STATE_CHANGES.with_borrow_mut(|seen| seen.retain(|call| call.family != Family::State(aspect)));
}

/// In a worker, the calls of the C library's generators since it started, on any thread.
pub(crate) fn shared_draws() -> Vec<Sighting> {
    SHARED_DRAWS.lock().clone()
}

/// Runs `body` so that the system calls of this thread are seen too, and says whether they were.
/// That takes over the signal `SIGSYS`, so it is done only in a worker.
pub(crate) fn with_system_calls<T>(body: impl FnOnce() -> T) -> (T, bool) {
    if IS_IN_WORKER.load(Relaxed) { super::hooks::dispatching(body) } else { (body(), false) }
}

/// Gives the calls of `family` during `body`, in the phases that `counts` picks.
pub(crate) fn watch<T>(
    family: Family,
    counts: fn(Phase) -> bool,
    body: impl FnOnce() -> T,
) -> (T, Vec<Sighting>) {
    let earlier = SEEN.take();
    let result = super::with_value(&WATCH, Some(Watch { family, counts }), || scope::naming(body));
    (result, SEEN.replace(earlier))
}

/// Runs a hook's own `work`, unless this thread is within such work already. The work calls hooked
/// functions itself, which would otherwise recurse.
pub(super) fn unless_nested(work: impl FnOnce()) {
    if !IS_IN_HOOK.get() {
        unwatched(work);
    }
}

/// Runs `work` so that the hooks pass its calls on without noting them.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    super::with_value(&IS_IN_HOOK, true, work)
}

/// Notes a call of `function`, if plugin code makes it and its family is watched.
#[inline]
pub(super) fn note(family: Family, function: &'static str) {
    if family == Family::Random && IS_IN_WORKER.load(Relaxed) {
        unless_nested(|| add_first_call(&mut SHARED_DRAWS.lock(), family, function));
    }
    let Some(phase) = scope::current() else { return };
    if matches!(family, Family::State(_)) {
        unless_nested(|| note_state_change(family, function));
        return;
    }
    let Some(watch) = WATCH.get() else { return };
    if watch.family.covers(family) && (watch.counts)(phase) {
        unless_nested(|| SEEN.with_borrow_mut(|seen| add_sighting(seen, family, function)));
    }
}

fn note_state_change(family: Family, function: &'static str) {
    // An instance may be dropped while its thread's locals are.
    let _ = STATE_CHANGES.try_with(|seen| add_first_call(&mut seen.borrow_mut(), family, function));
}

/// Adds a sighting unless there is one of `function`.
fn add_first_call(seen: &mut Vec<Sighting>, family: Family, function: &'static str) {
    if seen.iter().all(|earlier| earlier.function != function) {
        seen.push(Sighting::here(family, function));
    }
}

/// Adds a sighting unless there is one of `function` in the running code.
#[cold]
fn add_sighting(seen: &mut Vec<Sighting>, family: Family, function: &'static str) {
    let code = running_code();
    let is_known = seen.iter().any(|earlier| earlier.function == function && earlier.code == code);
    if !is_known && seen.len() < MAX_SIGHTINGS {
        seen.push(Sighting::here(family, function));
    }
}

fn running_code() -> Code {
    let name = if scope::current().is_some() { "the plugin" } else { "a thread of its own" };
    scope::innermost().unwrap_or_else(|| Code { name: name.to_owned(), ..Code::default() })
}
