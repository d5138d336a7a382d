//! One watched block, with the marks around it.

use std::ops::Range;

use super::fault::{BlockFacts, Fault, Misuse};
use super::memory::{Memory, Shape};
use super::plan::Fills;
use crate::system::origin::Origin;

/// No more of a block is filled, since a plugin may reserve far more than the machine has.
const MAX_FILLED: usize = 256 << 20;
/// So much of a freed block that keeps its contents is copied, to see a later write.
const MAX_COPIED: usize = 4096;

/// A block that a watch has made. It stays in the table for a while after it is freed.
pub(super) struct Block {
    /// The watch that made it.
    pub(super) watch: usize,
    pub(super) facts: BlockFacts,
    pub(super) memory: Memory,
    alignment: usize,
    fills: Fills,
    /// The first bytes of a freed block that keeps its contents.
    copy: Vec<u8>,
}

impl Block {
    /// A block of `shape` in `memory`, with its margins marked and its contents left as they are.
    pub(super) fn new(
        watch: usize,
        number: usize,
        memory: Memory,
        shape: Shape,
        fills: Fills,
    ) -> Self {
        let Shape { size, alignment } = shape;
        let facts = BlockFacts { number, size, is_freed: false, allocated: None, freed: None };
        let mut block = Self { watch, facts, memory, alignment, fills, copy: Vec::new() };
        block.mark_margins();
        block
    }

    pub(super) fn start(&self) -> usize {
        self.memory.start()
    }

    pub(super) fn shape(&self) -> Shape {
        Shape { size: self.facts.size, alignment: self.alignment }
    }

    /// Fills the block from `offset` on.
    pub(super) fn fill_from(&mut self, offset: usize, byte: u8) {
        let filled = self.first_bytes(MAX_FILLED.max(offset));
        self.memory.fill(filled.start + offset..filled.end, byte);
    }

    /// The contents of a block that is not freed.
    pub(super) fn contents(&mut self) -> &mut [u8] {
        self.memory.bytes(self.first_bytes(usize::MAX))
    }

    /// Grows the block where it is. Its memory must have room for that.
    pub(super) fn grow(&mut self, size: usize) {
        let old_size = std::mem::replace(&mut self.facts.size, size);
        self.fill_from(old_size, self.fills.fresh);
        self.mark_margins();
    }

    /// Makes any later use of the block show.
    pub(super) fn free(&mut self, origin: Option<Origin>) {
        self.facts.is_freed = true;
        self.facts.freed = origin;
        if self.memory.is_guarded() {
            self.memory.close();
        } else {
            self.mark_freed();
        }
    }

    /// Finds a write to the margins or to a freed block, and mends it so that it is found once.
    pub(super) fn take_damage(&mut self) -> Option<Fault> {
        if self.facts.is_freed && self.memory.is_guarded() {
            return None;
        }
        let address = self.changed_margin().or_else(|| self.changed_since_freed())?;
        self.mark_margins();
        if self.facts.is_freed {
            self.mark_freed();
        }
        Some(self.fault(Misuse::Written { offset: self.offset_of(address) }))
    }

    pub(super) fn fault(&self, misuse: Misuse) -> Fault {
        Fault { block: self.facts.clone(), misuse }
    }

    pub(super) fn offset_of(&self, address: usize) -> isize {
        address as isize - self.start() as isize
    }

    /// The addresses of the block, or of its first `most` bytes.
    fn first_bytes(&self, most: usize) -> Range<usize> {
        self.start()..self.start() + self.facts.size.min(most)
    }

    fn mark_margins(&mut self) {
        let [before, after] = self.memory.margins(self.facts.size);
        self.memory.fill(before, self.fills.margin);
        self.memory.fill(after, self.fills.margin);
    }

    fn mark_freed(&mut self) {
        match self.fills.freed {
            Some(byte) => self.fill_from(0, byte),
            None => self.copy = self.memory.bytes(self.first_bytes(MAX_COPIED)).to_vec(),
        }
    }

    fn changed_margin(&mut self) -> Option<usize> {
        let [before, after] = self.memory.margins(self.facts.size);
        let mark = self.fills.margin;
        self.first_other_than(mark, after).or_else(|| self.first_other_than(mark, before))
    }

    fn changed_since_freed(&mut self) -> Option<usize> {
        if !self.facts.is_freed {
            return None;
        }
        if let Some(byte) = self.fills.freed {
            return self.first_other_than(byte, self.first_bytes(MAX_FILLED));
        }
        let start = self.start();
        let now = self.memory.bytes(self.first_bytes(MAX_COPIED));
        if *now == *self.copy {
            return None;
        }
        let offset = now.iter().zip(&self.copy).position(|(now, then)| now != then)?;
        Some(start + offset)
    }

    /// The first of `addresses` that does not hold `mark`.
    fn first_other_than(&mut self, mark: u8, addresses: Range<usize>) -> Option<usize> {
        let start = addresses.start;
        let bytes = &*self.memory.bytes(addresses);
        let (&first, rest) = bytes.split_first()?;
        // Comparing the bytes with their neighbours is one `memcmp`, even in a debug build.
        if first == mark && *rest == bytes[..rest.len()] {
            return None;
        }
        Some(start + bytes.iter().position(|&byte| byte != mark)?)
    }
}
