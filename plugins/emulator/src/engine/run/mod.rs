//! Runs a launch: its blocks one at a time, and each warp until it must wait.

#[allow(unsafe_code)]
mod access;
mod barriers;
mod block;
mod collectives;
mod findings;
mod order;
mod simple;
mod storage;
mod warp;

use std::collections::VecDeque;

use super::memory::Memory;
use super::program::{Kernel, product};
use super::shadow::Shadow;
use crate::control::{Finding, Settings};
use access::LastWindows;
use block::{Block, Progress};
use storage::Storage;

/// So many blocks may wait for each other at once. No GPU holds many more.
const MAX_RESIDENT_BLOCKS: usize = 4096;

type Result<T = ()> = std::result::Result<T, Box<Finding>>;

/// One launch of a kernel.
pub struct Launch<'a> {
    /// The sides of the grid, in blocks.
    pub grid: [u32; 3],
    /// The sides of a block, which the kernel must [accept](Kernel::accepts_block).
    pub block: [u32; 3],
    /// The size of the shared arrays that are declared `extern`.
    pub dynamic_shared_bytes: usize,
    /// The values of the [parameters](Kernel::parameters). Bytes that it lacks are zeros.
    pub parameters: &'a [u8],
    /// How it is run.
    pub settings: &'a Settings,
    /// It is called every few milliseconds.
    pub note_progress: &'a dyn Fn(),
}

impl Launch<'_> {
    fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    fn threads_per_block(&self) -> usize {
        product(self.block) as usize
    }
}

/// What all blocks of a launch share.
struct Grid<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    /// Kernels write to its allocations through their pointers.
    memory: &'a mut Memory,
    parameters: Vec<u8>,
    last_windows: LastWindows,
    /// It is there if races are tracked.
    shadow: Option<Shadow>,
    /// The storage of warps that have ended, for the next ones.
    spare: Vec<Storage>,
    /// How often lanes have let others run since a warp last ended.
    fruitless_turns: u64,
    steps_since_progress: u64,
}

impl Kernel {
    /// Runs a launch to its end, or to its first finding.
    ///
    /// `cudaGraphSetConditional(handle, value)` stores `value` as a `u32` at the address `handle`.
    ///
    /// # Panics
    /// If the kernel does not accept the launch's block.
    pub fn run(&self, launch: &Launch<'_>, memory: &mut Memory) -> Result {
        assert!(self.accepts_block(launch.block), "the driver checks a launch's block");
        self.require_no_suspect(launch.settings)?;
        let mut parameters = launch.parameters.to_vec();
        parameters.resize(self.parameters.last().map_or(0, |last| last.end), 0);
        let mut grid = Grid {
            kernel: self,
            launch,
            memory,
            parameters,
            last_windows: LastWindows::new(self),
            shadow: launch.settings.tracks_races.then(Shadow::default),
            spare: Vec::new(),
            fruitless_turns: 0,
            steps_since_progress: 0,
        };
        let mut unstarted = order::sequence(launch.settings.order, launch.blocks(), 0);
        // A block that seems to wait for another stays, while the next ones start.
        let mut waiting = VecDeque::new();
        loop {
            let has_room = waiting.len() < MAX_RESIDENT_BLOCKS;
            let started = if has_room { unstarted.next() } else { None };
            let next =
                started.map(|index| Block::new(&grid, index)).or_else(|| waiting.pop_front());
            let Some(mut block) = next else { return Ok(()) };
            if block.run(&mut grid)? == Progress::Waiting {
                waiting.push_back(block);
            }
        }
    }
}
