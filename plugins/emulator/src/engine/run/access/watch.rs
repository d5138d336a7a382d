//! Looks at each lane's access, for races and for reads of what was never set.

use std::slice;

use super::window::{Owner, Window, verb};
use super::{Places, Pointers, read, transfer, write};
use crate::control::{Fault, Finding, Suspect, Unset};
use crate::engine::program::{Access, AccessKind, Action, Strength};
use crate::engine::registers::{LANES, Mask, Registers, Width, lanes, lanes_that};
use crate::engine::run::Result;
use crate::engine::run::warp::{Group, Turn};
use crate::engine::shadow::{Area, Earlier, Touch, TouchKind};
use crate::engine::types::Type;

impl Turn<'_, '_> {
    /// Makes a load or a store whose places are set, and watches the lanes of each window together.
    #[cold]
    pub(super) fn watch_transfer_by_window(&mut self, access: &Access, mut left: Group) -> Result {
        let size = access.bytes() as u64;
        while left.lanes != 0 {
            let window = self.window(access, left, self.places.addresses[left.first_lane()])?;
            let is_within = |lane: usize| window.admits(self.places.addresses[lane], size);
            let within = Group { lanes: lanes_that(left.lanes, is_within), ..left };
            self.watch_transfer(access, within, &window)?;
            left.lanes &= !within.lanes;
        }
        Ok(())
    }

    /// Makes a load or a store whose places are set and all in `window`, and watches each lane.
    #[inline(never)]
    pub(super) fn watch_transfer(
        &mut self,
        access: &Access,
        group: Group,
        window: &Window,
    ) -> Result {
        let is_store = access.writes();
        let kind = match (is_store, access.strength) {
            (false, Strength::Plain) => TouchKind::Read,
            (false, _) => TouchKind::AtomicRead,
            (true, Strength::Plain) => TouchKind::Write,
            // After a fence, a volatile store is the old way to publish a flag.
            (true, Strength::Volatile) if !self.block.history.has_fenced(self.index) => {
                TouchKind::Write
            }
            (true, _) => TouchKind::AtomicWrite,
        };
        let Places { addresses, pointers } = &self.places;
        if !is_store && self.grid.launch.settings.stops_at_marker {
            for lane in lanes(group.lanes) {
                let alone = Group { lanes: 1 << lane, ..group };
                // SAFETY: the lane's pointer is from a window that admits its access.
                unsafe {
                    self.require_set(access, alone, window, addresses[lane], pointers[lane])
                }?;
            }
        }
        let registers = &mut self.storage.registers;
        // SAFETY: each lane's pointer is from a window that admits its access.
        let changing = unsafe {
            if is_store {
                store_and_compare(access, registers, pointers, group.lanes)
            } else {
                transfer(access, registers, pointers, group.lanes);
                0
            }
        };
        self.track(access, group, window, kind, changing)
    }

    /// Watches an atomic operation that one lane is about to make.
    ///
    /// # Safety
    /// `pointer` must be valid for the access.
    pub(super) unsafe fn watch_update(
        &mut self,
        access: &Access,
        alone: Group,
        address: u64,
        pointer: *mut u8,
        changes: bool,
    ) -> Result {
        let window = self.window(access, alone, address)?;
        if self.grid.launch.settings.stops_at_marker {
            // SAFETY: passed on from the caller.
            unsafe { self.require_set(access, alone, &window, address, pointer) }?;
        }
        let suspects_order = self.grid.launch.settings.suspect == Suspect::Order;
        let kind = match access.kind {
            // As a plain write, it races with any other that has no fixed order with it.
            AccessKind::Atomic { is_order_free: false, .. } if suspects_order => TouchKind::Write,
            AccessKind::Atomic { is_compare_and_swap: true, .. } => TouchKind::Swap,
            _ => TouchKind::Update,
        };
        let changing = if changes { alone.lanes } else { 0 };
        self.track(access, alone, &window, kind, changing)
    }

