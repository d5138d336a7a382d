//! One buffer of an env that is written in C.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;
use std::slice;

use crate::scope;

const MARGIN: usize = 32;
/// It fills the margins, to show a stray write.
const MARK: u8 = 0xA5;

/// A block of the plugin's heap, which starts as zeros and never moves.
pub(super) struct Block {
    /// The first byte of the margin before it.
    start: NonNull<u8>,
    len: usize,
    margin: usize,
}

// SAFETY: the block owns its memory.
unsafe impl Send for Block {}

impl Block {
    /// Gives `None` if memory has run out. `len` must not be 0.
    pub(super) fn new(len: usize) -> Option<Self> {
        // Where the kit guards each block, margins would hide a read just outside it.
        let margin = if scope::is_heap_guarded() { 0 } else { MARGIN };
        let layout = layout_of(len, margin)?;
        // SAFETY: the size is not 0. For this layout, `System` calls `malloc`, as C code would.
        let start = NonNull::new(scope::as_plugin(|| unsafe { System.alloc(layout) }))?;
        // SAFETY: the memory has just been allocated, with this size.
        unsafe {
            start.write_bytes(MARK, layout.size());
            start.add(margin).write_bytes(0, len);
        }
        Some(Self { start, len, margin })
    }

    pub(super) fn pointer<T>(&self) -> *mut T {
        self.start.as_ptr().wrapping_add(self.margin).cast()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are set, and the env writes them only while it is being called.
        unsafe { slice::from_raw_parts(self.pointer(), self.len) }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { slice::from_raw_parts_mut(self.pointer(), self.len) }
    }

    /// Whether nothing has been written just before or just after it.
    pub(super) fn has_its_marks(&self) -> bool {
        if self.margin == 0 {
            return true;
        }
        let margins = [self.start.as_ptr(), self.pointer::<u8>().wrapping_add(self.len)];
        // SAFETY: both margins lie within the allocation, and are set.
        margins
            .iter()
            .all(|margin| unsafe { margin.cast::<[u8; MARGIN]>().read() } == [MARK; MARGIN])
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let layout = layout_of(self.len, self.margin).expect("it was allocated so");
        // SAFETY: `new` allocated it with this layout.
        unsafe { System.dealloc(self.start.as_ptr(), layout) };
    }
}

fn layout_of(len: usize, margin: usize) -> Option<Layout> {
    Layout::array::<u8>(len.checked_add(2 * margin)?).ok()
}
