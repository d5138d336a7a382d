//! Runs one step of work on CPU memory.

use std::ops::Range;
use std::slice;
use std::sync::LazyLock;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use scrutineer_sdk::Element;

use super::memory::{Locked, with_bytes};
use super::{Order, spread};
use crate::device::{Access, Arg, Launch, Op, SEEDS, Transfer, Work};
use crate::{Result, scope};

/// More runs than cores, so that uneven envs still spread evenly.
const RUNS_PER_CORE: usize = 8;

pub(super) fn run(work: &Work, order: Option<Order>, spreads: bool) -> Result<()> {
    work.require_live()?;
    match work.op() {
        Op::Fill(buffer, value) => with_bytes(buffer, |bytes| fill(bytes, value.bytes())),
        Op::Copy(transfer) => {
            copy(transfer, &Locked::new(work.op().buffers())?);
            Ok(())
        }
        Op::Launch(launch) => {
            run_kernel(work, launch, &Locked::new(work.op().buffers())?, order, spreads)
        }
    }
}

/// Doubles the filled part, so that every element size runs at the speed of `memcpy`.
fn fill(bytes: &mut [u8], element: &[u8]) {
    let mut filled = element.len().min(bytes.len());
    bytes[..filled].copy_from_slice(&element[..filled]);
    while filled < bytes.len() {
        let more = filled.min(bytes.len() - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
}

fn copy(transfer: &Transfer, locked: &Locked<'_>) {
    let (to, from) = (transfer.to(), transfer.from());
    // SAFETY: the buffers are locked, and a transfer's target overlaps neither of the others.
    let (target, source, mask) = unsafe {
        (
            slice::from_raw_parts_mut(locked.address(to), to.byte_len()),
            slice::from_raw_parts(locked.address(from), from.byte_len()),
            (transfer.mask())
                .map(|mask| slice::from_raw_parts(locked.address(mask), mask.byte_len())),
        )
    };
    let Some(mask) = mask else { return target.copy_from_slice(source) };
    let row = to.row_bytes().max(1);
    let rows = target.chunks_mut(row).zip(source.chunks(row).cycle());
    for ((target, source), _) in rows.zip(mask).filter(|(_, selected)| **selected != 0) {
        target.copy_from_slice(source);
    }
}

fn run_kernel(
    work: &Work,
    launch: &Launch,
    locked: &Locked<'_>,
    order: Option<Order>,
    spreads: bool,
) -> Result<()> {
    let views = &locked.views(launch);
    if let (Some(Order::Tracked), true) = (order, launch.kernel().is_tracked()) {
        // SAFETY: the views are those of a checked launch and stay locked.
        return unsafe { super::races::run(work, launch, &views.0) };
    }
    let run = |runs: &mut dyn Iterator<Item = Range<usize>>| {
        // SAFETY: the views are those of a checked launch and stay locked, and each order below
        // gives every thread to one run.
        unsafe { launch.kernel().run(work, launch.shape(), &views.0, None, runs) }
    };
    let threads = launch.shape().threads();
    let alone = |thread: usize| thread..thread + 1;
    let (kernel, seeds) = (launch.kernel(), seeds_of_plain_code(launch, locked));
    let is_confined =
        kernel.is_tracked() && kernel.slots().iter().all(|slot| slot.access != Access::Whole);
    let may_spread = spreads && is_confined && kernel.is_plain() && threads == launch.shape().envs;
    match order {
        Some(Order::Forwards) if may_spread => {
            spread::run(work, &Vec::from_iter(0..threads), seeds, &run)
        }
        Some(Order::Backwards) if may_spread => {
            spread::run(work, &Vec::from_iter((0..threads).rev()), seeds, &run)
        }
        Some(Order::Forwards) if seeds.is_some() => run(&mut (0..threads)
            .inspect(|&env| scope::working_on(env, seeds.map(|seeds| seeds[env]), false))
            .map(alone)),
        Some(Order::Forwards | Order::Tracked) => run(&mut std::iter::once(0..threads)),
        Some(Order::Backwards) => run(&mut (0..threads).rev().map(alone)),
        Some(Order::EnvsBackwards) => {
            let each = launch.shape().threads_per_env;
            run(&mut (0..threads).step_by(each).rev().map(|first| first..threads.min(first + each)))
        }
        Some(Order::Shuffled(seed)) => {
            let mut shuffled: Vec<_> = (0..threads).collect();
            shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
            run(&mut shuffled.into_iter().map(alone))
        }
        None => match pool() {
            Some(pool) => pool.install(|| {
                let step = threads.div_ceil(pool.current_num_threads() * RUNS_PER_CORE);
                ((0..threads.div_ceil(step)).into_par_iter())
                    .map(|i| run(&mut std::iter::once(i * step..threads.min((i + 1) * step))))
                    .reduce(|| Ok(()), Result::and)
            }),
            None => run(&mut std::iter::once(0..threads)),
        },
    }
}

/// The seeds of a launch of plain code with a thread for each env. Such code may hang or crash for
/// one of them, which is then worth naming.
fn seeds_of_plain_code<'l>(launch: &Launch, locked: &'l Locked<'_>) -> Option<&'l [u64]> {
    let is_plain = launch.kernel().is_plain() && launch.shape().threads_per_env == 1;
    let seeds = launch.args().iter().find_map(|arg| match arg {
        Arg::Buffer(it) if is_plain && it.label() == SEEDS && !it.is_writable() => Some(it),
        _ => None,
    })?;
    let fits =
        (seeds.element(), seeds.rows(), seeds.row_len()) == (u64::TYPE, launch.shape().envs, 1);
    // SAFETY: the buffer is locked, holds that many seeds, and is only read.
    fits.then(|| unsafe { slice::from_raw_parts(locked.address(seeds).cast(), seeds.rows()) })
}

/// The threads that run kernels and nothing else, so that none can be waiting for a lock that the
/// caller holds. A caller in a pool of its own gets none: while it waited it would take on another
/// task, which could want such a lock.
pub(super) fn pool() -> Option<&'static ThreadPool> {
    static POOL: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().build().ok());
    rayon::current_thread_index().map_or_else(|| POOL.as_ref(), |_| None)
}
