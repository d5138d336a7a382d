//! Notes the calls that plugin code on this thread makes into the C library.

use std::cell::{Cell, RefCell};
use std::fmt;

use parking_lot::Mutex;
use scrutineer_host::Site;
use scrutineer_host::scope::{self, Code, Phase};

use super::stack::Stack;

const MAX_SIGHTINGS: usize = 32;

/// A group of functions of the C library that do one kind of thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Heap,
    Blocking,
    Random,
    Clock,
    /// Functions that change the state of the process.
    State,
}

impl Family {
    /// Fails, saying why, unless calls of this family would be seen.
    pub(crate) fn require_live(self) -> Result<(), String> {
        super::hooks::require_live(self)
    }
}

/// The first call of a function by one piece of plugin code.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub(crate) function: &'static str,
    /// The plugin code that made the call.
    pub(crate) code: Code,
    stack: Stack,
}

impl Sighting {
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
}

/// Calls that change the state of the process. They are always noted, since they may come at
/// loading or only once, before any check watches.
static STATE_CHANGES: Mutex<Vec<Sighting>> = Mutex::new(Vec::new());

/// The calls by which plugin code has changed the state of the process so far.
pub(crate) fn state_changes() -> Vec<Sighting> {
    STATE_CHANGES.lock().clone()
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
pub(super) fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    super::with_value(&IS_IN_HOOK, true, work)
}

/// Notes a call of `function`, if plugin code makes it and its family is watched.
#[inline]
pub(super) fn note(family: Family, function: &'static str) {
    let Some(phase) = scope::current() else { return };
    if family == Family::State {
        unless_nested(|| add_sighting(&mut STATE_CHANGES.lock(), function));
        return;
    }
    let Some(watch) = WATCH.get() else { return };
    if watch.family == family && (watch.counts)(phase) {
        unless_nested(|| SEEN.with_borrow_mut(|seen| add_sighting(seen, function)));
    }
}

#[cold]
fn add_sighting(seen: &mut Vec<Sighting>, function: &'static str) {
    let unnamed = || Code { name: "the plugin".to_owned(), ..Code::default() };
    let code = scope::innermost().unwrap_or_else(unnamed);
    let is_known = seen.iter().any(|earlier| earlier.function == function && earlier.code == code);
    if !is_known && seen.len() < MAX_SIGHTINGS {
        seen.push(Sighting { function, code, stack: Stack::here() });
    }
}
