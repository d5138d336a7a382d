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
    pub(crate) fn now() -> Self {
        let sum = |one: f32, other: f32| black_box(black_box(one) + black_box(other)).to_bits();
        let (least, little) = (f32::MIN_POSITIVE, f32::EPSILON / 8.0);
        Self {
            flushes_results: sum(1.5 * least, -least) == 0,
            flushes_operands: sum(least, f32::from_bits(1)) == least.to_bits(),
            rounding: [sum(1.0, little), sum(1.0, -little), sum(-1.0, -little)],
        }
    }

    pub(crate) fn changes_since(self, before: Self) -> Vec<String> {
        let switch = |name, was, is| {
            (was != is).then(|| format!("turned {name} {}", if is { "on" } else { "off" }))
        };
        let changes = [
            switch("flush-to-zero", before.flushes_results, self.flushes_results),
            switch("denormals-are-zero", before.flushes_operands, self.flushes_operands),
            (self.rounding != before.rounding).then(|| "changed the rounding mode".to_owned()),
        ];
        changes.into_iter().flatten().collect()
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
    /// As they are now.
    pub fn now() -> Self {
        let mut float_environment = FloatEnvironment::default();
        // SAFETY: these only ask, and the locale's name is copied at once.
        let (locale, handlers) = unsafe {
            fegetenv(&mut float_environment);
            let locale = libc::setlocale(libc::LC_ALL, ptr::null());
            let handler = |signal| {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                action
            };
            let locale = (!locale.is_null()).then(|| CStr::from_ptr(locale).to_owned());
            (locale.unwrap_or_default(), SIGNALS.map(handler).collect())
        };
        let (environment, directory) = (env::vars_os().collect(), env::current_dir().ok());
        Self {
            float_mode: FloatMode::now(),
            float_environment,
            environment,
            locale,
            directory,
            handlers,
        }
    }

    /// What was done since `before`, as in "set the environment variable `LANG`". Values are left
    /// out, since they may be secret.
    pub(crate) fn changes_since(&self, before: &Self) -> Vec<String> {
        let mut changes = self.float_mode.changes_since(before.float_mode);
        for name in self.other_variables(before) {
            let is = self.environment.get(name);
            let deed = if is.is_some() { "set" } else { "removed" };
            changes.push(format!("{deed} the environment variable `{}`", name.display()));
        }
        changes.extend((self.locale != before.locale).then(|| "changed the locale".to_owned()));
        changes.extend(
            (self.directory != before.directory)
                .then(|| "changed the working directory".to_owned()),
        );
        let signals = self.other_handlers(before);
        changes
            .extend(signals.map(|(signal, _)| format!("changed the handler of signal {signal}")));
        changes
    }

    /// Sets back what differs in `now`, and touches nothing else.
    pub(crate) fn restore(&self, now: &Self) {
        // SAFETY: each gets a value that it had before. The environment and the locale are written
        // only where other code has just written them, for which no thread may be reading them.
        unsafe {
            if self.float_mode != now.float_mode {
                fesetenv(&self.float_environment);
            }
            for name in self.other_variables(now) {
                match self.environment.get(name) {
                    Some(value) => env::set_var(name, value),
                    None => env::remove_var(name),
                }
            }
            if self.locale != now.locale {
                libc::setlocale(libc::LC_ALL, self.locale.as_ptr());
            }
            for (signal, action) in self.other_handlers(now) {
                libc::sigaction(signal, action, ptr::null_mut());
            }
        }
        if let Some(directory) = self.directory.as_ref().filter(|_| self.directory != now.directory)
        {
            // It may have been removed.
            let _ = env::set_current_dir(directory);
        }
    }

    fn other_variables<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = &'s OsString> {
        let names = BTreeSet::from_iter(self.environment.keys().chain(other.environment.keys()));
        names.into_iter().filter(|name| self.environment.get(*name) != other.environment.get(*name))
    }

    /// Each of our handlers that differs in `other`, with its signal.
    fn other_handlers<'s>(
        &'s self,
        other: &'s Self,
    ) -> impl Iterator<Item = (i32, &'s libc::sigaction)> {
        let pairs = SIGNALS.zip(&self.handlers).zip(&other.handlers);
        pairs.filter(|((_, ours), theirs)| ours.sa_sigaction != theirs.sa_sigaction).map(|it| it.0)
    }
}

impl std::fmt::Debug for ProcessState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProcessState").finish_non_exhaustive()
    }
}
