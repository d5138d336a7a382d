//! Shares the envs of slow plain code among the cores, on a checking device.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{panic, thread};

use parking_lot::{Condvar, Mutex};

use super::Cpu;
use crate::{Result, scope};

/// Quicker code stays on one thread, where it does the same on every run whatever it shares.
const SLOW: Duration = Duration::from_micros(500);
/// More than a busy machine can make of quick code.
const SLOW_ENVS: usize = 4;
const LOOK_EVERY: Duration = Duration::from_millis(10);
/// That of a main thread, twice.
const STACK_BYTES: usize = 16 << 20;

/// Runs some threads of a launch, on the calling thread.
pub(super) type Run<'a> = dyn Fn(&mut dyn Iterator<Item = Range<usize>>) -> Result<()> + Sync + 'a;

/// The places in the order that are being run, and the next.
struct Turns {
    running: BTreeSet<usize>,
    next: usize,
    helpers: usize,
}

/// Runs `envs` in their order until a quarter of them, and at least a few, prove slow, and the rest
/// side by side. A failure is that of the first env to have one. A listener is told each env's
/// entry in `seeds`.
pub(super) fn run(
    kernel: &dyn scope::ToCode,
    envs: &[usize],
    seeds: Option<&[u64]>,
    run: &Run<'_>,
) -> Result<()> {
    let cores = Cpu::cores();
    let (mut done, mut slow, mut started) = (0, 0, None::<Instant>);
    run(&mut std::iter::from_fn(|| {
        slow += usize::from(started.is_some_and(|it| it.elapsed() >= SLOW));
        let env = *envs.get(done).filter(|_| cores == 1 || slow < SLOW_ENVS.max(done / 4))?;
        scope::working_on(env, seeds.map(|seeds| seeds[env]), false);
        (done, started) = (done + 1, Some(Instant::now()));
        Some(env..env + 1)
    }))?;
    let envs = &envs[done..];
    if envs.is_empty() {
        return Ok(());
    }

    let (turns, left) =
        (Mutex::new(Turns { running: BTreeSet::new(), next: 0, helpers: 0 }), Condvar::new());
    let help = || {
        let mut place = usize::MAX;
        let _leave = scopeguard::guard((), |()| {
            let mut turns = turns.lock();
            // Whether it failed or found no more, the others need start no more.
            (turns.next, turns.helpers) = (envs.len(), turns.helpers - 1);
            left.notify_one();
        });
        let ran = run(&mut std::iter::from_fn(|| {
            let mut turns = turns.lock();
            turns.running.remove(&place);
            let env = *envs.get(turns.next)?;
            (place, turns.next) = (turns.next, turns.next + 1);
            turns.running.insert(place);
            Some(env..env + 1)
        }));
        turns.lock().running.remove(&place);
        (place, ran)
    };
    scope::enter(scope::Phase::PlainKernel, kernel, || {
        scope::suspend(|| {
            thread::scope(|threads| {
                let mut held = turns.lock();
                let spawn = |_| {
                    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, help).ok()
                };
                let helpers = Vec::from_iter((0..cores.min(envs.len())).map_while(spawn));
                held.helpers = helpers.len();
                if helpers.is_empty() {
                    return run(&mut envs.iter().map(|&env| env..env + 1));
                }
                while held.helpers > 0 {
                    // An env that hangs is soon the first of those that run.
                    let first = envs[held.running.first().copied().unwrap_or(0)];
                    scope::working_on(first, seeds.map(|seeds| seeds[first]), true);
                    left.wait_for(&mut held, LOOK_EVERY);
                }
                drop(held);
                let ended = helpers
                    .into_iter()
                    .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)));
                ended
                    .filter(|(_, ran)| ran.is_err())
                    .min_by_key(|(place, _)| *place)
                    .map_or(Ok(()), |(_, ran)| ran)
            })
        })
    })
}
