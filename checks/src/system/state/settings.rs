//! The parts of a process's state that are a few numbers each.

use std::ffi::c_int;
use std::{fmt, fs, mem, ptr};

use super::{Aspect, SIGNALS};
use crate::system::handles::FileId;

/// The limit of the stack is not among them, since NVRTC raises that whenever it compiles.
const LIMITS: [(c_int, &str); 7] = [
    (libc::RLIMIT_AS as c_int, "RLIMIT_AS"),
    (libc::RLIMIT_CORE as c_int, "RLIMIT_CORE"),
    (libc::RLIMIT_CPU as c_int, "RLIMIT_CPU"),
    (libc::RLIMIT_DATA as c_int, "RLIMIT_DATA"),
    (libc::RLIMIT_FSIZE as c_int, "RLIMIT_FSIZE"),
    (libc::RLIMIT_NOFILE as c_int, "RLIMIT_NOFILE"),
    (libc::RLIMIT_NPROC as c_int, "RLIMIT_NPROC"),
];
const STREAMS: [(c_int, &str); 3] = [(0, "input"), (1, "output"), (2, "error")];
const TIMERS: [c_int; 3] = [libc::ITIMER_REAL, libc::ITIMER_VIRTUAL, libc::ITIMER_PROF];

/// A `struct itimerval`: an interval and the time that is left.
type Timer = [libc::timeval; 2];

unsafe extern "C" {
    fn getitimer(which: c_int, timer: *mut Timer) -> c_int;
    fn setitimer(which: c_int, timer: *const Timer, old: *mut Timer) -> c_int;
}

/// One setting with its value. It displays as its name.
#[derive(Clone, PartialEq)]
pub(super) enum Setting {
    /// The address of the locale that `uselocale` gives.
    ThreadLocale(usize),
    BlockedSignals(Vec<c_int>),
    Timer {
        which: c_int,
        is_running: bool,
    },
    /// It is `None` where it cannot be read without changing it.
    Umask(Option<libc::mode_t>),
    Limit {
        resource: c_int,
        name: &'static str,
        soft: libc::rlim_t,
        hard: libc::rlim_t,
    },
    Stream {
        name: &'static str,
        file: Option<FileId>,
        access: c_int,
    },
    Niceness(c_int),
    /// The processors that the thread may run on, as the system writes them.
    Processors(Option<String>),
}

impl Setting {
    /// Reads every setting, always in one order.
    pub(super) fn all() -> Vec<Self> {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let umask = field("Umask:").and_then(|text| libc::mode_t::from_str_radix(text, 8).ok());
        // SAFETY: with a null locale the call only asks.
        let thread_locale = unsafe { libc::uselocale(ptr::null_mut()) };
        // SAFETY: the call takes plain values.
        let niceness = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
        let mut settings = vec![
            Self::ThreadLocale(thread_locale.expose_provenance()),
            Self::BlockedSignals(blocked_signals()),
            Self::Umask(umask),
            Self::Niceness(niceness),
            Self::Processors(field("Cpus_allowed:").map(str::to_owned)),
        ];
        settings.extend(TIMERS.map(timer));
        settings.extend(LIMITS.map(limit));
        settings.extend(STREAMS.map(stream));
        settings
    }

    pub(super) fn aspect(&self) -> Aspect {
        match self {
            Self::ThreadLocale(_) => Aspect::ThreadLocale,
            Self::BlockedSignals(_) => Aspect::SignalMask,
            Self::Timer { .. } => Aspect::Timers,
            Self::Umask(_) => Aspect::Umask,
            Self::Limit { .. } => Aspect::Limits,
            Self::Stream { .. } => Aspect::Streams,
            Self::Niceness(_) | Self::Processors(_) => Aspect::Scheduling,
        }
    }

    /// Whether both values are known, and are not the same.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let is_known =
            |setting: &Self| !matches!(setting, Self::Umask(None) | Self::Processors(None));
        is_known(self) && is_known(other) && self != other
    }

    /// Sets it to its value, unless that takes more than was read.
    pub(super) fn restore(&self) {
        // SAFETY: each call is given a value that the setting had before.
        unsafe {
            match *self {
                Self::ThreadLocale(locale) => {
                    libc::uselocale(ptr::with_exposed_provenance_mut(locale));
                }
                Self::BlockedSignals(ref signals) => block_only(signals),
                Self::Timer { which, is_running: false } => {
                    setitimer(which, &mem::zeroed(), ptr::null_mut());
                }
                Self::Umask(Some(mask)) => {
                    libc::umask(mask);
                }
                Self::Limit { resource, soft, hard, .. } => {
                    libc::setrlimit(
                        resource as _,
                        &libc::rlimit { rlim_cur: soft, rlim_max: hard },
                    );
                }
                Self::Niceness(niceness) => {
                    libc::setpriority(libc::PRIO_PROCESS, 0, niceness);
                }
                Self::Timer { .. }
                | Self::Umask(None)
                | Self::Stream { .. }
                | Self::Processors(_) => {}
            }
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThreadLocale(_) => f.write_str("the thread's locale"),
            Self::BlockedSignals(_) => f.write_str("which signals are blocked"),
            Self::Timer { .. } => f.write_str("an alarm or an interval timer"),
            Self::Umask(_) => f.write_str("the umask"),
            Self::Limit { name, .. } => write!(f, "the limit `{name}`"),
            Self::Stream { name, .. } => write!(f, "where standard {name} leads"),
            Self::Niceness(_) => f.write_str("the thread's priority"),
            Self::Processors(_) => f.write_str("which processors the thread runs on"),
        }
    }
}

fn blocked_signals() -> Vec<c_int> {
    // SAFETY: all zeros is an empty set, and with no new set the call only asks.
    unsafe {
        let mut set = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut set);
        SIGNALS.filter(|&signal| libc::sigismember(&set, signal) == 1).collect()
    }
}

fn block_only(signals: &[c_int]) {
    // SAFETY: all zeros is an empty set, and the calls use nothing else.
    unsafe {
        let mut set = mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &set, ptr::null_mut());
    }
}

fn timer(which: c_int) -> Setting {
    let mut timer = [libc::timeval { tv_sec: 0, tv_usec: 0 }; 2];
    // SAFETY: the call writes only `timer`.
    unsafe { getitimer(which, &mut timer) };
    let is_running = timer.iter().any(|time| time.tv_sec != 0 || time.tv_usec != 0);
    Setting::Timer { which, is_running }
}

fn limit((resource, name): (c_int, &'static str)) -> Setting {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only `limit`.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    Setting::Limit { resource, name, soft: limit.rlim_cur, hard: limit.rlim_max }
}

fn stream((descriptor, name): (c_int, &'static str)) -> Setting {
    // SAFETY: the call only asks.
    let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) };
    Setting::Stream { name, file: FileId::of(descriptor), access: flags & libc::O_ACCMODE }
}
