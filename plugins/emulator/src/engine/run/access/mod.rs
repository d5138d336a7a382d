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

/// For each active lane, where its access goes.
pub(super) type Pointers = [*mut u8; LANES];

impl Turn<'_, '_> {
    #[inline(never)]
    pub(super) fn access(&mut self, access: &Access, here: Group) -> Result {
        // Each lane is nearly always in the window of the first.
        let mut left = here;
        while left.lanes != 0 {
            left.lanes = self.point_within_one_window(access, left)?;
        }

        let is_atomic = matches!(access.kind, AccessKind::Atomic { .. });
        self.has_polled |= access.strength != Strength::Plain && !access.writes();
        let is_watched = self.is_watched();
        if !is_atomic && !is_watched {
            // SAFETY: each active lane's pointer is from a window that admits its access.
            unsafe { transfer(access, &mut self.storage.registers, &self.pointers, here.lanes) };
            return Ok(());
        }
        self.access_lane_by_lane(access, here, is_watched)
    }

    #[inline(always)]
    fn is_watched(&self) -> bool {
        self.grid.shadow.is_some() || self.grid.launch.settings.stops_at_marker
    }

    /// Sets the pointers of the lanes that are in the window of the first. Gives the other lanes.
    #[inline(always)]
    fn point_within_one_window(&mut self, access: &Access, group: Group) -> Result<Mask> {
        let first = access.address(self.storage.registers.get(access.base, group.first_lane()));
        let window = self.window(access, group, first)?;
        if !self.is_watched() {
            // SAFETY: the grid holds the memory and the parameters, and changes neither.
            unsafe { self.grid.last_windows.keep(access, &window) };
        }
        let size = access.bytes() as u64;
        let mut others = 0;
        let mut point = |lane: usize, base: u64| {
            let address = access.address(base);
            self.pointers[lane] = window.pointer(address, lane);
            if !window.admits(address, size) {
                others |= 1 << lane;
            }
        };
        let registers = &self.storage.registers;
        if access.base.width == Width::Wide {
            let bases = &registers.wide[access.base.index as usize].0;
            lanes(group.lanes).for_each(|lane| point(lane, bases[lane]));
        } else {
            let bases = &registers.narrow[access.base.index as usize].0;
            lanes(group.lanes).for_each(|lane| point(lane, bases[lane].into()));
        }
        Ok(others)
    }

    /// Makes an access that is atomic or watched, once its pointers are set.
    #[inline(never)]
    fn access_lane_by_lane(&mut self, access: &Access, here: Group, is_watched: bool) -> Result {
        let pointers = self.pointers;
        let mut addresses = [0; LANES];
        for lane in lanes(here.lanes) {
            addresses[lane] = access.address(self.storage.registers.get(access.base, lane));
        }
        if !matches!(access.kind, AccessKind::Atomic { .. }) {
            return self.watch_transfer(access, here, &addresses, &pointers);
        }
        let salt = self.block.index ^ self.block.steps_left << 20;
        for lane in order::sequence(self.grid.launch.settings.order, LANES as u64, salt) {
            let lane = lane as usize;
            if here.lanes >> lane & 1 == 1 {
                let alone = Group { lanes: 1 << lane, ..here };
                // SAFETY: the lane's pointer is from a window that admits its access.
                unsafe { self.update(access, alone, addresses[lane], pointers[lane], is_watched) }?;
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
