//! The size of an allocation, counted against the device's memory limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use scrutineer_sdk::ElementType;

use super::Device;
use crate::error::require;
use crate::{Error, Result};

/// What CUDA aligns an allocation to. A fence keeps that alignment.
const ALIGNMENT: usize = 256;
const MAX_FENCE_BYTES: usize = 1 << 20;
const FENCE_MARK: u8 = 0xA5;
/// As a float this mark is large, so that a read of it shows in a sum. `FENCE_MARK` is tiny.
const AUDITED_FENCE_MARK: u8 = 0x46;

/// The rows of elements that an allocation holds.
#[derive(Clone, Copy)]
pub(super) struct Dimensions {
    pub(super) element: ElementType,
    pub(super) rows: usize,
    pub(super) row_len: usize,
}

impl Dimensions {
    /// The error for a buffer of this size, for which `room` says why there is no memory.
    pub(super) fn out_of_memory(self, label: &str, room: String) -> Error {
        let size = format!("{} rows of {} {}", self.rows, self.row_len, self.element);
        Error::OutOfMemory { label: label.to_owned(), size, room }
    }
}

/// A share of a device's memory limit, returned when dropped.
pub(super) struct Reservation {
    pub(super) label: String,
    /// The id of the program that allocates.
    pub(super) owner: Option<u64>,
    pub(super) dimensions: Dimensions,
    /// The size of the marked memory on each side of the rows, or 0.
    pub(super) fence_bytes: usize,
    /// The byte that fills the fences.
    pub(super) fence_mark: u8,
    /// The size of the rows and both fences.
    pub(super) bytes: usize,
    /// The device's count of the bytes that are in use.
    allocated: Arc<AtomicUsize>,
}

impl Reservation {
    pub(super) fn new(
        device: &Device,
        label: &str,
        dimensions: Dimensions,
        is_fenced: bool,
    ) -> Result<Self> {
        let Dimensions { element, rows, row_len } = dimensions;
        require!(rows > 0, "`{label}` has no rows: give it at least one");
        let row_bytes = row_len.saturating_mul(element.size());
        // A fence of a whole row also catches an env index that is one off.
        let fence_bytes =
            if is_fenced { row_bytes.min(MAX_FENCE_BYTES).next_multiple_of(ALIGNMENT) } else { 0 };
        let bytes = row_bytes.saturating_mul(rows).saturating_add(2 * fence_bytes);

        let settings = &device.shared.settings;
        let allocated = &device.shared.allocated;
        let limit = settings.memory_limit.unwrap_or(isize::MAX as usize);
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        if allocated.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit).is_err() {
            let room = format!("the device's limit is {} MiB in all", limit >> 20);
            return Err(dimensions.out_of_memory(label, room));
        }
        Ok(Self {
            label: label.to_owned(),
            owner: device.owner,
            dimensions,
            fence_bytes,
            fence_mark: if settings.audited { AUDITED_FENCE_MARK } else { FENCE_MARK },
            bytes,
            allocated: Arc::clone(allocated),
        })
    }

    pub(super) fn is_on(&self, device: &Device) -> bool {
        Arc::ptr_eq(&self.allocated, &device.shared.allocated)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
