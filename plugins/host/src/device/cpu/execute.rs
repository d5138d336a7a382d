//! Runs one step of work on CPU memory.

use std::ops::Range;
use std::slice;
use std::sync::LazyLock;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use scrutineer_sdk::abi::ScrView;
use smallvec::SmallVec;

use super::Order;
use crate::device::{Arg, Buffer, Launch, Op, Transfer, Work};
use crate::{Error, Result};

/// More runs than cores, so that uneven envs still spread evenly.
const RUNS_PER_CORE: usize = 8;

/// Aligned for any element, and for the SIMD loads of C kernels.
type Words = Box<[u128]>;

/// An allocation. Its lock keeps the work of two streams from racing in ways that Rust forbids.
pub(super) struct Memory {
    words: RwLock<Words>,
    bytes: usize,
}

impl Memory {
    pub(super) fn zeroed(bytes: usize) -> Option<Self> {
        let words = bytemuck::try_zeroed_slice_box(bytes.div_ceil(size_of::<u128>()));
        words.ok().map(|words| Self { words: RwLock::new(words), bytes })
    }

    fn of(buffer: &Buffer) -> Result<(&RwLock<Words>, Range<usize>)> {
        let (memory, bytes) = buffer.memory();
        match memory.downcast_ref::<Self>() {
            // Another backend may have made the allocation, and made it too small.
            Some(memory) if bytes.end <= memory.bytes => Ok((&memory.words, bytes)),
            _ => Err(Error::Invalid(format!("`{}` is on another device", buffer.label()))),
        }
    }
}

pub(super) fn read(from: &Buffer, bytes: &mut [u8]) -> Result<()> {
    let (memory, range) = Memory::of(from)?;
    bytes.copy_from_slice(&bytemuck::cast_slice(&memory.read())[range]);
    Ok(())
}

pub(super) fn write(to: &Buffer, bytes: &[u8]) -> Result<()> {
    with_bytes(to, |to| to.copy_from_slice(bytes))
}

fn with_bytes(buffer: &Buffer, change: impl FnOnce(&mut [u8])) -> Result<()> {
    let (memory, range) = Memory::of(buffer)?;
    change(&mut bytemuck::cast_slice_mut(&mut memory.write())[range]);
    Ok(())
}

pub(super) fn run(work: &Work, order: Option<Order>) -> Result<()> {
    work.require_live()?;
    match work.op() {
        Op::Fill(buffer, value) => with_bytes(buffer, |bytes| fill(bytes, value.bytes())),
        Op::Copy(transfer) => {
            copy(transfer, &Locked::new(work.op())?);
            Ok(())
        }
        Op::Launch(launch) => run_kernel(work, launch, &Locked::new(work.op())?, order),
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

struct Views(SmallVec<[ScrView; 16]>);

// SAFETY: the threads of a launch touch what they share only as the kernel's slots allow.
unsafe impl Sync for Views {}

fn run_kernel(
    work: &Work,
    launch: &Launch,
    locked: &Locked<'_>,
    order: Option<Order>,
) -> Result<()> {
    let views = &Views(launch.args().iter().map(|arg| locked.view(arg)).collect());
    let run = |runs: &mut dyn Iterator<Item = Range<usize>>| {
        // SAFETY: the views are those of a checked launch and stay locked, and each order below
        // gives every thread to one run.
        unsafe { launch.kernel().run(work, launch.shape(), &views.0, runs) }
    };
    let threads = launch.shape().threads();
    let alone = |thread: usize| thread..thread + 1;
    match order {
        Some(Order::Forwards) => run(&mut std::iter::once(0..threads)),
        Some(Order::Backwards) => run(&mut (0..threads).rev().map(alone)),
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

/// The threads that run kernels and nothing else, so that none can be waiting for a lock that the
/// caller holds. A caller in a pool of its own gets none: while it waited it would take on another
/// task, which could want such a lock.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().build().ok());
    rayon::current_thread_index().map_or_else(|| POOL.as_ref(), |_| None)
}

/// The allocations of one step of work, locked.
struct Locked<'a>(SmallVec<[(u64, *mut u8, Guard<'a>); 16]>);

#[expect(dead_code, reason = "held only to keep the lock")]
enum Guard<'a> {
    Read(RwLockReadGuard<'a, Words>),
    Write(RwLockWriteGuard<'a, Words>),
}

impl<'a> Locked<'a> {
    fn new(op: &'a Op) -> Result<Self> {
        let mut buffers: SmallVec<[_; 16]> = op.buffers().collect();
        // One order for all threads rules out deadlock. A write comes first, and so is kept.
        buffers.sort_unstable_by_key(|(buffer, written)| (buffer.allocation_id(), !written));
        buffers.dedup_by_key(|(buffer, _)| buffer.allocation_id());
        let lock = |(buffer, written): (&'a Buffer, bool)| {
            let (memory, _) = Memory::of(buffer)?;
            let (start, guard) = if written {
                let mut guard = memory.write();
                (guard.as_mut_ptr(), Guard::Write(guard))
            } else {
                let guard = memory.read();
                (guard.as_ptr().cast_mut(), Guard::Read(guard))
            };
            Ok((buffer.allocation_id(), start.cast(), guard))
        };
        buffers.into_iter().map(lock).collect::<Result<_>>().map(Self)
    }

    fn address(&self, buffer: &Buffer) -> *mut u8 {
        let (_, start, _) = (self.0.iter().find(|(id, ..)| *id == buffer.allocation_id()))
            .expect("every buffer of the work is locked");
        start.wrapping_add(buffer.memory().1.start)
    }

    fn view(&self, arg: &Arg) -> ScrView {
        let data = match arg {
            Arg::Value(value) => value.bytes().as_ptr().cast_mut(),
            Arg::Buffer(buffer) => self.address(buffer),
        };
        let ([len, row_len, row_step], writable) = arg.extent();
        ScrView { data: data.cast(), len, row_len, row_step, writable }
    }
}
