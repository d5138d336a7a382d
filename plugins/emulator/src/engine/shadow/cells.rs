//! The accesses that each word of some memory remembers.

use super::TouchKind;

const WORD_BYTES: usize = 4;
/// Cells are made for so many bytes at a time, once one of those is touched.
const PAGE_BYTES: usize = 1024;

/// One access.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// It is 0 if there has been none.
    pub(super) time: u32,
    pub(super) thread: u32,
    pub(super) op: u32,
    pub(super) kind: TouchKind,
    /// Whether it is a write that leaves the bytes as any thread would have found them before.
    pub(super) is_harmless: bool,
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

    /// The cells of so many `bytes` from `offset`.
    #[inline]
    pub(super) fn covering(&mut self, offset: usize, bytes: usize) -> &mut [Cell] {
        if self.pages.is_empty() {
            self.pages.resize_with(self.bytes.div_ceil(PAGE_BYTES), Vec::new);
        }
        let page = &mut self.pages[offset / PAGE_BYTES];
        if page.is_empty() {
            page.resize(PAGE_BYTES / WORD_BYTES, Cell::default());
        }
        let start = offset % PAGE_BYTES;
        let end = (start + bytes).min(PAGE_BYTES);
        if page.len() < PAGE_BYTES {
            if (start | bytes).is_multiple_of(WORD_BYTES) {
                return &mut page[start / WORD_BYTES..end / WORD_BYTES];
            }
            // Threads may each have their own byte of one word.
            *page = page.iter().flat_map(|&word| [word; WORD_BYTES]).collect();
        }
        &mut page[start..end]
    }
}
