//! Finds the buffer or the variable that an address is in.

use crate::control::{Fault, Finding, Text};
use crate::engine::memory::{FIRST_ALLOCATION, LOCAL_BASE, PARAMETER_BASE, SHARED_BASE};
use crate::engine::parse::syntax::Space;
use crate::engine::program::{Access, AccessKind, Layout};
use crate::engine::run::Result;
use crate::engine::run::warp::{Group, Turn};

/// An address below this is a null pointer with an offset.
const NULL_REACH: u64 = 1 << 32;

/// What a window shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// The allocation with this index.
    Global(usize),
    /// The shared variable with this index, which starts at this offset in the block's memory.
    Shared(usize, usize),
    Local(usize),
    Parameters,
}

/// The bytes of one buffer or variable.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) owner: Owner,
    /// The generic address of its first byte.
    pub(super) start: u64,
    pub(super) len: u64,
    data: *mut u8,
    /// The bytes from one lane's copy to the next, if each has its own.
    lane_stride: usize,
    is_writable: bool,
}

impl Window {
    #[inline(always)]
    fn holds(&self, address: u64, size: u64) -> bool {
        address.wrapping_sub(self.start) < (self.len + 1).saturating_sub(size)
    }

    /// Whether an access of `size` bytes, a power of two, is within it and aligned.
    #[inline(always)]
    pub(super) fn admits(&self, address: u64, size: u64) -> bool {
        self.holds(address, size) && address & (size - 1) == 0
    }

    /// It may be used only for an access that the window admits.
    #[inline(always)]
    pub(super) fn pointer(&self, address: u64, lane: usize) -> *mut u8 {
        self.data
            .wrapping_add(address.wrapping_sub(self.start) as usize)
            .wrapping_add(lane * self.lane_stride)
    }

    #[inline(always)]
    fn is_in(&self, space: Option<Space>) -> bool {
        match (space, self.owner) {
            (None, _) | (Some(Space::Global | Space::Constant), Owner::Global(_)) => true,
            (Some(space), Owner::Shared(..)) => space == Space::Shared,
            (Some(space), Owner::Local(_)) => space == Space::Local,
            (Some(space), Owner::Parameters) => space == Space::Parameter,
            (Some(_), Owner::Global(_)) => false,
        }
    }
}

pub(super) fn verb(access: &Access) -> &'static str {
    match access.kind {
        AccessKind::Load => "reads",
        AccessKind::Store => "writes",
        AccessKind::Atomic { .. } => "atomically updates",
    }
}

impl Turn<'_, '_> {
    /// The window that admits the access of the first lane of `here` to `address`.
    #[inline(always)]
    pub(super) fn window(&mut self, access: &Access, here: Group, address: u64) -> Result<Window> {
        let near = self.window_near(address).filter(|window| window.is_in(access.space));
        match near {
            Some(window)
                if window.admits(address, access.bytes() as u64)
                    && (window.is_writable || !access.writes()) =>
            {
                Ok(window)
            }
            _ => Err(self.bad_access(access, here, address)),
        }
    }

    /// The window that `address` is in or has missed.
    #[inline(always)]
    pub(super) fn window_near(&mut self, address: u64) -> Option<Window> {
        let kernel = self.grid.kernel;
        let window = |owner, start, len: usize, data| Window {
            owner,
            start,
            len: len as u64,
            data,
            lane_stride: 0,
            is_writable: true,
        };
        Some(match address {
            SHARED_BASE..LOCAL_BASE => {
                let index = kernel.shared.index_near(address - SHARED_BASE)?;
                let span = &kernel.shared.variables[index];
                let (offset, len) = match kernel.dynamic_shared == Some(index) {
                    true => {
                        (self.grid.dynamic_shared_offset(), self.grid.launch.dynamic_shared_bytes)
                    }
                    false => (span.offset, span.bytes),
                };
                let data = self.block.shared.as_mut_ptr().wrapping_add(offset);
                window(
                    Owner::Shared(index, offset),
                    SHARED_BASE + Layout::address_of(index),
                    len,
                    data,
                )
            }
            LOCAL_BASE..PARAMETER_BASE => {
                let index = kernel.local.index_near(address - LOCAL_BASE)?;
                let span = &kernel.local.variables[index];
                let data = self.storage.local.as_mut_ptr().wrapping_add(span.offset);
                let first = window(
                    Owner::Local(index),
                    LOCAL_BASE + Layout::address_of(index),
                    span.bytes,
                    data,
                );
                Window { lane_stride: self.grid.local_stride(), ..first }
            }
            PARAMETER_BASE..FIRST_ALLOCATION => {
                let bytes = &mut self.grid.parameters;
                let all =
                    window(Owner::Parameters, PARAMETER_BASE, bytes.len(), bytes.as_mut_ptr());
                Window { is_writable: false, ..all }
            }
            _ => {
                let (index, allocation) = self.grid.memory.near(address)?;
                let reach = &allocation.reach;
                let data = allocation
                    .data
                    .wrapping_add((reach.start - allocation.addresses.start) as usize);
                let reachable = window(
                    Owner::Global(index),
                    reach.start,
                    (reach.end - reach.start) as usize,
                    data,
                );
                Window { is_writable: !allocation.is_constant, ..reachable }
            }
        })
    }

