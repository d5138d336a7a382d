//! Finds races: two threads touch the same bytes, one writes, and nothing orders them.
//!
//! Each word that a launch touches remembers its last write and two reads. An access is compared
//! with those, so a race shows whichever thread happens to run first.

mod cells;
mod history;

use std::collections::HashMap;

use super::registers::{LANES, Mask, lanes};
use cells::{Cell, Cells, Record, WORD_BYTES};
pub(super) use history::BlockHistory;
use history::{Knowledge, View};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TouchKind {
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
    /// Each kind, at the index of its number.
    const ALL: [Self; 6] =
        [Self::Read, Self::AtomicRead, Self::Write, Self::AtomicWrite, Self::Update, Self::Swap];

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

/// The accesses that some lanes of a warp make to one area.
pub(super) struct Touch<'a> {
    pub(super) area: Area,
    /// The address of the area's first byte.
    pub(super) start: u64,
    pub(super) addresses: &'a [u64; LANES],
    pub(super) bytes: usize,
    pub(super) kind: TouchKind,
    /// The warp's index in its block.
    pub(super) warp: usize,
    pub(super) lanes: Mask,
    /// The lanes that leave other bytes there than they find.
    pub(super) changing: Mask,
    pub(super) op: usize,
}

impl Touch<'_> {
    #[inline]
    fn offset(&self, lane: usize) -> usize {
        (self.addresses[lane] - self.start) as usize
    }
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
    /// Notes accesses by threads of `block`, or gives a lane and the access that it races with.
    pub(super) fn touch(
        &mut self,
        block: &mut BlockHistory,
        touch: &Touch<'_>,
    ) -> Result<(), (usize, Earlier)> {
        if touch.kind.is_atomic() {
            lanes(touch.lanes).for_each(|lane| self.exchange_knowledge(block, touch, lane));
        }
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
        let view = block.order.view_of(touch.warp);
        let first_thread = block.order.thread_id(touch.warp * LANES);
        // A time of zero stands for no access.
        let first = Record::new(self.time + 1, first_thread, touch.op, touch.kind);
        let noted = match touch.kind.writes() {
            true => note_lanes::<true>(cells, touch, first, view),
            false => note_lanes::<false>(cells, touch, first, view),
        };
        noted.map_err(|(lane, earlier)| (lane, history::identify(earlier)))
    }

    /// An atomic read learns what the flag's writers knew at their fences, and a write adds to it.
    fn exchange_knowledge(&mut self, block: &mut BlockHistory, touch: &Touch<'_>, lane: usize) {
        let owner = if touch.area == Area::Shared { block.order.index } else { 0 };
        let flag = (touch.area, owner, touch.offset(lane));
        let warp = &mut block.order.warps[touch.warp];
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

/// Notes each lane's access, or gives a lane and the access that it races with. `first` is the
/// record that lane 0 would make.
#[inline(never)]
fn note_lanes<const WRITES: bool>(
    cells: &mut Cells,
    touch: &Touch<'_>,
    first: Record,
    view: View<'_>,
) -> Result<(), (usize, Record)> {
    let mut left = touch.lanes;
    // Most accesses are of one word, in a page that has its cells.
    while touch.bytes == WORD_BYTES
        && let Some(lane) = lanes(left).next()
        && let Some(cell) = cells.of_word(touch.offset(lane))
    {
        note::<WRITES>(cell, touch, first, lane, view)?;
        left &= left - 1;
    }
    for lane in lanes(left) {
        for cell in cells.covering(touch.offset(lane), touch.bytes) {
            note::<WRITES>(cell, touch, first, lane, view)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn note<const WRITES: bool>(
    cell: &mut Cell,
    touch: &Touch<'_>,
    mut record: Record,
    lane: usize,
    view: View<'_>,
) -> Result<(), (usize, Record)> {
    record.thread += lane as u32;
    let noted = match WRITES {
        true => note_write(cell, record, touch.changing >> lane & 1 == 1, view),
        false => note_read(cell, record, view),
    };
    noted.map_err(|earlier| (lane, earlier))
}

/// Notes a read, or gives the write that it races with.
#[inline(always)]
fn note_read(cell: &mut Cell, read: Record, view: View<'_>) -> Result<(), Record> {
    let is_ordered = |earlier: &Record| view.is_over(earlier, read.thread);
    let write = &cell.write;
    if !is_ordered(write) && !write.is_harmless() && !read.kind().tolerates(write.kind()) {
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
#[inline(always)]
fn note_write(cell: &mut Cell, write: Record, changes: bool, view: View<'_>) -> Result<(), Record> {
    let is_ordered = |earlier: &Record| view.is_over(earlier, write.thread);
    let races_with =
        |earlier: &Record| !is_ordered(earlier) && !write.kind().tolerates(earlier.kind());
    // Storing the bytes that are there gives the same in any order, unless they were computed.
    let is_same_store =
        || !changes && write.kind() == TouchKind::Write && cell.write.kind() != TouchKind::Update;
    if races_with(&cell.write) && !is_same_store() {
        return Err(cell.write);
    }
    if changes && let Some(read) = cell.reads.iter().find(|read| races_with(read)) {
        return Err(*read);
    }
    let was_settled =
        cell.write.time == 0 || (cell.write.thread != write.thread && is_ordered(&cell.write));
    let is_harmless = !changes && (was_settled || cell.write.is_harmless());
    cell.write = write.harmless_if(is_harmless);
    Ok(())
}
