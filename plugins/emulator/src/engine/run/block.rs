//! Gives the warps of a block their turns.

use super::access::Places;
use super::barriers::Arrival;
use super::storage::{Storage, fill, marker_of};
use super::warp::{Turn, Warp};
use super::{Grid, Result, order};
use crate::control::Unset;
use crate::engine::registers::LANES;
use crate::engine::shadow::BlockHistory;

/// After so many rounds in which its warps only let others run, a block lets other blocks run.
const PATIENCE: usize = 64;

#[derive(PartialEq)]
pub(super) enum Progress {
    Ended,
    /// Its threads seem to wait for those of another block.
    Waiting,
}

pub(super) struct Block {
    pub(super) common: Common,
    pub(super) warps: Vec<Warp>,
    /// The storage of each warp that has started and not ended.
    pub(super) storage: Vec<Option<Storage>>,
}

/// What the warps of a block share.
pub(super) struct Common {
    /// The block's linear index in the grid.
    pub(super) index: u64,
    pub(super) shared: Vec<u8>,
    pub(super) steps_left: u64,
    /// The lanes that have come to a barrier which has not let them pass yet.
    pub(super) arrivals: Vec<Arrival>,
    pub(super) history: BlockHistory,
}

impl Block {
    pub(super) fn new(grid: &Grid<'_>, index: u64) -> Self {
        let launch = grid.launch;
        let threads = launch.threads_per_block();
        let warp_from = |first: usize| Warp::new(grid.kernel.start, (threads - first).min(LANES));
        let warps: Vec<_> = (0..threads).step_by(LANES).map(warp_from).collect();
        let mut shared = vec![0; grid.dynamic_shared_offset() + launch.dynamic_shared_bytes];
        fill(&mut shared, marker_of(launch.settings, &Unset::Shared));
        let tracked_warps = if grid.shadow.is_some() { warps.len() } else { 0 };
        let common = Common {
            index,
            history: BlockHistory::new(index, tracked_warps, shared.len()),
            shared,
            steps_left: launch.settings.budget,
            arrivals: Vec::new(),
        };
        Self { common, storage: warps.iter().map(|_| None).collect(), warps }
    }

    pub(super) fn run(&mut self, grid: &mut Grid<'_>) -> Result<Progress> {
        let mut idle_rounds = 0;
        for round in 0_u64.. {
            let salt = (self.common.index << 32).wrapping_add(round + 1);
            let mut has_passed_a_barrier = false;
            for warp in order::sequence(grid.launch.settings.order, self.warps.len() as u64, salt) {
                if self.warps[warp as usize].can_run() {
                    self.take_turn(grid, warp as usize)?;
                    has_passed_a_barrier |= self.open_barriers(grid)?;
                }
            }
            if self.warps.iter().all(Warp::has_ended) {
                return Ok(Progress::Ended);
            }
            if !self.warps.iter().any(Warp::can_run) {
                return Err(self.deadlock(grid));
            }
            idle_rounds = if has_passed_a_barrier { 0 } else { idle_rounds + 1 };
            if idle_rounds == PATIENCE {
                break;
            }
        }
        Ok(Progress::Waiting)
    }

    fn take_turn(&mut self, grid: &mut Grid<'_>, index: usize) -> Result {
        let storage =
            self.storage[index].get_or_insert_with(|| grid.storage_for(self.common.index, index));
        let warp = &mut self.warps[index];
        Turn {
            grid,
            block: &mut self.common,
            index,
            warp,
            storage,
            has_polled: false,
            places: Places::default(),
        }
        .run()?;
        if warp.has_ended() {
            grid.spare.extend(self.storage[index].take());
            grid.fruitless_turns = 0;
        }
        Ok(())
    }
}

impl Grid<'_> {
    /// Where the shared memory whose size the launch gives starts, after the rest.
    pub(super) fn dynamic_shared_offset(&self) -> usize {
        self.kernel.shared.bytes.next_multiple_of(8)
    }
}
