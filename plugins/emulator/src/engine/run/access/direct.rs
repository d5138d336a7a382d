//! Makes the most common loads and stores without looking for their buffer.
//!
//! An operation nearly always goes to the buffer that it went to last, and no buffer changes its
//! place during a launch. So each operation keeps its last window, and each lane is tested against
//! that alone.

use std::ptr;

use super::window::{Owner, Window};
use crate::engine::program::{Access, Direct, Kernel};
use crate::engine::registers::{LANES, Mask, Registers, Width, lanes};

/// For each direct access of a kernel, the window that it went to last in this launch.
pub(in crate::engine::run) struct LastWindows(Vec<Elements>);

/// A window as one access sees it, which is as an array of values of its size.
#[derive(Clone, Copy)]
struct Elements {
    /// What the access's base register holds for the first element.
    first_base: u64,
    count: u64,
    data: *mut u8,
}

impl LastWindows {
    pub(in crate::engine::run) fn new(kernel: &Kernel) -> Self {
        let none = Elements { first_base: 0, count: 0, data: ptr::null_mut() };
        Self(vec![none; kernel.direct_accesses as usize])
    }

    /// Keeps a `window` that has admitted `access`, if it is the same for every thread.
    ///
    /// # Safety
    /// The window must stay valid for the access for as long as `self` is used.
    pub(super) unsafe fn keep(&mut self, access: &Access, window: &Window) {
        let Some(direct) = &access.direct else { return };
        let size = access.bytes() as u64;
        let is_of_the_grid = matches!(window.owner, Owner::Global(_) | Owner::Parameters);
        if is_of_the_grid && window.start.is_multiple_of(size) {
            self.0[direct.index as usize] = Elements {
                first_base: window.start.wrapping_sub(access.offset),
                count: window.len / size,
                data: window.pointer(window.start, 0),
            };
        }
    }

    /// Makes an access for the lanes of `mask`, and gives whether they were all in its last window.
    /// If they were not, some may have made it. It does no harm that those make it again.
    #[inline(never)]
    pub(in crate::engine::run) fn transfer(
        &self,
        direct: &Direct,
        registers: &mut Registers,
        mask: Mask,
    ) -> bool {
        let elements = self.0[direct.index as usize];
        let base = direct.base as usize;
        let value = direct.value.index as usize;
        // SAFETY: `keep` made the elements for this access, whose size is that of its row's lanes.
        unsafe {
            if direct.value.width == Width::Narrow {
                let values = &mut registers.narrow[value].0;
                elements.transfer(direct.is_store, &registers.wide[base].0, values, mask)
            } else {
                let Ok([bases, values]) = registers.wide.get_disjoint_mut([base, value]) else {
                    // The rows are one. A load that overwrites its addresses cannot be made again.
                    return false;
                };
                elements.transfer(direct.is_store, &bases.0, &mut values.0, mask)
            }
        }
    }

    /// As [`transfer`](Self::transfer), for a load of a word together with that of the next word.
    #[inline(never)]
    pub(in crate::engine::run) fn load_pair(
        &self,
        direct: &Direct,
        next_word: u32,
        registers: &mut Registers,
        mask: Mask,
    ) -> bool {
        let words = self.0[direct.index as usize];
        let pairs = Elements { count: words.count.saturating_sub(1), ..words };
        let bases = &registers.wide[direct.base as usize].0;
        let rows = [direct.value.index as usize, next_word as usize];
        let Ok([firsts, seconds]) = registers.narrow.get_disjoint_mut(rows) else { return false };
        for lane in lanes(mask) {
            let Some(word) = pairs.find::<u32>(bases[lane]) else { return false };
            // SAFETY: `keep` made the elements for this load, and another follows this one.
            [firsts.0[lane], seconds.0[lane]] = unsafe { word.cast::<[u32; 2]>().read_unaligned() };
        }
        true
    }
}

impl Elements {
    /// The element that `base` leads to, unless it leads outside or between two.
    #[inline(always)]
    fn find<T>(self, base: u64) -> Option<*mut T> {
        // The low bits of an offset that is not aligned become the high bits of the index.
        let index = base.wrapping_sub(self.first_base).rotate_right(size_of::<T>().ilog2());
        (index < self.count).then(|| self.data.cast::<T>().wrapping_add(index as usize))
    }

    /// Loads or stores for each lane of `mask`, until one has no element. Gives whether all had one.
    ///
    /// # Safety
    /// Each element must be valid for such an access of a `T`, for which any bytes must be a value.
    #[inline(always)]
    unsafe fn transfer<T: Copy>(
        self,
        is_store: bool,
        bases: &[u64; LANES],
        values: &mut [T; LANES],
        mask: Mask,
    ) -> bool {
        // A whole warp often loads one value, such as a parameter or a count.
        if mask == Mask::MAX && !is_store && are_all_equal(bases) {
            let Some(element) = self.find::<T>(bases[0]) else { return false };
            // SAFETY: passed on from the caller.
            values.fill(unsafe { element.read_unaligned() });
            return true;
        }
        for lane in lanes(mask) {
            let Some(element) = self.find::<T>(bases[lane]) else { return false };
            // SAFETY: passed on from the caller.
            unsafe {
                if is_store {
                    element.write_unaligned(values[lane]);
                } else {
                    values[lane] = element.read_unaligned();
                }
            }
        }
        true
    }
}

#[inline(always)]
fn are_all_equal(bases: &[u64; LANES]) -> bool {
    let differing_bits = || bases.iter().fold(0, |bits, base| bits | (base ^ bases[0]));
    bases[0] == bases[LANES - 1] && differing_bits() == 0
}
