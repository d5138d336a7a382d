//! Names the plugin code that a thread is running, so that blame lands on the right side.
//!
//! Every entry into plugin code passes through here, and a call back into the host suspends it.

mod progress;

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use scopeguard::{defer, guard};
use serde::{Deserialize, Serialize};

use crate::site::{Place, Site};
pub(crate) use progress::EnvCalls;
pub use progress::{Progress, Reading};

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

/// A piece of plugin code. It displays as its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    /// The name in messages, such as "`step` of `lap`".
    pub name: String,
    /// The unit whose code it is.
    pub unit: Option<String>,
    /// The method, such as `build` or `step`.
    pub method: Option<String>,
    /// The name of the kernel.
    pub kernel: Option<String>,
    /// The line that launched the kernel.
    pub site: Option<Site>,
}

impl Code {
    /// The code's kernel and the line of its launch.
    pub(crate) fn place(&self) -> Place {
        Place { kernel: self.kernel.clone(), site: self.site.clone(), ..Place::default() }
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Makes a [`Code`] on demand, so that nothing is allocated unless somebody wants it.
pub(crate) trait ToCode {
    fn to_code(&self) -> Code;
}

impl ToCode for &str {
    fn to_code(&self) -> Code {
        Code { name: (*self).to_owned(), ..Code::default() }
    }
}

impl ToCode for String {
    fn to_code(&self) -> Code {
        self.as_str().to_code()
    }
}

impl ToCode for fmt::Arguments<'_> {
    fn to_code(&self) -> Code {
        Code { name: self.to_string(), ..Code::default() }
    }
}

/// Plugin code other than a kernel.
pub(crate) struct Method<'a> {
    /// The name in messages.
    pub(crate) name: &'a dyn Display,
    pub(crate) method: Option<&'static str>,
    pub(crate) unit: Option<&'a str>,
}

impl ToCode for Method<'_> {
    fn to_code(&self) -> Code {
        Code {
            name: self.name.to_string(),
            unit: self.unit.map(str::to_owned),
            method: self.method.map(str::to_owned),
            ..Code::default()
        }
    }
}

/// What a thread is doing. It displays as nothing when no field is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The innermost plugin code.
    pub code: Option<Code>,
    /// The env that plain code is working on.
    pub env: Option<usize>,
    /// The seed that plain code sees for that env.
    pub seed: Option<u64>,
    /// The step that a component is taking, or the last that it took.
    pub step: Option<usize>,
    /// Whether other envs are running on other threads meanwhile.
    pub is_spread: bool,
    /// The text of the innermost [`within`].
    pub situation: Option<String>,
}

impl Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::default() {
            return Ok(());
        }
        match &self.code {
            Some(code) => write!(f, "{code}")?,
            None => f.write_str("a run")?,
        }
        if let Some(seed) = self.seed {
            write!(f, ", for seed {seed}")?;
        } else if let Some(env) = self.env {
            write!(f, ", in env {env}")?;
        }
        if let Some(step) = self.step {
            write!(f, ", at step {step}")?;
        }
        if self.is_spread {
            f.write_str(", on several threads")?;
        }
        if let Some(situation) = &self.situation {
            write!(f, ", {situation}")?;
        }
        Ok(())
    }
}

struct Listening {
    listener: Box<dyn FnMut(&Activity)>,
    activity: Activity,
}

