//! The accesses that each word of some memory remembers.

use super::TouchKind;

pub(super) const WORD_BYTES: usize = 4;
/// Cells are made for so many bytes at a time, once one of those is touched.
const PAGE_BYTES: usize = 1024;

/// One access.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// It is 0 if there has been none.
    pub(super) time: u32,
    pub(super) thread: u32,
    /// The operation, then a bit for being harmless, and then the kind. Cells must be small.
    details: u32,
}

const KIND_BITS: u32 = 3;
const HARMLESS: u32 = 1 << KIND_BITS;

impl Record {
    #[inline]
    pub(super) fn new(time: u32, thread: u32, op: usize, kind: TouchKind) -> Self {
        Self { time, thread, details: (op as u32) << (KIND_BITS + 1) | kind as u32 }
    }

    pub(super) fn op(self) -> usize {
        (self.details >> (KIND_BITS + 1)) as usize
    }

    #[inline]
    pub(super) fn kind(self) -> TouchKind {
        TouchKind::ALL[(self.details % HARMLESS) as usize]
    }

    /// Whether it is a write that leaves the bytes as any thread would have found them before.
    #[inline]
    pub(super) fn is_harmless(self) -> bool {
        self.details & HARMLESS != 0
    }

    #[inline]
    pub(super) fn harmless_if(self, is_harmless: bool) -> Self {
        Self { details: self.details | if is_harmless { HARMLESS } else { 0 }, ..self }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) write: Record,
    /// The latest read, and one that is not ordered before it.
    pub(super) reads: [Record; 2],
}

/// The cells of one allocation, or of a block's shared memory.
pub(super) struct Cells {
    /// A page has no cells, one for each word, or one for each byte.
    pages: Vec<Vec<Cell>>,
    bytes: usize,
}

impl Cells {
    pub(super) fn new(bytes: usize) -> Self {
        Self { pages: Vec::new(), bytes }
    }

    /// The cell of the word at `offset`, if a word starts there and its page has one for each word.
    #[inline(always)]
    pub(super) fn of_word(&mut self, offset: usize) -> Option<&mut Cell> {
        let page = self.pages.get_mut(offset / PAGE_BYTES)?;
        let words: &mut [Cell; PAGE_BYTES / WORD_BYTES] = page.as_mut_slice().try_into().ok()?;
        let cell = &mut words[offset % PAGE_BYTES / WORD_BYTES];
        offset.is_multiple_of(WORD_BYTES).then_some(cell)
    }

    /// The cells of so many `bytes` from `offset`.
    #[inline(always)]
    pub(super) fn covering(&mut self, offset: usize, bytes: usize) -> &mut [Cell] {
        let index = offset / PAGE_BYTES;
        let is_of_words = (offset | bytes).is_multiple_of(WORD_BYTES);
        let needed = if is_of_words { PAGE_BYTES / WORD_BYTES } else { PAGE_BYTES };
        if self.pages.get(index).is_none_or(|page| page.len() < needed) {
            self.grow(index, needed);
        }
        let page = &mut self.pages[index];
        let start = offset % PAGE_BYTES;
        let end = (start + bytes).min(PAGE_BYTES);
        if page.len() == PAGE_BYTES {
            &mut page[start..end]
        } else {
            &mut page[start / WORD_BYTES..end / WORD_BYTES]
        }
    }

    /// Gives the page at `index` so many `cells`. Threads may each have their own byte of a word.
    #[cold]
    fn grow(&mut self, index: usize, cells: usize) {
        self.pages.resize_with(self.bytes.div_ceil(PAGE_BYTES), Vec::new);
        let page = &mut self.pages[index];
        *page = page.iter().flat_map(|&word| [word; WORD_BYTES]).collect();
        page.resize(cells, Cell::default());
    }
}
