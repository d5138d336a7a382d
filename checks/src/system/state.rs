//! The state that all code in a process shares.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, OsString, c_int};
use std::hint::black_box;
use std::path::PathBuf;
use std::{env, ptr};

const SIGNALS: std::ops::Range<i32> = 1..65;

/// How this thread's arithmetic behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode {
    flushes_results: bool,
    flushes_operands: bool,
    /// Three sums that tell the rounding modes apart.
    rounding: [u32; 3],
}

impl FloatMode {
    /// Measures the mode of this thread.
    pub(crate) fn now() -> Self {
        let sum = |one: f32, other: f32| black_box(black_box(one) + black_box(other)).to_bits();
        let min_normal = f32::MIN_POSITIVE;
        let min_subnormal = f32::from_bits(1);
        let tiny = f32::EPSILON / 8.0;
        Self {
            flushes_results: sum(1.5 * min_normal, -min_normal) == 0,
            flushes_operands: sum(min_normal, min_subnormal) == min_normal.to_bits(),
            rounding: [sum(1.0, tiny), sum(1.0, -tiny), sum(-1.0, -tiny)],
        }
    }

    /// What was done since `before`, as in "turned flush-to-zero on".
    pub(crate) fn changes_since(self, before: Self) -> Vec<String> {
        let on_or_off = |is_on: bool| if is_on { "on" } else { "off" };
        let mut changes = Vec::new();
        if self.flushes_results != before.flushes_results {
            changes.push(format!("turned flush-to-zero {}", on_or_off(self.flushes_results)));
        }
        if self.flushes_operands != before.flushes_operands {
            changes.push(format!("turned denormals-are-zero {}", on_or_off(self.flushes_operands)));
        }
        if self.rounding != before.rounding {
            changes.push("changed the rounding mode".to_owned());
        }
        changes
    }
}

/// Room for a `fenv_t` of any platform.
type FloatEnvironment = [u128; 8];

unsafe extern "C" {
    fn fegetenv(environment: *mut FloatEnvironment) -> c_int;
    fn fesetenv(environment: *const FloatEnvironment) -> c_int;
}

/// The floating-point mode, environment, locale, working directory and signal handlers at one time.
#[derive(Clone)]
pub struct ProcessState {
    float_mode: FloatMode,
    float_environment: FloatEnvironment,
    environment: BTreeMap<OsString, OsString>,
    locale: CString,
    directory: Option<PathBuf>,
    handlers: Vec<libc::sigaction>,
}

impl ProcessState {
    /// Reads the current state of the process.
    pub fn now() -> Self {
        Self {
            float_environment: current_float_environment(),
            float_mode: FloatMode::now(),
            environment: env::vars_os().collect(),
            locale: current_locale(),
            directory: env::current_dir().ok(),
            handlers: SIGNALS.map(current_handler).collect(),
        }
    }

    /// What was done since `before`, as in "set the environment variable `LANG`". Values are left
    /// out, since they may be secret.
    pub(crate) fn changes_since(&self, before: &Self) -> Vec<String> {
        let mut changes = self.float_mode.changes_since(before.float_mode);
        for name in self.differing_variables(before) {
            let verb = if self.environment.contains_key(name) { "set" } else { "removed" };
            changes.push(format!("{verb} the environment variable `{}`", name.display()));
        }
        if self.locale != before.locale {
            changes.push("changed the locale".to_owned());
        }
        if self.directory != before.directory {
            changes.push("changed the working directory".to_owned());
        }
        for (signal, _) in self.differing_handlers(before) {
            changes.push(format!("changed the handler of signal {signal}"));
        }
        changes
    }

    /// Sets back what differs in `now`, and touches nothing else.
    pub(crate) fn restore(&self, now: &Self) {
        if self.float_mode != now.float_mode {
            // SAFETY: the value came from `fegetenv`.
            unsafe { fesetenv(&self.float_environment) };
        }
        for name in self.differing_variables(now) {
            // SAFETY: other code has just written this variable, for which no other thread may be
            // using the environment.
            unsafe {
                match self.environment.get(name) {
                    Some(value) => env::set_var(name, value),
                    None => env::remove_var(name),
                }
            }
        }
        if self.locale != now.locale {
            // SAFETY: other code has just set the locale, for which no other thread may be using
            // it.
            unsafe { libc::setlocale(libc::LC_ALL, self.locale.as_ptr()) };
        }
        for (signal, action) in self.differing_handlers(now) {
            // SAFETY: the signal had this action before.
            unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
        }
        if self.directory != now.directory
            && let Some(directory) = &self.directory
        {
            // The directory may have been removed.
            let _ = env::set_current_dir(directory);
        }
    }

    /// The names of the environment variables that differ in `other`, in order.
    fn differing_variables<'s>(&'s self, other: &'s Self) -> BTreeSet<&'s OsString> {
        let names = self.environment.keys().chain(other.environment.keys());
        names.filter(|&name| self.environment.get(name) != other.environment.get(name)).collect()
    }

    /// Each signal whose handler differs in `other`, with its action in `self`.
    fn differing_handlers(&self, other: &Self) -> Vec<(c_int, &libc::sigaction)> {
        let mut differing = Vec::new();
        for (index, signal) in SIGNALS.enumerate() {
            let action = &self.handlers[index];
            if action.sa_sigaction != other.handlers[index].sa_sigaction {
                differing.push((signal, action));
            }
        }
        differing
    }
}

fn current_float_environment() -> FloatEnvironment {
    let mut environment = FloatEnvironment::default();
    // SAFETY: there is room for a `fenv_t`.
    unsafe { fegetenv(&mut environment) };
    environment
}

fn current_locale() -> CString {
    // SAFETY: with a null name the call only asks.
    let name = unsafe { libc::setlocale(libc::LC_ALL, ptr::null()) };
    if name.is_null() {
        return CString::default();
    }
    // SAFETY: the name is terminated, and is copied at once.
    unsafe { CStr::from_ptr(name) }.to_owned()
}

fn current_handler(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is an action with no flags and an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with a null action the call only asks.
    unsafe { libc::sigaction(signal, ptr::null(), &mut action) };
    action
}

impl std::fmt::Debug for ProcessState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProcessState").finish_non_exhaustive()
    }
}
