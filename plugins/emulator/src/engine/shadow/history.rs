//! What orders the accesses of threads: barriers, syncs of lanes, and flags behind fences.

use std::collections::BTreeMap;

use super::Earlier;
use super::cells::{Cells, Record};
use crate::engine::program::MAX_THREADS;
use crate::engine::registers::{LANES, Mask, lanes};

const WARP_THREADS: u32 = LANES as u32;

/// Some threads of the grid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Party {
    Block(u32),
    Warp(u32),
}

/// For some warps and blocks, a time before which their accesses are known to be over.
#[derive(Clone, Default)]
pub(super) struct Knowledge(BTreeMap<Party, u32>);

impl Knowledge {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (&party, &time) in &other.0 {
            self.learn(party, time);
        }
    }

    fn learn(&mut self, party: Party, time: u32) {
        let known = self.0.entry(party).or_default();
        *known = time.max(*known);
    }

    fn covers(&self, access: &Record) -> bool {
        let parties =
            [Party::Block(access.thread / MAX_THREADS), Party::Warp(access.thread / WARP_THREADS)];
        parties.iter().any(|party| self.0.get(party).is_some_and(|&time| access.time < time))
    }
}

/// What a block keeps for the race tracker.
pub(in crate::engine) struct BlockHistory {
    pub(super) shared: Cells,
    pub(super) order: BlockOrder,
}

impl BlockHistory {
    pub(in crate::engine) fn new(index: u64, warps: usize, shared_bytes: usize) -> Self {
        let warps = (0..warps).map(|_| WarpOrder::default()).collect();
        Self {
            shared: Cells::new(shared_bytes),
            order: BlockOrder { index, last_barrier: 0, warps },
        }
    }

    /// Whether the warp has made a fence, or has passed a barrier after another's.
    pub(in crate::engine) fn has_fenced(&self, warp: usize) -> bool {
        self.order.warps.get(warp).is_some_and(|warp| !warp.released.is_empty())
    }
}

pub(super) struct BlockOrder {
    pub(super) index: u64,
    last_barrier: u32,
    pub(super) warps: Vec<WarpOrder>,
}

/// Knowledge is kept for a whole warp, since its lanes can pass it on by shuffles and votes.
#[derive(Default)]
pub(super) struct WarpOrder {
    /// For each lane and each other, the time before which the other's accesses are over for it.
    /// It is empty until lanes first sync.
    synced: Vec<[u32; LANES]>,
    /// What the warp has learnt from flags.
    pub(super) acquired: Knowledge,
    /// What it knew at its last fence, and passes on when it writes a flag.
    pub(super) released: Knowledge,
}

impl WarpOrder {
    pub(super) fn sync(&mut self, members: Mask, time: u32) {
        self.synced.resize(LANES, [0; LANES]);
        let mut common = [0; LANES];
        for lane in lanes(members) {
            for (common, &known) in common.iter_mut().zip(&self.synced[lane]) {
                *common = known.max(*common);
            }
            common[lane] = time;
        }
        for lane in lanes(members) {
            self.synced[lane] = common;
        }
    }
}

impl BlockOrder {
    /// A number for the block's `thread` that no other thread of the grid has.
    #[inline]
    pub(super) fn thread_id(&self, thread: usize) -> u32 {
        (self.index as u32).wrapping_mul(MAX_THREADS) + thread as u32
    }

    pub(super) fn view_of(&self, warp: usize) -> View<'_> {
        View { last_barrier: self.last_barrier, warp: &self.warps[warp] }
    }

    pub(super) fn barrier(&mut self, time: u32) {
        self.last_barrier = time;
        let mut acquired = Knowledge::default();
        let mut released = Knowledge::default();
        for warp in &self.warps {
            acquired.add(&warp.acquired);
            released.add(&warp.released);
        }
        for warp in &mut self.warps {
            warp.acquired.clone_from(&acquired);
            warp.released.clone_from(&released);
        }
    }

    pub(super) fn fence(&mut self, warp: usize, time: u32) {
        let id = self.thread_id(warp * LANES);
        let WarpOrder { acquired, released, .. } = &mut self.warps[warp];
        released.add(acquired);
        released.learn(Party::Warp(id / WARP_THREADS), time);
        released.learn(Party::Block(id / MAX_THREADS), self.last_barrier);
    }
}

/// What the threads of one warp know to be over.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    last_barrier: u32,
    warp: &'a WarpOrder,
}

impl View<'_> {
    /// Whether `earlier` is over for the warp's thread with this id.
    #[inline(always)]
    pub(super) fn is_over(self, earlier: &Record, thread: u32) -> bool {
        let is_in_same_block = earlier.thread / MAX_THREADS == thread / MAX_THREADS;
        earlier.thread == thread
            || earlier.time == 0
            || (is_in_same_block && earlier.time < self.last_barrier)
            || self.is_over_by_sync_or_flag(earlier, thread)
    }

    #[cold]
    #[inline(never)]
    fn is_over_by_sync_or_flag(self, earlier: &Record, thread: u32) -> bool {
        let lane_of = |thread: u32| (thread % WARP_THREADS) as usize;
        let is_in_same_warp = earlier.thread / WARP_THREADS == thread / WARP_THREADS;
        let synced = self.warp.synced.get(lane_of(thread)).filter(|_| is_in_same_warp);
        synced.is_some_and(|synced| earlier.time < synced[lane_of(earlier.thread)])
            || (!self.warp.acquired.is_empty() && self.warp.acquired.covers(earlier))
    }
}

/// The thread and the operation that made an access.
pub(super) fn identify(access: Record) -> Earlier {
    Earlier {
        block: (access.thread / MAX_THREADS).into(),
        thread: (access.thread % MAX_THREADS) as usize,
        op: access.op(),
    }
}
