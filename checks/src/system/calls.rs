//! Notes the calls that plugin code on this thread makes into the C library.

use std::cell::{Cell, RefCell};
use std::fmt;

use scrutineer_host::scope::{self, Phase};

use super::stack::Stack;

const MOST_KEPT: usize = 32;

/// Functions that do one kind of thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Heap,
    Blocking,
    Random,
    Clock,
    /// They change the state of the process.
    State,
}

impl Family {
    /// Fails, saying why, unless its calls would be seen.
    pub(crate) fn require_live(self) -> Result<(), String> {
        super::hooks::require_live(self)
    }
}

/// The first call of a function by one piece of plugin code.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub(crate) function: &'static str,
    pub(crate) code: String,
    stack: Stack,
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`{}, in {}", self.function, self.stack.place(), self.code)
    }
}

type Watch = (Family, fn(Phase) -> bool);

thread_local! {
    // Neither has a destructor, so a hook can read them at any time in a thread's life.
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };

    static SEEN: RefCell<Vec<Sighting>> = const { RefCell::new(Vec::new()) };
}

/// These may come at loading or only once, before any check watches, so they are always noted.
static STATE_CHANGES: parking_lot::Mutex<Vec<Sighting>> = parking_lot::Mutex::new(Vec::new());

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
    let result = super::with(&WATCH, Some((family, counts)), || scope::naming(body));
    (result, SEEN.replace(earlier))
}

/// Runs a hook's own work, whose calls come to the hooks again. Within such work it gives `None`.
pub(super) fn once<T>(work: impl FnOnce() -> T) -> Option<T> {
    (!IS_BUSY.get()).then(|| unwatched(work))
}

pub(super) fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    super::with(&IS_BUSY, true, work)
}

#[inline]
pub(super) fn note(family: Family, function: &'static str) {
    let Some(phase) = scope::current() else { return };
    if family == Family::State {
        once(|| keep(&mut STATE_CHANGES.lock(), function));
    } else if WATCH.get().is_some_and(|(watched, counts)| watched == family && counts(phase)) {
        once(|| SEEN.with_borrow_mut(|seen| keep(seen, function)));
    }
}

#[cold]
fn keep(seen: &mut Vec<Sighting>, function: &'static str) {
    let code = scope::innermost().unwrap_or_else(|| "the plugin".to_owned());
    if seen.len() < MOST_KEPT && !seen.iter().any(|it| it.function == function && it.code == code) {
        seen.push(Sighting { function, code, stack: Stack::here() });
    }
}
