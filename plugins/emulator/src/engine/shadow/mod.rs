//! Finds races: two threads touch the same bytes, one writes, and nothing orders them.
//!
//! Each word that a launch touches remembers its last write and two reads. An access is compared
//! with those, so a race shows whichever thread happens to run first.

mod cells;
mod history;

use std::collections::HashMap;

use super::registers::{LANES, Mask};
use cells::{Cell, Cells, Record};
pub(super) use history::BlockHistory;
use history::Knowledge;

/// The memory that an access is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Area {
    /// The allocation with this index, which has so many bytes.
    Global {
        index: usize,
        bytes: usize,
    },
    Shared,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum TouchKind {
    #[default]
    Read,
    /// An atomic or a volatile load.
    AtomicRead,
    Write,
    AtomicWrite,
    /// An atomic operation that reads and writes.
    Update,
    /// An atomic compare-and-swap.
    Swap,
}

impl TouchKind {
    fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }

    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }

    /// Whether it needs no order with an `other` access, of which at least one writes.
    #[inline]
    fn tolerates(self, other: Self) -> bool {
        match (self, other) {
            // The usual loop around a swap starts from a plain read, whose value is only a guess.
            (Self::Read, Self::Swap) | (Self::Swap, Self::Read) => true,
            _ => self.is_atomic() && other.is_atomic(),
        }
    }
}

/// An access that a thread is about to make.
pub(super) struct Touch {
    pub(super) area: Area,
    pub(super) offset: usize,
    pub(super) bytes: usize,
    pub(super) kind: TouchKind,
    /// Whether it leaves other bytes there than it finds.
    pub(super) changes: bool,
    /// The thread's linear index in its block.
    pub(super) thread: usize,
    pub(super) op: usize,
}

/// The other access of a race.
pub(super) struct Earlier {
    pub(super) block: u64,
    pub(super) thread: usize,
    pub(super) op: usize,
}

/// What is known of one launch's accesses.
#[derive(Default)]
pub(super) struct Shadow {
    /// It ticks at each barrier, sync and fence.
    time: u32,
    /// The cells of each allocation that has been touched.
    global: Vec<(usize, Cells)>,
    /// What the threads that wrote a flag after a fence knew then. A shared flag has its block.
    published: HashMap<(Area, u64, usize), Knowledge>,
}

impl Shadow {
    /// Notes an access by a thread of `block`, or gives the one that it races with.
    #[inline]
    pub(super) fn touch(&mut self, block: &mut BlockHistory, touch: &Touch) -> Result<(), Earlier> {
        if touch.kind.is_atomic() {
            self.exchange_knowledge(block, touch);
        }
        let record = Record {
            // Zero stands for no access.
            time: self.time + 1,
            thread: block.order.thread_id(touch.thread),
            op: touch.op as u32,
            kind: touch.kind,
            is_harmless: false,
        };
        let cells = match touch.area {
            Area::Shared => &mut block.shared,
            Area::Global { index, bytes } => {
                let known = self.global.iter().position(|(other, _)| *other == index);
                let place = known.unwrap_or_else(|| {
                    self.global.push((index, Cells::new(bytes)));
                    self.global.len() - 1
                });
                &mut self.global[place].1
            }
        };
        let is_ordered = |earlier: &Record| block.order.is_before(earlier, &record);
        for cell in cells.covering(touch.offset, touch.bytes) {
            let noted = match touch.kind.writes() {
                true => note_write(cell, record, touch.changes, is_ordered),
                false => note_read(cell, record, is_ordered),
            };
            noted.map_err(history::identify)?;
        }
        Ok(())
    }

    /// An atomic read learns what the flag's writers knew at their fences, and a write adds to it.
    fn exchange_knowledge(&mut self, block: &mut BlockHistory, touch: &Touch) {
        let owner = if touch.area == Area::Shared { block.order.index } else { 0 };
        let flag = (touch.area, owner, touch.offset);
        let warp = &mut block.order.warps[touch.thread / LANES];
        if touch.kind != TouchKind::AtomicWrite
            && let Some(published) = self.published.get(&flag)
        {
            warp.acquired.add(published);
        }
        if touch.kind.writes() && !warp.released.is_empty() {
            self.published.entry(flag).or_default().add(&warp.released);
        }
    }

    /// Gives a time that is later than all accesses so far, and no later than any to come.
    fn tick(&mut self) -> u32 {
        self.time = (self.time + 1).min(u32::MAX - 1);
        self.time + 1
    }

    pub(super) fn barrier(&mut self, block: &mut BlockHistory) {
        block.order.barrier(self.tick());
    }

    pub(super) fn sync_lanes(&mut self, block: &mut BlockHistory, warp: usize, lanes: Mask) {
        block.order.warps[warp].sync(lanes, self.tick());
    }

    pub(super) fn fence(&mut self, block: &mut BlockHistory, warp: usize) {
        block.order.fence(warp, self.tick());
    }
}

/// Notes a read, or gives the write that it races with.
#[inline]
fn note_read(
    cell: &mut Cell,
    read: Record,
    is_ordered: impl Fn(&Record) -> bool,
) -> Result<(), Record> {
    let write = &cell.write;
    if !is_ordered(write) && !write.is_harmless && !read.kind.tolerates(write.kind) {
        return Err(*write);
    }
    // A read that is not before this one may still race with a write that is after this one.
    let [latest, kept] = &mut cell.reads;
    if !is_ordered(latest) && is_ordered(kept) {
        *kept = *latest;
    }
    *latest = read;
    Ok(())
}

/// Notes a write, or gives the access that it races with.
#[inline]
fn note_write(
    cell: &mut Cell,
    write: Record,
    changes: bool,
    is_ordered: impl Fn(&Record) -> bool,
) -> Result<(), Record> {
    let races_with = |earlier: &Record| !is_ordered(earlier) && !write.kind.tolerates(earlier.kind);
    // Storing the bytes that are there gives the same in any order, unless they were computed.
    let is_same_store =
        !changes && write.kind == TouchKind::Write && cell.write.kind != TouchKind::Update;
    if races_with(&cell.write) && !is_same_store {
        return Err(cell.write);
    }
    if changes && let Some(read) = cell.reads.iter().find(|read| races_with(read)) {
        return Err(*read);
    }
    let was_settled =
        cell.write.time == 0 || (cell.write.thread != write.thread && is_ordered(&cell.write));
    let is_harmless = !changes && (was_settled || cell.write.is_harmless);
    cell.write = Record { is_harmless, ..write };
    Ok(())
}