    /// The name of what `window` shows, if it has one.
    pub(super) fn name_of(&self, window: &Window) -> Option<&str> {
        let kernel = self.grid.kernel;
        match window.owner {
            Owner::Global(_) => self.grid.memory.near(window.start)?.1.label.as_deref(),
            Owner::Shared(index, _) => Some(&kernel.shared.variables[index].name),
            Owner::Local(_) | Owner::Parameters => None,
        }
    }

    /// Says what an access touches, as in "4 bytes at byte 8 of the shared `tile`".
    pub(super) fn describe(&self, window: &Window, address: u64, bytes: usize) -> String {
        let whole = match (window.owner, self.name_of(window)) {
            (Owner::Shared(..), Some(name)) => format!("the shared `{name}`"),
            (_, Some(name)) => format!("`{name}`"),
            (Owner::Local(_), None) => "a function's local memory".to_owned(),
            (Owner::Parameters, None) => "the parameters".to_owned(),
            (_, None) => "a buffer".to_owned(),
        };
        let size = if bytes == 1 { "1 byte".to_owned() } else { format!("{bytes} bytes") };
        format!("{size} at byte {} of {whole}", address.wrapping_sub(window.start) as i64)
    }

    /// A finding about what `window` shows, by the first lane of `here`.
    pub(super) fn finding_about(
        &self,
        window: &Window,
        here: Group,
        fault: Fault,
        message: &str,
    ) -> Box<Finding> {
        let mut finding = self.culprit(here).finding(fault, message);
        finding.buffer = Text::new(self.name_of(window).unwrap_or_default());
        finding
    }

    #[cold]
    fn bad_access(&mut self, access: &Access, here: Group, address: u64) -> Box<Finding> {
        let near = self.window_near(address).filter(|window| window.is_in(access.space));
        let culprit = self.culprit(here);
        let start = format!("at {}, {culprit} {}", culprit.source(), verb(access));
        let size = access.bytes();
        let Some(window) = near else {
            let what = match access.space {
                Some(Space::Shared) => "shared memory outside any variable".to_owned(),
                Some(Space::Local) => "local memory outside any variable".to_owned(),
                _ if address < NULL_REACH => {
                    format!("through a null pointer, at address {address:#x}")
                }
                // The address is left out, since one of the host's differs from run to run.
                _ => "through a pointer to no memory of the device, such as the host's".to_owned(),
            };
            return culprit.finding(Fault::Stray, &format!("{start} {what}"));
        };
        let is_freed =
            self.grid.memory.near(address).is_some_and(|(_, allocation)| allocation.is_freed);
        let (fault, problem) = if is_freed {
            (Fault::Stray, "which has been freed".to_owned())
        } else if !window.holds(address, size as u64) {
            (Fault::Stray, format!("which has {} bytes", window.len))
        } else if !window.admits(address, size as u64) {
            (Fault::Misaligned, format!("an address that is no multiple of {size}"))
        } else {
            (Fault::Stray, "which is read-only".to_owned())
        };
        let message = format!("{start} {}, {problem}", self.describe(&window, address, size));
        self.finding_about(&window, here, fault, &message)
    }
}