    /// Fails if a lane is about to read the marker from the memory that is poisoned.
    ///
    /// # Safety
    /// `pointer` must be valid for the access.
    unsafe fn require_set(
        &self,
        access: &Access,
        alone: Group,
        window: &Window,
        address: u64,
        pointer: *mut u8,
    ) -> Result {
        let settings = self.grid.launch.settings;
        let is_poisoned = match (&settings.poisoned, window.owner) {
            (Unset::Shared | Unset::KernelMemory, Owner::Shared(..)) => true,
            (Unset::Local | Unset::KernelMemory, Owner::Local(_)) => true,
            (Unset::Buffer(name), Owner::Global(_)) => self.name_of(window) == Some(name.as_str()),
            _ => false,
        };
        let start = match window.owner {
            Owner::Shared(_, offset) => offset,
            Owner::Local(index) => self.grid.kernel.local.variables[index].offset,
            _ => 0,
        };
        let marker =
            settings.marker.iter().cycle().skip((start + (address - window.start) as usize) % 8);
        // SAFETY: passed on from the caller.
        let bytes = unsafe { slice::from_raw_parts(pointer, access.bytes()) };
        if !is_poisoned || !bytes.iter().eq(marker.take(bytes.len())) {
            return Ok(());
        }
        let message = format!(
            "{}, which nothing has set",
            self.describe_access(access, alone, window, address)
        );
        Err(self.finding_about(window, alone, Fault::Unset, &message))
    }

    /// Tells the race tracker of the accesses of `group`. The `changing` lanes leave other bytes
    /// than they find.
    fn track(
        &mut self,
        access: &Access,
        group: Group,
        window: &Window,
        kind: TouchKind,
        changing: Mask,
    ) -> Result {
        let Some(shadow) = &mut self.grid.shadow else { return Ok(()) };
        let (area, start) = match window.owner {
            Owner::Global(index) => {
                (Area::Global { index, bytes: window.len as usize }, window.start)
            }
            Owner::Shared(_, offset) => (Area::Shared, window.start - offset as u64),
            Owner::Local(_) | Owner::Parameters => return Ok(()),
        };
        let touch = Touch {
            area,
            start,
            addresses: &self.places.addresses,
            bytes: access.bytes(),
            kind,
            warp: self.index,
            lanes: group.lanes,
            changing,
            op: group.op,
        };
        shadow.touch(&mut self.block.history, &touch).map_err(|(lane, earlier)| {
            let alone = Group { lanes: 1 << lane, ..group };
            self.race(access, alone, window, self.places.addresses[lane], earlier)
        })
    }

    fn describe_access(
        &self,
        access: &Access,
        alone: Group,
        window: &Window,
        address: u64,
    ) -> String {
        let culprit = self.culprit(alone);
        let what = self.describe(window, address, access.bytes());
        format!("at {}, {culprit} {} {what}", culprit.source(), verb(access))
    }

    #[cold]
    fn race(
        &self,
        access: &Access,
        alone: Group,
        window: &Window,
        address: u64,
        earlier: Earlier,
    ) -> Box<Finding> {
        let other = self.grid.culprit(earlier.block, earlier.thread, earlier.op);
        let Action::Access(other_access) = &self.grid.kernel.ops[earlier.op].action else {
            unreachable!("only accesses are tracked");
        };
        let are_both_atomic =
            access.strength == Strength::Atomic && other_access.strength == Strength::Atomic;
        let missing = if are_both_atomic {
            "a result that depends on which comes first"
        } else if earlier.block != self.block.index {
            "nothing to order the two blocks"
        } else if earlier.thread / LANES == self.index {
            "no `__syncwarp()` or `__syncthreads()` between"
        } else {
            "no `__syncthreads()` between"
        };
        let message = format!(
            "{}, which {other} {} at {}, with {missing}",
            self.describe_access(access, alone, window, address),
            verb(other_access),
            other.source()
        );
        self.finding_about(window, alone, Fault::Race, &message)
    }
}

/// Stores for each lane of `mask` in turn. Gives the lanes that have changed the bytes there.
///
/// # Safety
/// Their pointers must be valid for the access.
unsafe fn store_and_compare(
    access: &Access,
    registers: &Registers,
    pointers: &Pointers,
    mask: Mask,
) -> Mask {
    let ty = access.ty;
    let mut changing = 0;
    for (index, &row) in access.values.iter().enumerate() {
        let store = |lane: usize, ty: Type, new: u64| {
            let pointer = pointers[lane].wrapping_add(index * ty.bytes());
            // SAFETY: passed on from the caller. A vector's elements follow each other.
            unsafe {
                let old = read(pointer, ty);
                write(pointer, ty, new);
                old != ty.truncate(new)
            }
        };
        // Most stores are of a word. With its type known, the loop needs no branch.
        changing |= if ty.bits == 32 && row.width == Width::Narrow {
            let values = &registers.narrow[row.index as usize].0;
            lanes_that(mask, |lane| store(lane, Type::U32, values[lane].into()))
        } else {
            lanes_that(mask, |lane| store(lane, ty, registers.get(row, lane)))
        };
    }
    changing
}
