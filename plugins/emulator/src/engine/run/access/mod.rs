//! Loads, stores and atomic operations.
//!
//! A lane's address becomes a pointer only once it is known to lie within a buffer or a variable.
//! So a kernel cannot touch any other memory of the host's.

mod direct;
mod watch;
mod window;

use super::warp::{Group, Turn};
use super::{Result, order};
use crate::engine::memory::{LOCAL_BASE, SHARED_BASE};
use crate::engine::program::{Access, AccessKind, Strength};
use crate::engine::registers::{LANES, Mask, Registers, Row, Width, lanes};
use crate::engine::types::Type;
pub(super) use direct::LastWindows;
use window::Window;

/// For each active lane, where its access goes.
pub(super) struct Places {
    /// The generic addresses.
    addresses: [u64; LANES],
    pointers: Pointers,
}

type Pointers = [*mut u8; LANES];

impl Default for Places {
    fn default() -> Self {
        Self { addresses: [0; LANES], pointers: [std::ptr::null_mut(); LANES] }
    }
}

impl Places {
    /// Sets the lanes of `mask`, up to one that `window` does not admit. Gives those that are left.
    #[inline(never)]
    fn set<T: Copy + Into<u64>>(
        &mut self,
        access: &Access,
        window: &Window,
        bases: &[T; LANES],
        mut mask: Mask,
    ) -> Mask {
        let size = access.bytes() as u64;
        while let Some(lane) = lanes(mask).next() {
            let address = access.address(bases[lane].into());
            if !window.admits(address, size) {
                break;
            }
            self.addresses[lane] = address;
            self.pointers[lane] = window.pointer(address, lane);
            mask &= mask - 1;
        }
        mask
    }
}

impl Turn<'_, '_> {
    #[inline(never)]
    pub(super) fn access(&mut self, access: &Access, here: Group) -> Result {
        // Each lane is nearly always in the window of the first.
        let (window, others) = self.place_within_one_window(access, here)?;
        if others != 0 {
            self.place_others(access, Group { lanes: others, ..here })?;
        }

        self.has_polled |= access.strength != Strength::Plain && !access.writes();
        let is_watched = self.grid.shadow.is_some() || self.grid.launch.settings.stops_at_marker;
        if matches!(access.kind, AccessKind::Atomic { .. }) {
            return self.update_each_lane(access, here, is_watched);
        }
        if is_watched {
            return match others {
                0 => self.watch_transfer(access, here, &window),
                _ => self.watch_transfer_by_window(access, here),
            };
        }
        // SAFETY: the grid holds the memory and the parameters, and moves neither. The window, like
        // that of each active lane's pointer, admits the access.
        unsafe {
            self.grid.last_windows.keep(access, &window);
            transfer(access, &mut self.storage.registers, &self.places.pointers, here.lanes);
        }
        Ok(())
    }

    /// Sets the places of lanes for as long as they are in the window of the first. Gives that
    /// window, and the lanes that are left.
    #[inline(always)]
    fn place_within_one_window(&mut self, access: &Access, group: Group) -> Result<(Window, Mask)> {
        let first = access.address(self.storage.registers.get(access.base, group.first_lane()));
        let window = self.window(access, group, first)?;
        let registers = &self.storage.registers;
        let index = access.base.index as usize;
        let others = if access.base.width == Width::Wide {
            self.places.set(access, &window, &registers.wide[index].0, group.lanes)
        } else {
            self.places.set(access, &window, &registers.narrow[index].0, group.lanes)
        };
        Ok((window, others))
    }

    #[cold]
    fn place_others(&mut self, access: &Access, mut left: Group) -> Result {
        while left.lanes != 0 {
            (_, left.lanes) = self.place_within_one_window(access, left)?;
        }
        Ok(())
    }

    /// Makes an atomic operation, once its places are set.
    #[inline(never)]
    fn update_each_lane(&mut self, access: &Access, here: Group, is_watched: bool) -> Result {
        let salt = self.block.index ^ self.block.steps_left << 20;
        for lane in order::sequence(self.grid.launch.settings.order, LANES as u64, salt) {
            let lane = lane as usize;
            if here.lanes >> lane & 1 == 1 {
                let alone = Group { lanes: 1 << lane, ..here };
                let address = self.places.addresses[lane];
                let pointer = self.places.pointers[lane];
                // SAFETY: the lane's pointer is from a window that admits its access.
                unsafe { self.update(access, alone, address, pointer, is_watched) }?;
            }
        }
        Ok(())
    }

