//! Runs one step of work on CPU memory.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::{iter, slice};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::ThreadPool;
use rayon::prelude::*;
use scrutineer_sdk::Element;

use super::memory::{Locked, Views, with_bytes};
use super::sparse::RunningEnvs;
use super::{Order, races, spread};
use crate::device::{Arg, CpuRun, Launch, Op, SEEDS, Transfer, Work};
use crate::scope::Progress;
use crate::{Result, scope, threads};

/// There are more runs than cores, so that uneven envs still spread evenly.
const RUNS_PER_CORE: usize = 8;

/// How a CPU runs its work.
#[derive(Clone, Debug, Default)]
pub(super) struct Mode {
    /// Without an order, the threads of a launch run in parallel.
    pub(super) order: Option<Order>,
    pub(super) spreads: bool,
    /// The envs that run, unless all do.
    pub(super) running: Option<Arc<RunningEnvs>>,
}

pub(super) fn run(work: &Work, mode: &Mode) -> Result<()> {
    work.require_live()?;
    if let Some(running) = &mode.running
        && running.run_by_rows(work)?
    {
        return Ok(());
    }
    let mut locked = Locked::default();
    match work.op() {
        Op::Fill(buffer, value) => with_bytes(buffer, |bytes| fill(bytes, value.bytes())),
        Op::Copy(transfer) => {
            locked.lock(work.op().buffers())?;
            copy(transfer, &locked);
            Ok(())
        }
        Op::Launch(launch) => {
            locked.lock(work.op().buffers())?;
            let views = &locked.views(launch);
            let seeds = seeds_of_plain_code(launch, &locked);
            let ready = ReadyLaunch { work, launch, views, seeds };
            let envs = mode.running.as_ref().and_then(|running| running.among(launch.shape().envs));
            match (envs, mode.order) {
                (Some(envs), _) => ready.run_envs(envs),
                (None, Some(order)) => ready.run_in_order(order, mode.spreads),
                (None, None) => ready.run_in_parallel(),
            }
        }
    }
}

