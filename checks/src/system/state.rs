//! The state that all code in a process shares.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, OsString};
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

/// The floating-point mode, environment, locale, working directory and signal handlers at one time.
#[derive(Clone, PartialEq, Eq)]
pub struct ProcessState {
    float_mode: FloatMode,
    environment: BTreeMap<OsString, OsString>,
    locale: String,
    directory: Option<PathBuf>,
    handlers: Vec<usize>,
}

impl ProcessState {
    /// As they are now.
    pub fn now() -> Self {
        // SAFETY: with a null value these only ask, and the locale's name is copied at once.
        let (locale, handlers) = unsafe {
            let locale = libc::setlocale(libc::LC_ALL, ptr::null());
            let handler = |signal| {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                action.sa_sigaction
            };
            let locale =
                (!locale.is_null()).then(|| CStr::from_ptr(locale).to_string_lossy().into_owned());
            (locale.unwrap_or_default(), SIGNALS.map(handler).collect())
        };
        let (environment, directory) = (env::vars_os().collect(), env::current_dir().ok());
        Self { float_mode: FloatMode::now(), environment, locale, directory, handlers }
    }

    /// What was done since `before`, as in "set the environment variable `LANG`". Values are left
    /// out, since they may be secret.
    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        let mut changes = self.float_mode.changes_since(before.float_mode);
        for name in BTreeSet::from_iter(self.environment.keys().chain(before.environment.keys())) {
            let (was, is) = (before.environment.get(name), self.environment.get(name));
            let deed = if is.is_some() { "set" } else { "removed" };
            changes.extend(
                (was != is)
                    .then(|| format!("{deed} the environment variable `{}`", name.display())),
            );
        }
        changes.extend((self.locale != before.locale).then(|| "changed the locale".to_owned()));
        changes.extend(
            (self.directory != before.directory)
                .then(|| "changed the working directory".to_owned()),
        );
        let signals = SIGNALS.zip(self.handlers.iter().zip(&before.handlers));
        changes.extend(
            signals
                .filter(|(_, (is, was))| is != was)
                .map(|(signal, _)| format!("changed the handler of signal {signal}")),
        );
        changes
    }
}

impl std::fmt::Debug for ProcessState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProcessState").finish_non_exhaustive()
    }
}