    /// Makes one lane's atomic operation.
    ///
    /// # Safety
    /// `pointer` must be valid for the access.
    unsafe fn update(
        &mut self,
        access: &Access,
        alone: Group,
        address: u64,
        pointer: *mut u8,
        is_watched: bool,
    ) -> Result {
        let AccessKind::Atomic { update, .. } = &access.kind else { return Ok(()) };
        let lane = alone.first_lane();
        let ty = access.ty;
        // SAFETY: passed on from the caller.
        let old = unsafe { read(pointer, ty) };
        let operand = |index: usize| self.storage.registers.get(access.values[index], lane);
        let is_shared = (SHARED_BASE..LOCAL_BASE).contains(&address);
        let new = ty.truncate(update([old, operand(1), operand(2)], is_shared));
        if is_watched {
            // SAFETY: passed on from the caller.
            unsafe { self.watch_update(access, alone, address, pointer, new != old) }?;
        }
        // SAFETY: passed on from the caller.
        unsafe { write(pointer, ty, new) };
        self.storage.registers.set(access.values[0], lane, old);
        // A lane that fails to take a lock changes nothing.
        self.has_polled |= new == old;
        Ok(())
    }
}

/// # Safety
/// `pointer` must be valid for a read of `ty`.
#[inline]
unsafe fn read(pointer: *const u8, ty: Type) -> u64 {
    // SAFETY: passed on from the caller.
    unsafe {
        match ty.bits {
            8 => pointer.read().into(),
            16 => pointer.cast::<u16>().read_unaligned().into(),
            32 => pointer.cast::<u32>().read_unaligned().into(),
            _ => pointer.cast::<u64>().read_unaligned(),
        }
    }
}

/// Loads or stores for the lanes of `mask`.
///
/// # Safety
/// Their pointers must be valid for the access.
#[inline(always)]
unsafe fn transfer(access: &Access, registers: &mut Registers, pointers: &Pointers, mask: Mask) {
    let ty = access.ty;
    for (index, &row) in access.values.iter().enumerate() {
        let places =
            lanes(mask).map(|lane| (lane, pointers[lane].wrapping_add(index * ty.bytes())));
        // SAFETY: passed on from the caller. A vector's elements follow each other.
        unsafe {
            if access.writes() {
                for (lane, pointer) in places {
                    write(pointer, ty, registers.get(row, lane));
                }
            } else {
                load(registers, row, ty, places)
            }
        }
    }
}

/// # Safety
/// Each pointer must be valid for a read of `ty`.
#[inline]
unsafe fn load(
    registers: &mut Registers,
    row: Row,
    ty: Type,
    places: impl Iterator<Item = (usize, *mut u8)>,
) {
    let index = row.index as usize;
    // SAFETY: passed on from the caller.
    unsafe {
        match (ty.bits, row.width) {
            (32, Width::Narrow) => gather(&mut registers.narrow[index].0, places),
            (64, Width::Wide) => gather(&mut registers.wide[index].0, places),
            _ => places
                .for_each(|(lane, pointer)| registers.set(row, lane, ty.extend(read(pointer, ty)))),
        }
    }
}

/// # Safety
/// Each pointer must be valid for a read of `T`, for which any bytes must be a value.
#[inline]
unsafe fn gather<T>(values: &mut [T; LANES], places: impl Iterator<Item = (usize, *mut u8)>) {
    for (lane, pointer) in places {
        // SAFETY: passed on from the caller.
        values[lane] = unsafe { pointer.cast::<T>().read_unaligned() };
    }
}

/// # Safety
/// `pointer` must be valid for a write of `ty`.
#[inline]
unsafe fn write(pointer: *mut u8, ty: Type, value: u64) {
    // SAFETY: passed on from the caller.
    unsafe {
        match ty.bits {
            8 => pointer.write(value as u8),
            16 => pointer.cast::<u16>().write_unaligned(value as u16),
            32 => pointer.cast::<u32>().write_unaligned(value as u32),
            _ => pointer.cast::<u64>().write_unaligned(value),
        }
    }
}