/// Doubles the filled part, so that every element size runs at the speed of `memcpy`.
fn fill(bytes: &mut [u8], element: &[u8]) {
    if let [byte] = element {
        return bytes.fill(*byte);
    }
    let mut filled = element.len().min(bytes.len());
    bytes[..filled].copy_from_slice(&element[..filled]);
    while filled < bytes.len() {
        let more = filled.min(bytes.len() - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}

fn copy(transfer: &Transfer, locked: &Locked<'_>) {
    let to = transfer.to();
    let from = transfer.from();
    // SAFETY: the target is locked for writing, and overlaps neither the source nor the mask.
    let target = unsafe { slice::from_raw_parts_mut(locked.address(to), to.byte_len()) };
    // SAFETY: the source is locked, and is only read.
    let source = unsafe { slice::from_raw_parts(locked.address(from), from.byte_len()) };
    let Some(mask) = transfer.mask() else { return target.copy_from_slice(source) };
    // SAFETY: the mask is locked, and is only read.
    let mask = unsafe { slice::from_raw_parts(locked.address(mask), mask.byte_len()) };

    let row_bytes = to.row_bytes().max(1);
    // A source of one row repeats.
    let rows = target.chunks_mut(row_bytes).zip(source.chunks(row_bytes).cycle());
    for ((target_row, source_row), &selected) in rows.zip(mask) {
        if selected != 0 {
            target_row.copy_from_slice(source_row);
        }
    }
}

/// A run of just one thread.
pub(super) fn only(thread: usize) -> Range<usize> {
    thread..thread + 1
}

/// A launch whose buffers stay locked for as long as this lives.
pub(super) struct ReadyLaunch<'a> {
    pub(super) work: &'a Work,
    launch: &'a Launch,
    views: &'a Views,
    /// Each env's seed, if the kernel is plain code that reads them.
    seeds: Option<&'a [u64]>,
}

impl ReadyLaunch<'_> {
    pub(super) fn seed(&self, env: usize) -> Option<u64> {
        self.seeds.map(|seeds| seeds[env])
    }

    /// Runs these `threads` on the calling thread. Every order in this module and in `spread` gives
    /// each thread of the launch to one run.
    pub(super) fn run(&self, threads: &mut dyn Iterator<Item = Range<usize>>) -> Result<()> {
        let shape = self.launch.shape();
        let run = CpuRun { work: self.work, shape, views: &self.views.0, tracker: None };
        // SAFETY: the views are those of a checked launch and stay locked, and no caller gives a
        // thread to two runs.
        unsafe { self.launch.kernel().run(run, threads) }
    }

    /// Runs the threads of only these `envs`, of which no two overlap.
    fn run_envs(&self, envs: &[Range<usize>]) -> Result<()> {
        let shape = self.launch.shape();
        let first_thread = |env: usize| (env * shape.threads_per_env).min(shape.threads());
        let runs = envs.iter().map(|envs| first_thread(envs.start)..first_thread(envs.end));
        self.run(&mut runs.filter(|threads| !threads.is_empty()))
    }

    fn run_in_order(&self, order: Order, spreads: bool) -> Result<()> {
        let shape = self.launch.shape();
        let threads = shape.threads();
        let may_spread = spreads && self.can_spread();
        match order {
            // SAFETY: the views are those of a checked launch and stay locked.
            Order::Tracked if self.launch.kernel().is_tracked() => unsafe {
                races::run(self.work, self.launch, &self.views.0)
            },
            Order::Forwards if may_spread => spread::run(self, &(0..threads).collect::<Vec<_>>()),
            Order::Backwards if may_spread => {
                spread::run(self, &(0..threads).rev().collect::<Vec<_>>())
            }
            Order::Forwards if self.seeds.is_some() => self.run(&mut (0..threads).map(|env| {
                scope::working_on(env, self.seed(env), false);
                only(env)
            })),
            Order::Forwards if scope::names_every_env() => self.run_naming_envs(),
            Order::Forwards | Order::Tracked => self.run(&mut iter::once(0..threads)),
            Order::Backwards => self.run(&mut (0..threads).rev().map(only)),
            Order::EnvsBackwards => {
                let firsts = (0..threads).step_by(shape.threads_per_env).rev();
                self.run(&mut firsts.map(|first| first..threads.min(first + shape.threads_per_env)))
            }
            Order::InRunsOf(len) => {
                let len = len.clamp(1, threads);
                let firsts = (0..threads).step_by(len);
                self.run(&mut firsts.map(|first| first..threads.min(first + len)))
            }
            Order::Shuffled(seed) => {
                let mut shuffled: Vec<_> = (0..threads).collect();
                shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
                self.run(&mut shuffled.into_iter().map(only))
            }
        }
    }

    fn run_naming_envs(&self) -> Result<()> {
        let shape = self.launch.shape();
        let threads = shape.threads();
        let firsts = (0..threads).step_by(shape.threads_per_env);
        self.run(&mut firsts.enumerate().map(|(env, first)| {
            scope::working_on(env, scope::seed_of(env, shape.envs), false);
            first..threads.min(first + shape.threads_per_env)
        }))
    }

    /// Whether the kernel is plain Rust with one thread for each env, which keeps to that env.
    fn can_spread(&self) -> bool {
        let kernel = self.launch.kernel();
        let shape = self.launch.shape();
        kernel.is_plain()
            && kernel.is_tracked()
            && kernel.keeps_to_its_env()
            && shape.threads() == shape.envs
    }

    fn run_in_parallel(&self) -> Result<()> {
        let threads = self.launch.shape().threads();
        let Some(pool) = pool() else { return self.run(&mut iter::once(0..threads)) };
        let run_len = threads.div_ceil(pool.current_num_threads() * RUNS_PER_CORE);
        let progress = Progress::current();
        let run_part = |index: usize| {
            let first = index * run_len;
            let mut part = iter::once(first..threads.min(first + run_len));
            Progress::counting(progress.as_ref(), || self.run(&mut part))
        };
        let parts = (0..threads.div_ceil(run_len)).into_par_iter();
        pool.install(|| parts.map(run_part).reduce(|| Ok(()), Result::and))
    }
}

/// The seeds of a launch of plain code with a thread for each env. Such code may hang or crash for
/// one of them, which is then worth naming.
fn seeds_of_plain_code<'l>(launch: &Launch, locked: &'l Locked<'_>) -> Option<&'l [u64]> {
    let shape = launch.shape();
    if !launch.kernel().is_plain() || shape.threads_per_env != 1 {
        return None;
    }
    let seeds = launch.args().iter().find_map(|arg| match arg {
        Arg::Buffer(buffer) if buffer.label() == SEEDS && !buffer.is_writable() => Some(buffer),
        _ => None,
    })?;
    if seeds.element() != u64::TYPE || seeds.rows() != shape.envs || seeds.row_len() != 1 {
        return None;
    }
    // SAFETY: the buffer is locked, holds that many seeds, and is only read.
    Some(unsafe { slice::from_raw_parts(locked.address(seeds).cast(), seeds.rows()) })
}

/// The threads that run kernels and nothing else, so that none can be waiting for a lock that the
/// caller holds. A caller in a pool of its own gets none: while it waited it would take on another
/// task, which could want such a lock.
pub(super) fn pool() -> Option<&'static ThreadPool> {
    static POOL: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| threads::pool_builder().build().ok());
    if rayon::current_thread_index().is_some() { None } else { POOL.as_ref() }
}
