//! Names the plugin code that a thread is running, so that blame lands on the right side.
//!
//! Every entry into plugin code passes through here, and a call back into the host suspends it.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

/// The kinds of plugin code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Loading, building or dropping.
    Cold,
    /// A hot method.
    Hot,
    /// A kernel.
    Kernel,
    /// A kernel of plain code, which may use the heap.
    PlainKernel,
}

type Listener = Box<dyn FnMut(Option<&str>)>;

struct Listening {
    listener: Listener,
    names: Vec<String>,
    /// What the innermost code is working on.
    task: String,
    situations: Vec<String>,
}

thread_local! {
    static PHASE: Cell<Option<Phase>> = const { Cell::new(None) };
    static LISTENING: RefCell<Option<Listening>> = const { RefCell::new(None) };
}

/// The kind of plugin code that this thread is in, or `None` in the host and its caller.
#[inline]
pub fn current() -> Option<Phase> {
    PHASE.get()
}

/// Runs `body`, telling `listener` the name of the innermost plugin code on this thread each time
/// it changes. After a crash or a hang, the last name is the culprit.
pub fn listen<T>(listener: impl FnMut(Option<&str>) + 'static, body: impl FnOnce() -> T) -> T {
    let listening = Listening {
        listener: Box::new(listener),
        names: Vec::new(),
        task: String::new(),
        situations: Vec::new(),
    };
    let mut outer = LISTENING.replace(Some(listening));
    let _restore = Finally(|| LISTENING.set(outer.take()));
    body()
}

/// Runs `body` so that [`innermost`] knows names, whether or not anybody listens.
pub fn naming<T>(body: impl FnOnce() -> T) -> T {
    if LISTENING.with_borrow(Option::is_some) { body() } else { listen(|_| {}, body) }
}

/// The name of the plugin code that this thread is in, if it is listened to.
pub fn innermost() -> Option<String> {
    LISTENING.try_with(|it| it.try_borrow().ok()?.as_ref()?.names.last().cloned()).ok()?
}

/// Runs `body`, adding `situation` to each name that a listener is told.
pub fn within<T>(situation: &dyn Display, body: impl FnOnce() -> T) -> T {
    announce(|it| it.situations.push(situation.to_string()));
    let _leave = Finally(|| announce(|it| drop(it.situations.pop())));
    body()
}

/// Runs `code` as if it were a plugin's, so that a probe can test itself.
pub fn as_plugin<T>(code: impl FnOnce() -> T) -> T {
    with_phase(Some(Phase::Cold), code)
}

/// Runs plugin code called `name`.
pub(crate) fn enter<T>(phase: Phase, name: &dyn Display, code: impl FnOnce() -> T) -> T {
    announce(|it| it.names.push(name.to_string()));
    let _leave = Finally(|| announce(|it| drop((it.names.pop(), std::mem::take(&mut it.task)))));
    with_phase(Some(phase), code)
}

/// Tells a listener what the innermost code is about to work on.
pub(crate) fn working_on(task: impl FnOnce() -> String) {
    suspend(|| announce(|it| it.task = format!(", {}", task())));
}

/// Runs host code on behalf of a plugin.
pub(crate) fn suspend<T>(code: impl FnOnce() -> T) -> T {
    with_phase(None, code)
}

fn with_phase<T>(phase: Option<Phase>, code: impl FnOnce() -> T) -> T {
    let outer = PHASE.replace(phase);
    let _restore = Finally(|| PHASE.set(outer));
    code()
}

fn announce(change: impl FnOnce(&mut Listening)) {
    // A program may be dropped while its thread's locals are, when nobody is listening.
    let _ = LISTENING.try_with(|listening| {
        if let Some(listening) = &mut *listening.borrow_mut() {
            change(listening);
            let Listening { listener, names, task, situations } = listening;
            match (names.last().map(String::as_str), situations.last()) {
                (name, None) if task.is_empty() => listener(name),
                (name, situation) => {
                    let situation = situation.map(|it| format!(", {it}")).unwrap_or_default();
                    listener(Some(&format!("{}{task}{situation}", name.unwrap_or("a run"))));
                }
            }
        }
    });
}

/// Runs a closure when dropped, as by a panic.
#[doc(hidden)]
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
