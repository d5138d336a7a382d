//! Looks at each lane's access, for races and for reads of what was never set.

use std::slice;

use super::window::{Owner, Window, verb};
use super::{Pointers, read, transfer};
use crate::control::{Fault, Finding, Unset};
use crate::engine::program::{Access, AccessKind, Action, Strength};
use crate::engine::registers::{LANES, lanes};
use crate::engine::run::Result;
use crate::engine::run::warp::{Group, Turn};
use crate::engine::shadow::{Area, Earlier, Touch, TouchKind};

impl Turn<'_, '_> {
    /// Makes a load or a store whose `pointers` have been checked, and watches each lane.
    pub(super) fn watch_transfer(
        &mut self,
        access: &Access,
        here: Group,
        addresses: &[u64; LANES],
        pointers: &Pointers,
    ) -> Result {
        let size = access.bytes() as u64;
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
        let stops_at_marker = !is_store && self.grid.launch.settings.stops_at_marker;
        let mut window = self.window(access, here, addresses[here.first_lane()])?;
        for lane in lanes(here.lanes) {
            let alone = Group { lanes: 1 << lane, ..here };
            let address = addresses[lane];
            if !window.admits(address, size) {
                window = self.window(access, alone, address)?;
            }
            // SAFETY: the lane's pointer is from a window that admits its access.
            unsafe {
                if stops_at_marker {
                    self.require_set(access, alone, &window, address, pointers[lane])?;
                }
                let changes = is_store && self.would_change(access, lane, pointers[lane]);
                self.track(access, alone, &window, address, kind, changes)?;
                // The next lane must find what this one has stored.
                if is_store {
                    transfer(access, &mut self.storage.registers, pointers, alone.lanes);
                }
            }
        }
        if !is_store {
            // SAFETY: each active lane's pointer is from a window that admits its access.
            unsafe { transfer(access, &mut self.storage.registers, pointers, here.lanes) };
        }
        Ok(())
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
        let kind = match access.kind {
            AccessKind::Atomic { is_compare_and_swap: true, .. } => TouchKind::Swap,
            _ => TouchKind::Update,
        };
        self.track(access, alone, &window, address, kind, changes)
    }

    /// Whether a lane's store puts other bytes there than there are.
    ///
    /// # Safety
    /// `pointer` must be valid for the access.
    #[inline]
    unsafe fn would_change(&self, access: &Access, lane: usize, pointer: *mut u8) -> bool {
        let ty = access.ty;
        access.values.iter().enumerate().any(|(index, &row)| {
            // SAFETY: passed on from the caller.
            let old = unsafe { read(pointer.add(index * ty.bytes()), ty) };
            old != ty.truncate(self.storage.registers.get(row, lane))
        })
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

    #[inline]
    fn track(
        &mut self,
        access: &Access,
        alone: Group,
        window: &Window,
        address: u64,
        kind: TouchKind,
        changes: bool,
    ) -> Result {
        let Some(shadow) = &mut self.grid.shadow else { return Ok(()) };
        let within = (address - window.start) as usize;
        let (area, offset) = match window.owner {
            Owner::Global(index) => (Area::Global { index, bytes: window.len as usize }, within),
            Owner::Shared(_, start) => (Area::Shared, start + within),
            Owner::Local(_) | Owner::Parameters => return Ok(()),
        };
        let thread = self.index * LANES + alone.first_lane();
        let touch =
            Touch { area, offset, bytes: access.bytes(), kind, changes, thread, op: alone.op };
        let raced = shadow.touch(&mut self.block.history, &touch);
        raced.map_err(|earlier| self.race(access, alone, window, address, earlier))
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
        let missing = if earlier.block != self.block.index {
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
