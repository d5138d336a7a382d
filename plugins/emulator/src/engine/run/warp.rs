//! Runs the lanes of one warp.
//!
//! Lanes that are at the same operation run as a group. The group at the lowest operation runs
//! first, and groups that meet are merged.

use super::access::Places;
use super::block::Common;
use super::simple::run_simple_ops;
use super::storage::Storage;
use super::{Grid, Result};
use crate::engine::program::Action;
use crate::engine::registers::{LANES, Mask, Row, lanes};

/// Lanes that have let others run so often, while no warp has ended, wait for ever.
const MAX_FRUITLESS_TURNS: u64 = 1 << 24;
const STEPS_BETWEEN_NOTES: u64 = 1 << 18;

/// Some lanes of a warp, and the operation that they are at.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub(super) op: usize,
    pub(super) lanes: Mask,
}

impl Group {
    /// The same lanes at the next operation.
    pub(super) fn advanced(self) -> Self {
        Self { op: self.op + 1, ..self }
    }

    pub(super) fn first_lane(self) -> usize {
        self.lanes.trailing_zeros() as usize % LANES
    }
}

/// Where the lanes of a warp are. Those at a barrier are in the block's list.
pub(super) struct Warp {
    /// The lanes that exist and have not exited.
    pub(super) live: Mask,
    /// The groups that can run, with the lowest operation last.
    ready: Vec<Group>,
    /// The groups that go on in the warp's next turn.
    pub(super) resting: Vec<Group>,
    /// The groups that wait for other lanes at a collective operation.
    pub(super) gathering: Vec<Group>,
}

impl Warp {
    pub(super) fn new(start: usize, threads: usize) -> Self {
        let live = Mask::MAX >> (LANES - threads);
        let ready = vec![Group { op: start, lanes: live }];
        Self { live, ready, resting: Vec::new(), gathering: Vec::new() }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.live == 0
    }

    pub(super) fn can_run(&self) -> bool {
        !self.ready.is_empty() || !self.resting.is_empty()
    }

    #[inline]
    pub(super) fn make_ready(&mut self, group: Group) {
        if group.lanes == 0 {
            return;
        }
        match self.ready.iter().rposition(|other| other.op >= group.op) {
            Some(place) if self.ready[place].op == group.op => {
                self.ready[place].lanes |= group.lanes
            }
            Some(place) => self.ready.insert(place + 1, group),
            None => self.ready.insert(0, group),
        }
    }
}

/// One warp while it runs.
pub(super) struct Turn<'t, 'a> {
    pub(super) grid: &'t mut Grid<'a>,
    pub(super) block: &'t mut Common,
    /// The warp's index in its block.
    pub(super) index: usize,
    pub(super) warp: &'t mut Warp,
    pub(super) storage: &'t mut Storage,
    /// Whether lanes have just looked for a change that another thread may have to make.
    pub(super) has_polled: bool,
    /// Where the present access goes.
    pub(super) places: Places,
}

impl Turn<'_, '_> {
    /// Runs the warp until all of its lanes have ended, wait or rest.
    pub(super) fn run(mut self) -> Result {
        while let Some(group) = self.warp.resting.pop() {
            self.warp.make_ready(group);
        }
        while let Some(group) = self.warp.ready.pop() {
            self.run_group(group)?;
        }
        Ok(())
    }

    /// Runs `group` until it splits, goes back, waits, or comes up to another.
    fn run_group(&mut self, group: Group) -> Result {
        let ops = &self.grid.kernel.ops;
        let end = self.warp.ready.last().map_or(ops.len(), |next| next.op);
        let ops = &ops[..end];
        let mut next = group.op;
        let mut steps = 0;
        loop {
            let registers = &mut self.storage.registers;
            let rest = Group { op: next, ..group };
            let stretch = run_simple_ops(ops, rest, registers, &self.grid.last_windows);
            next = stretch.next;
            steps += stretch.steps;
            let Some(op) = ops.get(next) else { break };
            let index = next;
            next += 1;
            steps += 1;
            let active = op.picks(group.lanes, registers);
            let here = Group { op: index, lanes: active };
            match &op.action {
                Action::Compute(compute) => {
                    registers.activate(active);
                    compute(registers);
                }
                Action::Access(access) => self.access(access, here)?,
                Action::Pass(bytes) => {
                    let (from, to) = &**bytes;
                    let stride = self.grid.local_stride();
                    for lane in lanes(active) {
                        self.storage.local[lane * stride..].copy_within(from.clone(), *to);
                    }
                }
                Action::Fence => {
                    if let Some(shadow) = &mut self.grid.shadow {
                        shadow.fence(&mut self.block.history, self.index);
                    }
                }
                Action::Sleep => self.has_polled = true,
                action => {
                    self.spend(steps, here)?;
                    self.warp.make_ready(Group { op: index + 1, lanes: group.lanes & !active });
                    return self.leave_path(action, here);
                }
            }
        }
        self.warp.make_ready(Group { op: next, ..group });
        self.spend(steps, group)
    }

    #[inline]
    fn leave_path(&mut self, action: &Action, here: Group) -> Result {
        match action {
            &Action::Branch(target) => self.branch(here, target)?,
            &Action::Jump(targets) => self.jump(here, targets),
            Action::Exit => {
                self.warp.live &= !here.lanes;
                self.complete_collectives()?;
            }
            Action::Barrier(barrier) => self.arrive(barrier, here)?,
            Action::Collective(collective) => self.gather(collective, here)?,
            Action::FailAssertion(rows) => return Err(self.failed_assertion(**rows, here)),
            _ => return Err(self.trap(here)),
        }
        Ok(())
    }

    #[inline]
    fn branch(&mut self, here: Group, target: usize) -> Result {
        let there = Group { op: target, ..here };
        if !self.has_polled || target > here.op {
            self.warp.make_ready(there);
            return Ok(());
        }
        // The loop may be waiting for a thread that has yet to run.
        self.has_polled = false;
        self.warp.resting.push(there);
        self.grid.fruitless_turns += 1;
        if self.grid.fruitless_turns > MAX_FRUITLESS_TURNS {
            return Err(self.endless_wait(here));
        }
        Ok(())
    }

    fn jump(&mut self, here: Group, targets: Row) {
        for lane in lanes(here.lanes) {
            let op = self.storage.registers.get(targets, lane) as usize;
            self.warp.make_ready(Group { op, lanes: 1 << lane });
        }
    }

    /// Takes so many `steps` from the block's budget.
    #[inline]
    fn spend(&mut self, steps: usize, here: Group) -> Result {
        match self.block.steps_left.checked_sub(steps as u64) {
            Some(left) => self.block.steps_left = left,
            None => return Err(self.endless_loop(here)),
        }
        self.grid.steps_since_progress += steps as u64;
        if self.grid.steps_since_progress > STEPS_BETWEEN_NOTES {
            self.grid.steps_since_progress = 0;
            (self.grid.launch.note_progress)();
        }
        Ok(())
    }
}
