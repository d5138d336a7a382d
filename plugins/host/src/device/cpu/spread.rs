//! Shares the envs of slow plain code among the cores, on a checking device.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{iter, thread};

use parking_lot::{Condvar, Mutex};
use scopeguard::defer;

use super::Cpu;
use super::execute::{ReadyLaunch, only};
use crate::scope::{self, Phase};
use crate::{Error, Result, threads};

/// Quicker code stays on one thread, where it does the same on every run whatever it shares.
const MIN_SLOW_TIME: Duration = Duration::from_micros(500);
/// A busy machine can make a few envs of quick code slow, but not this many.
const MIN_SLOW_ENVS: usize = 4;
/// How often a listener is told which env is running.
const REPORT_INTERVAL: Duration = Duration::from_millis(10);

/// Runs `envs` in their order until a quarter of them, and at least a few, prove slow. The rest
/// then run side by side. A failure is that of the first env to have one.
///
/// The launch must have one thread for each env, and no env may be listed twice.
pub(super) fn run(launch: &ReadyLaunch<'_>, envs: &[usize]) -> Result<()> {
    let done = run_until_slow(launch, envs)?;
    let envs = &envs[done..];
    if envs.is_empty() {
        return Ok(());
    }
    let spread = Spread { launch, envs, turns: Mutex::default(), worker_ended: Condvar::new() };
    // This thread only waits, but a listener must still know whose code is running.
    scope::enter(Phase::PlainKernel, launch.work, || scope::suspend(|| spread.run()))
}

/// Runs envs on the calling thread, and returns how many.
fn run_until_slow(launch: &ReadyLaunch<'_>, envs: &[usize]) -> Result<usize> {
    let can_spread = Cpu::cores() > 1;
    let mut done = 0;
    let mut slow = 0;
    let mut last_start: Option<Instant> = None;
    launch.run(&mut iter::from_fn(|| {
        if last_start.is_some_and(|start| start.elapsed() >= MIN_SLOW_TIME) {
            slow += 1;
        }
        if can_spread && slow >= MIN_SLOW_ENVS.max(done / 4) {
            return None;
        }
        let env = *envs.get(done)?;
        scope::working_on(env, launch.seed(env), false);
        done += 1;
        last_start = Some(Instant::now());
        Some(only(env))
    }))?;
    Ok(done)
}

/// Envs that worker threads take in turn. A turn is an index into `envs`.
struct Spread<'a> {
    launch: &'a ReadyLaunch<'a>,
    envs: &'a [usize],
    turns: Mutex<Turns>,
    worker_ended: Condvar,
}

#[derive(Default)]
struct Turns {
    running: BTreeSet<usize>,
    next: usize,
    live_workers: usize,
}

struct FailedTurn {
    /// This is `None` if the kernel failed before it reached an env.
    turn: Option<usize>,
    error: Error,
}

impl Spread<'_> {
    fn run(&self) -> Result<()> {
        thread::scope(|pool| {
            // No worker can start on an env until all have been counted.
            let mut turns = self.turns.lock();
            let mut workers = Vec::new();
            for _ in 0..Cpu::cores().min(self.envs.len()) {
                let Ok(worker) = threads::try_spawn(pool, || self.work()) else { break };
                workers.push(worker);
            }
            if workers.is_empty() {
                return self.launch.run(&mut self.envs.iter().copied().map(only));
            }

            turns.live_workers = workers.len();
            while turns.live_workers > 0 {
                // An env that hangs is soon the first of those that run.
                let env = self.envs[turns.running.first().copied().unwrap_or(0)];
                scope::working_on(env, self.launch.seed(env), true);
                self.worker_ended.wait_for(&mut turns, REPORT_INTERVAL);
            }
            drop(turns);

            let failures = workers.into_iter().filter_map(threads::join);
            let first = failures.min_by_key(|failed| failed.turn.unwrap_or(usize::MAX));
            first.map_or(Ok(()), |failed| Err(failed.error))
        })
    }

    /// Runs envs on the calling thread until none is left or one fails.
    fn work(&self) -> Option<FailedTurn> {
        defer! {
            let mut turns = self.turns.lock();
            // Whether this worker failed or found no more envs, the others need start no more.
            turns.next = self.envs.len();
            turns.live_workers -= 1;
            self.worker_ended.notify_one();
        }
        let mut turn = None;
        let outcome = self.launch.run(&mut iter::from_fn(|| {
            let next = self.take_turn(turn)?;
            turn = Some(next);
            Some(only(self.envs[next]))
        }));
        if let Some(turn) = turn {
            self.turns.lock().running.remove(&turn);
        }
        outcome.err().map(|error| FailedTurn { turn, error })
    }

    /// Ends a worker's `previous` turn, and starts the next one if there is any.
    fn take_turn(&self, previous: Option<usize>) -> Option<usize> {
        let mut turns = self.turns.lock();
        if let Some(previous) = previous {
            turns.running.remove(&previous);
        }
        let turn = turns.next;
        if turn >= self.envs.len() {
            return None;
        }
        turns.next += 1;
        turns.running.insert(turn);
        Some(turn)
    }
}
