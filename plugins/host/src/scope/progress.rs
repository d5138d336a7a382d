//! Tells work that is getting on from a call that does not return.
//!
//! Work makes a step when a call into plugin code starts or returns, and when a launch goes on to
//! its next envs. One call over many envs shows no steps, so it is allowed extra time, by how long
//! envs have taken before.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use scopeguard::{defer, guard};

use super::{Phase, suspend};

/// The launches of one call that count as steps. A call that launches for ever is a hang too.
const MAX_INNER_CALLS: u32 = 4096;
/// A call may take this many times as long for each env as earlier calls took.
const MARGIN: u64 = 4;
/// A batch of up to this many envs needs no extra time, and shows how long an env takes.
const SMALL_BATCH: usize = 16;
/// Until a small batch has run, this many envs of a large one run first, for the same purpose.
const SAMPLE_ENVS: usize = 8;

/// The progress of one piece of work, on all of its threads.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    steps: AtomicU64,
    /// The extra time of the calls that are running.
    extra_nanos: AtomicU64,
    has_run_small_batch: AtomicBool,
    is_cancelled: AtomicBool,
    cold: Pace,
    hot: Pace,
    kernels: Pace,
}

/// How far a piece of work has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// It grows for as long as the work gets on.
    pub steps: u64,
    /// The time beyond the timeout that the next step may take.
    pub extra_time: Duration,
}

thread_local! {
    static CURRENT: RefCell<Option<Progress>> = const { RefCell::new(None) };
    /// The calls made so far within the outermost one, or `None` outside plugin code.
    static INNER_CALLS: Cell<Option<u32>> = const { Cell::new(None) };
}

impl Progress {
    /// What this thread's steps count towards, if anything.
    pub fn current() -> Option<Self> {
        if INNER_CALLS.get().is_some_and(|calls| calls > MAX_INNER_CALLS) {
            return None;
        }
        // A program may be dropped while its thread's locals are.
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// Runs `body`, and counts this thread's steps towards `progress` meanwhile.
    pub fn counting<T>(progress: Option<&Self>, body: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(progress.cloned());
        let _restore = guard(outer, |outer| CURRENT.set(outer));
        body()
    }

    /// Counts a step of this thread's work. Long work that calls no plugin code should do so.
    pub fn note() {
        if let Some(progress) = Self::current() {
            progress.step();
        }
    }

    /// How far the work has got.
    pub fn read(&self) -> Reading {
        let extra_time = Duration::from_nanos(self.0.extra_nanos.load(Relaxed));
        Reading { steps: self.0.steps.load(Relaxed), extra_time }
    }

    /// Makes the work's kernels fail from now on, since nobody wants its result.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    fn step(&self) {
        self.0.steps.fetch_add(1, Relaxed);
    }

    fn pace(&self, phase: Phase) -> &Pace {
        match phase {
            Phase::Cold => &self.0.cold,
            Phase::Hot => &self.0.hot,
            Phase::Kernel | Phase::PlainKernel => &self.0.kernels,
        }
    }
}

/// Runs `body`, which calls plugin code, and counts its start and its end as steps.
pub(super) fn during_call<T>(body: impl FnOnce() -> T) -> T {
    let outer = INNER_CALLS.get();
    INNER_CALLS.set(Some(outer.map_or(0, |calls| calls.saturating_add(1))));
    Progress::note();
    defer! {
        if outer.is_none() {
            INNER_CALLS.set(None);
        }
        Progress::note();
    }
    body()
}

/// How long the slowest code of one kind takes for an env.
#[derive(Debug, Default)]
struct Pace {
    longest_call_nanos: AtomicU64,
    env_nanos: AtomicU64,
}

impl Pace {
    fn learn(&self, time: Duration, envs: usize) {
        let nanos = time.as_nanos() as u64;
        let longest = self.longest_call_nanos.fetch_max(nanos, Relaxed);
        // A much shorter call was of other, quicker code.
        if nanos >= longest / 2 {
            self.env_nanos.store(nanos / envs as u64, Relaxed);
        }
    }

    fn extra_nanos(&self, envs: usize) -> u64 {
        self.env_nanos.load(Relaxed).saturating_mul(MARGIN * envs as u64)
    }
}

/// Follows the calls in which one method or launch works through its envs on this thread.
pub(crate) struct EnvCalls {
    /// The progress, and when the first call began. Work that nobody watches has none.
    watched: Option<(Progress, Instant)>,
    phase: Phase,
    threads_per_env: usize,
    threads_done: usize,
}

impl EnvCalls {
    /// For a method, which counts as one thread for each env.
    pub(crate) fn of_method(phase: Phase) -> Self {
        Self::new(phase, 1)
    }

    /// For a launch of a kernel on a batch of `envs`.
    pub(crate) fn of_launch(envs: usize, threads_per_env: usize) -> Self {
        let calls = Self::new(Phase::Kernel, threads_per_env);
        if let Some((progress, _)) = &calls.watched
            && envs <= SMALL_BATCH
        {
            progress.0.has_run_small_batch.store(true, Relaxed);
        }
        calls
    }

    fn new(phase: Phase, threads_per_env: usize) -> Self {
        let watched = Progress::current().map(|progress| (progress, suspend(Instant::now)));
        Self { watched, phase, threads_per_env: threads_per_env.max(1), threads_done: 0 }
    }

    /// Whether no more calls are wanted.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.watched.as_ref().is_some_and(|(progress, _)| progress.0.is_cancelled.load(Relaxed))
    }

    /// Takes from `threads` those of the next call. That is all of them, unless it is still unknown
    /// how long an env takes.
    pub(crate) fn take_next(&self, threads: &mut Range<usize>) -> Range<usize> {
        let mut end = threads.end;
        if let Some((progress, _)) = &self.watched
            && self.threads_done == 0
            && !progress.0.has_run_small_batch.load(Relaxed)
        {
            end = end.min(threads.start + SAMPLE_ENVS * self.threads_per_env);
        }
        let next = threads.start..end;
        threads.start = end;
        next
    }

    /// Makes `call`, which works on this many `threads`.
    pub(crate) fn make<T>(&mut self, threads: usize, call: impl FnOnce() -> T) -> T {
        let Some((progress, _)) = &self.watched else { return call() };
        let result = if threads > self.threads_per_env {
            self.learn_pace();
            let extra = progress.pace(self.phase).extra_nanos(threads / self.threads_per_env);
            progress.0.extra_nanos.fetch_add(extra, Relaxed);
            defer! { progress.0.extra_nanos.fetch_sub(extra, Relaxed); }
            call()
        } else {
            call()
        };
        progress.step();
        self.threads_done += threads;
        result
    }

    fn learn_pace(&self) {
        let envs = self.threads_done / self.threads_per_env;
        if let Some((progress, start)) = &self.watched
            && envs > 0
        {
            progress.pace(self.phase).learn(suspend(|| start.elapsed()), envs);
        }
    }
}

impl Drop for EnvCalls {
    fn drop(&mut self) {
        self.learn_pace();
    }
}
