//! The state that all code in a process, or on one thread, shares.

mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, OsString, c_int};
use std::path::PathBuf;
use std::{env, ptr};

use super::floats::FloatMode;
use settings::Setting;

const SIGNALS: std::ops::Range<i32> = 1..65;

/// One part of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aspect {
    Floats,
    Environment,
    Locale,
    ThreadLocale,
    Directory,
    Handlers,
    SignalMask,
    Timers,
    Umask,
    Limits,
    Streams,
    Scheduling,
}

impl Aspect {
    /// Whether only the thread itself can change it.
    pub(crate) fn is_of_one_thread(self) -> bool {
        matches!(self, Self::Floats | Self::ThreadLocale | Self::SignalMask)
    }

    /// Whether other programs change it too, as `renice` and `taskset` do.
    pub(crate) fn changes_from_outside(self) -> bool {
        self == Self::Scheduling
    }
}

/// One difference between two states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) aspect: Aspect,
    /// What was done, as in "set the environment variable `LANG`". Values are left out, since they
    /// may be secret.
    pub(crate) deed: String,
}

/// What the check `process.state` watches of a process and of the calling thread, at one time.
#[derive(Clone)]
pub(crate) struct ProcessState {
    float_mode: FloatMode,
    environment: BTreeMap<OsString, OsString>,
    locale: CString,
    directory: Option<PathBuf>,
    handlers: Vec<libc::sigaction>,
    settings: Vec<Setting>,
}

impl ProcessState {
    /// Reads the current state.
    pub(crate) fn now() -> Self {
        Self {
            float_mode: FloatMode::now(),
            environment: env::vars_os().collect(),
            locale: current_locale(),
            directory: env::current_dir().ok(),
            handlers: SIGNALS.map(current_handler).collect(),
            settings: Setting::all(),
        }
    }

    /// The state with the thread's present mode for floats.
    pub(crate) fn with_present_float_mode(self) -> Self {
        Self { float_mode: FloatMode::now(), ..self }
    }

    /// What was done since `before`.
    pub(crate) fn changes_since(&self, before: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut add = |aspect, deed: &str| changes.push(Change { aspect, deed: deed.to_owned() });
        for deed in self.float_mode.changes_since(&before.float_mode) {
            add(Aspect::Floats, &deed);
        }
        for name in self.differing_variables(before) {
            let verb = if self.environment.contains_key(name) { "set" } else { "removed" };
            let deed = format!("{verb} the environment variable `{}`", name.display());
            add(Aspect::Environment, &deed);
        }
        if self.locale != before.locale {
            add(Aspect::Locale, "changed the locale");
        }
        if self.directory != before.directory {
            add(Aspect::Directory, "changed the working directory");
        }
        for (signal, _) in self.differing_handlers(before) {
            add(Aspect::Handlers, &format!("changed the handler of signal {signal}"));
        }
        for setting in self.differing_settings(before) {
            add(setting.aspect(), &format!("changed {setting}"));
        }
        changes
    }

    /// Sets back the `aspect` if it differs in `now`, as far as the system allows.
    pub(crate) fn restore(&self, aspect: Aspect, now: &Self) {
        match aspect {
            Aspect::Floats => self.float_mode.restore(),
            Aspect::Environment => self.restore_environment(now),
            Aspect::Locale => {
                // SAFETY: other code has just set the locale, for which no other thread may be
                // using it.
                unsafe { libc::setlocale(libc::LC_ALL, self.locale.as_ptr()) };
            }
            Aspect::Directory => {
                // The directory may have been removed.
                let _ = self.directory.as_ref().map(env::set_current_dir);
            }
            Aspect::Handlers => {
                for (signal, action) in self.differing_handlers(now) {
                    // SAFETY: the signal had this action before.
                    unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
                }
            }
            _ => {
                let differing = self.differing_settings(now);
                differing.filter(|setting| setting.aspect() == aspect).for_each(Setting::restore);
            }
        }
    }

    fn restore_environment(&self, now: &Self) {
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

    /// The settings of `self` that differ in `other`.
    fn differing_settings<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = &'s Setting> {
        let pairs = self.settings.iter().zip(&other.settings);
        pairs.filter(|(ours, theirs)| ours.differs_from(theirs)).map(|(ours, _)| ours)
    }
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
