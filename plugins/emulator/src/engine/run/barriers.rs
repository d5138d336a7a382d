//! The barriers of a block.

use super::block::Block;
use super::findings::Culprit;
use super::warp::{Group, Turn};
use super::{Grid, Result};
use crate::control::{Fault, Finding};
use crate::engine::program::{Action, Barrier, Tally};
use crate::engine::registers::{LANES, Mask, lanes};

const BARRIERS: u64 = 16;

/// Some lanes that have come to a barrier.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    id: u64,
    /// The number of threads that the barrier waits for, unless it is all.
    threads: Option<u64>,
    warp: usize,
    group: Group,
}

impl Arrival {
    fn barrier<'k>(&self, grid: &Grid<'k>) -> &'k Barrier {
        match &grid.kernel.ops[self.group.op].action {
            Action::Barrier(barrier) => barrier,
            _ => unreachable!("lanes arrive only at barriers"),
        }
    }
}

impl Turn<'_, '_> {
    pub(super) fn arrive(&mut self, barrier: &Barrier, group: Group) -> Result {
        let value_of = |row| self.storage.registers.get(row, group.first_lane());
        let id = value_of(barrier.id);
        let threads = barrier.threads.map(value_of);
        if id >= BARRIERS
            || threads.is_some_and(|threads| threads == 0 || threads % LANES as u64 != 0)
        {
            let culprit = self.culprit(group);
            let message = format!(
                "{culprit} asks at {} for a barrier above 15, or for threads that are not whole warps",
                culprit.source()
            );
            return Err(culprit.finding(Fault::Sync, &message));
        }
        self.block.arrivals.push(Arrival { id, threads, warp: self.index, group });
        if !barrier.waits {
            // Its turn ends, so that the barrier can open before it comes again.
            self.warp.resting.push(group.advanced());
        }
        Ok(())
    }
}

impl Block {
    /// Lets lanes pass each barrier that has all it waits for. Gives whether there was one.
    pub(super) fn open_barriers(&mut self, grid: &mut Grid<'_>) -> Result<bool> {
        let ids = self.common.arrivals.iter().fold(0, |ids: Mask, arrival| ids | 1 << arrival.id);
        let mut has_opened = false;
        for id in lanes(ids) {
            let Some(warps) = self.warps_to_pass(id as u64) else { continue };
            let is_passing =
                |arrival: &mut Arrival| arrival.id == id as u64 && warps >> arrival.warp & 1 == 1;
            let passing: Vec<_> = self.common.arrivals.extract_if(.., is_passing).collect();
            self.require_one_instruction(grid, &passing)?;
            self.pass(grid, &passing);
            has_opened = true;
        }
        Ok(has_opened)
    }

    /// A bit for each warp that has wholly come to the barrier `id`, if those are enough. Threads
    /// that have exited are not waited for.
    fn warps_to_pass(&self, id: u64) -> Option<u32> {
        let mut arrived = [0; LANES];
        let mut threads = None;
        for arrival in self.common.arrivals.iter().filter(|arrival| arrival.id == id) {
            arrived[arrival.warp] |= arrival.group.lanes;
            threads = arrival.threads;
        }
        let mut whole_warps = 0_u32;
        let mut is_any_missing = false;
        for (index, warp) in self.warps.iter().enumerate() {
            let is_missing = warp.live & !arrived[index] != 0;
            is_any_missing |= is_missing;
            whole_warps |= u32::from(!is_missing && arrived[index] != 0) << index;
        }
        let is_enough = match threads {
            Some(threads) => u64::from(whole_warps.count_ones()) * LANES as u64 >= threads,
            None => !is_any_missing,
        };
        is_enough.then_some(whole_warps)
    }

    fn require_one_instruction(&self, grid: &Grid<'_>, passing: &[Arrival]) -> Result {
        let must_agree =
            |arrival: &&Arrival| arrival.threads.is_none() && arrival.barrier(grid).is_aligned;
        let bound = || passing.iter().filter(must_agree);
        let Some(first) = bound().min_by_key(|arrival| arrival.group.op) else { return Ok(()) };
        let Some(other) = bound().find(|other| other.group.op != first.group.op) else {
            return Ok(());
        };
        let mut culprits =
            [first, other].map(|arrival| self.culprit(grid, arrival.warp, arrival.group));
        culprits.sort_by_key(|culprit| culprit.source().line);
        let [first, other] = culprits;
        let message = format!(
            "{first} waits at the barrier at {}, while {other} waits at another, at {}: all threads \
             of a block must come to the same `__syncthreads()`",
            first.source(),
            other.source()
        );
        Err(first.finding(Fault::Sync, &message))
    }

    fn pass(&mut self, grid: &mut Grid<'_>, passing: &[Arrival]) {
        let mut trues = 0;
        let mut threads = 0;
        for arrival in passing {
            let Some((_, _, predicate)) = arrival.barrier(grid).tally else { continue };
            let Some(storage) = &self.storage[arrival.warp] else { continue };
            let flags = storage.registers.flags[predicate.index as usize];
            trues += (flags & arrival.group.lanes).count_ones();
            threads += arrival.group.lanes.count_ones();
        }
        for arrival in passing {
            let barrier = arrival.barrier(grid);
            if let Some(((tally, target, _), storage)) =
                barrier.tally.zip(self.storage[arrival.warp].as_mut())
            {
                let result = match tally {
                    Tally::Count => trues.into(),
                    Tally::All => (trues == threads).into(),
                    Tally::Any => (trues > 0).into(),
                };
                lanes(arrival.group.lanes)
                    .for_each(|lane| storage.registers.set(target, lane, result));
            }
            if barrier.waits {
                self.warps[arrival.warp].make_ready(arrival.group.advanced());
            }
        }
        if let Some(shadow) = &mut grid.shadow {
            shadow.barrier(&mut self.common.history);
        }
    }

    fn culprit<'a>(&self, grid: &Grid<'a>, warp: usize, group: Group) -> Culprit<'a> {
        grid.culprit(self.common.index, warp * LANES + group.first_lane(), group.op)
    }

    /// The finding for a block none of whose threads can go on.
    pub(super) fn deadlock(&self, grid: &Grid<'_>) -> Box<Finding> {
        let mut waiting = Vec::new();
        for (index, warp) in self.warps.iter().enumerate() {
            waiting.extend(warp.gathering.iter().map(|&group| (index, group)));
        }
        let awaited = if waiting.is_empty() {
            "more threads than come"
        } else {
            "the other lanes of its mask"
        };
        let at_barriers = self.common.arrivals.iter().filter(|arrival| arrival.barrier(grid).waits);
        waiting.extend(at_barriers.map(|arrival| (arrival.warp, arrival.group)));

        let (warp, group) = waiting[0];
        let culprit = self.culprit(grid, warp, group);
        let mut message = format!("{culprit} waits for ever at {} for {awaited}", culprit.source());
        let elsewhere = waiting.iter().filter(|(_, other)| other.op != group.op);
        if let Some(&(other_warp, other)) = elsewhere.min_by_key(|(other, _)| other.abs_diff(warp))
        {
            let other = self.culprit(grid, other_warp, other);
            message += &format!(", while {other} waits at {}", other.source());
        }
        culprit.finding(Fault::Sync, &message)
    }
}