thread_local! {
    static PHASE: Cell<Option<Phase>> = const { Cell::new(None) };
    static LISTENING: RefCell<Option<Listening>> = const { RefCell::new(None) };
    static SEEDS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// The kind of plugin code that this thread is in, or `None` in the host and its caller.
#[inline]
pub fn current() -> Option<Phase> {
    PHASE.get()
}

/// Runs `body`, telling `listener` what this thread is doing each time that changes. After a crash
/// or a hang, the last activity is the culprit.
pub fn listen<T>(listener: impl FnMut(&Activity) + 'static, body: impl FnOnce() -> T) -> T {
    let listening = Listening { listener: Box::new(listener), activity: Activity::default() };
    let outer = LISTENING.replace(Some(listening));
    let _restore = guard(outer, |outer| LISTENING.set(outer));
    body()
}

/// Runs `body` so that [`innermost`] knows the code, whether or not anybody listens.
pub fn naming<T>(body: impl FnOnce() -> T) -> T {
    if LISTENING.with_borrow(Option::is_some) { body() } else { listen(|_| {}, body) }
}

/// The plugin code that this thread is in, if it is listened to.
pub fn innermost() -> Option<Code> {
    let code = LISTENING.try_with(|listening| {
        let listening = listening.try_borrow().ok()?;
        listening.as_ref()?.activity.code.clone()
    });
    code.ok().flatten()
}

/// Runs `body`, adding `situation` to each activity that a listener is told of.
pub fn within<T>(situation: &dyn Display, body: impl FnOnce() -> T) -> T {
    let mut outer = None;
    announce(|activity| outer = activity.situation.replace(situation.to_string()));
    defer! { announce(|activity| activity.situation = outer) }
    body()
}

/// Runs `body`, which calls interpreted code for this seed with no kernel around it.
pub fn for_seed<T>(seed: u64, body: impl FnOnce() -> T) -> T {
    announce(|activity| activity.seed = Some(seed));
    defer! { announce(|activity| activity.seed = None) }
    body()
}

/// Runs `body`, which is this step of a component, or a call that follows it.
pub fn at_step<T>(step: Option<usize>, body: impl FnOnce() -> T) -> T {
    // The listener hears of it with the next call into plugin code.
    let set = |step| with_listening(|listening| listening.activity.step = step);
    set(step);
    defer! { set(None) }
    body()
}

static NAMES_EVERY_ENV: AtomicBool = AtomicBool::new(false);

/// Has the checking devices of this process call each kernel for one env at a time. That is slow,
/// but a listener then knows the env of any crash.
pub fn name_every_env() {
    NAMES_EVERY_ENV.store(true, Relaxed);
}

pub(crate) fn names_every_env() -> bool {
    NAMES_EVERY_ENV.load(Relaxed)
}

/// The seeds of a batch, for kernels that are not given them. They are kept only after
/// [`name_every_env`].
#[derive(Debug)]
pub struct Seeds(Option<Vec<u64>>);

impl Seeds {
    /// One seed for each env.
    pub fn of(seeds: &[u64]) -> Self {
        Self(names_every_env().then(|| seeds.to_vec()))
    }

    /// Runs `body`, in which the envs have these seeds.
    pub fn during<T>(self, body: impl FnOnce() -> T) -> T {
        let Some(seeds) = self.0 else { return body() };
        let outer = SEEDS.replace(seeds);
        let _restore = guard(outer, |outer| SEEDS.set(outer));
        body()
    }
}

/// The seed that [`Seeds`] have given to one of so many `envs`.
pub(crate) fn seed_of(env: usize, envs: usize) -> Option<u64> {
    SEEDS.with_borrow(|seeds| (seeds.len() == envs).then(|| seeds[env]))
}

static IS_HEAP_GUARDED: OnceLock<fn() -> bool> = OnceLock::new();

/// Gives the host a way to ask whether each heap block of this thread's plugin code is watched.
pub fn ask_about_heap_with(is_guarded: fn() -> bool) {
    IS_HEAP_GUARDED.get_or_init(|| is_guarded);
}

/// Whether somebody watches the ends of each heap block that plugin code makes on this thread.
pub(crate) fn is_heap_guarded() -> bool {
    IS_HEAP_GUARDED.get().is_some_and(|is_guarded| is_guarded())
}

/// Runs `code` as a plugin's cold code, within code that has been named already or that a probe
/// runs to test itself.
pub fn as_plugin<T>(code: impl FnOnce() -> T) -> T {
    with_phase(Some(Phase::Cold), code)
}

/// Runs `body`, which is the plugin's `code`.
pub(crate) fn enter<T>(phase: Phase, code: &dyn ToCode, body: impl FnOnce() -> T) -> T {
    let mut outer = None;
    announce(|activity| outer = activity.code.replace(code.to_code()));
    defer! {
        announce(|activity| {
            activity.code = outer;
            activity.env = None;
            activity.seed = None;
            activity.is_spread = false;
        })
    }
    progress::during_call(|| with_phase(Some(phase), body))
}

/// Tells a listener which env the innermost code is about to work on.
pub(crate) fn working_on(env: usize, seed: Option<u64>, is_spread: bool) {
    suspend(|| {
        announce(|activity| {
            activity.env = Some(env);
            activity.seed = seed;
            activity.is_spread = is_spread;
        });
    });
}

/// Runs host code on behalf of a plugin.
pub fn suspend<T>(code: impl FnOnce() -> T) -> T {
    with_phase(None, code)
}

fn with_phase<T>(phase: Option<Phase>, code: impl FnOnce() -> T) -> T {
    let outer = PHASE.replace(phase);
    defer! { PHASE.set(outer) }
    code()
}

/// Changes the activity and tells the listener. Without a listener, `change` does not run.
fn announce(change: impl FnOnce(&mut Activity)) {
    with_listening(|Listening { listener, activity }| {
        change(activity);
        listener(activity);
    });
}

fn with_listening(body: impl FnOnce(&mut Listening)) {
    // A program may be dropped while its thread's locals are, when nobody is listening.
    let _ = LISTENING.try_with(|listening| listening.borrow_mut().as_mut().map(body));
}
