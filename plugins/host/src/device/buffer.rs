//! Device memory.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use scrutineer_sdk::{Element, ElementType};

use super::{Device, Handle, Queue};
use crate::error::require;
use crate::scope::ToCode;
use crate::{Error, Result, unique_id};

/// What CUDA aligns an allocation to. A fence keeps that alignment.
const ALIGNMENT: usize = 256;
const LARGEST_FENCE: usize = 1 << 20;
const FENCE_BYTE: u8 = 0xA5;
/// As a float it is large, where the other is tiny, so that a read of it shows in a sum.
const AUDITED_FENCE_BYTE: u8 = 0x46;

/// Rows of elements on a device. Clones and views share the memory.
#[derive(Clone)]
pub struct Buffer {
    allocation: Arc<Allocation>,
    offset: usize,
    element: ElementType,
    rows: usize,
    row_len: usize,
    writable: bool,
}

struct Allocation {
    id: u64,
    memory: Handle,
    freed: AtomicBool,
    reservation: Reservation,
}

/// A share of a device's memory limit, returned when dropped.
pub(super) struct Reservation {
    label: String,
    owner: Option<u64>,
    shape: (ElementType, usize, usize),
    fence: usize,
    mark: u8,
    bytes: usize,
    allocated: Arc<AtomicUsize>,
}

impl Reservation {
    pub(super) fn new(
        device: &Device,
        label: &str,
        element: ElementType,
        [rows, row_len]: [usize; 2],
        is_fenced: bool,
    ) -> Result<Self> {
        require!(rows > 0, "`{label}` has no rows: give it at least one");
        let (settings, allocated) = (device.shared.settings, &device.shared.allocated);
        let limit = settings.memory_limit.unwrap_or(isize::MAX as usize);
        let row_bytes = row_len.saturating_mul(element.size());
        // A fence of a whole row also catches an env index that is one off.
        let fence = row_bytes.min(LARGEST_FENCE).next_multiple_of(ALIGNMENT);
        let fence = if is_fenced { fence } else { 0 };
        let bytes = row_bytes.saturating_mul(rows).saturating_add(2 * fence);
        let shape = (element, rows, row_len);
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        if allocated.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit).is_err() {
            let room = format!("the device's limit is {} MiB in all", limit >> 20);
            return Err(out_of_memory(label, shape, room));
        }
        let (label, allocated) = (label.to_owned(), Arc::clone(allocated));
        let mark = if settings.audited { AUDITED_FENCE_BYTE } else { FENCE_BYTE };
        Ok(Self { label, owner: device.owner, shape, fence, mark, bytes, allocated })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn into_buffer(self, memory: Option<Handle>) -> Result<Buffer> {
        let Some(memory) = memory else {
            return Err(out_of_memory(&self.label, self.shape, "the device is full".to_owned()));
        };
        let ((element, rows, row_len), offset) = (self.shape, self.fence);
        let allocation =
            Allocation { id: unique_id(), memory, freed: false.into(), reservation: self };
        Ok(Buffer {
            allocation: Arc::new(allocation),
            offset,
            element,
            rows,
            row_len,
            writable: true,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

fn out_of_memory(label: &str, shape: (ElementType, usize, usize), room: String) -> Error {
    let (element, rows, row_len) = shape;
    let size = format!("{rows} rows of {row_len} {element}");
    Error::OutOfMemory { label: label.to_owned(), size, room }
}

impl Buffer {
    /// Its name in messages.
    pub fn label(&self) -> &str {
        &self.allocation.reservation.label
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The elements in each row.
    pub fn row_len(&self) -> usize {
        self.row_len
    }

    /// The bytes in each row.
    pub(crate) fn row_bytes(&self) -> usize {
        self.row_len * self.element.size()
    }

    /// The bytes in all rows.
    pub fn byte_len(&self) -> usize {
        self.rows * self.row_bytes()
    }

    /// Whether work may write through this handle.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The [id](crate::Program::id) of the program that allocated it, if one did.
    pub fn owner(&self) -> Option<u64> {
        self.allocation.reservation.owner
    }

    /// The same memory, which work may only read.
    pub fn read_only(&self) -> Self {
        Self { writable: false, ..self.clone() }
    }

    /// Some of the rows, without a copy.
    pub fn view(&self, rows: Range<usize>) -> Result<Self> {
        let (label, have) = (self.label(), self.rows);
        require!(!rows.is_empty() && rows.end <= have, "`{label}` has {have} rows, not {rows:?}");
        let offset = self.offset + rows.start * self.row_bytes();
        Ok(Self { offset, rows: rows.len(), ..self.clone() })
    }

    /// For backends: the memory, and the bytes of it that this handle covers.
    pub fn memory(&self) -> (&Handle, Range<usize>) {
        (&self.allocation.memory, self.offset..self.offset + self.byte_len())
    }

    /// Fails, naming its `user`, if the buffer has been freed.
    pub(crate) fn require_live(&self, user: &dyn ToCode) -> Result<()> {
        if self.allocation.freed.load(Ordering::Acquire) {
            return Err(Error::UseAfterFree {
                work: Box::new(user.to_code()),
                buffer: Some(self.label().to_owned()),
            });
        }
        Ok(())
    }

    pub(crate) fn is_on(&self, device: &Device) -> bool {
        Arc::ptr_eq(&self.allocation.reservation.allocated, &device.shared.allocated)
    }

    pub(crate) fn mark_freed(&self) {
        self.allocation.freed.store(true, Ordering::Release);
    }

    pub(super) fn allocation_id(&self) -> u64 {
        self.allocation.id
    }

    /// Whether `part` covers only memory that this covers.
    pub fn contains(&self, part: &Self) -> bool {
        let ((_, ours), (_, theirs)) = (self.memory(), part.memory());
        self.allocation.id == part.allocation.id
            && ours.start <= theirs.start
            && theirs.end <= ours.end
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let ((_, ours), (_, theirs)) = (self.memory(), other.memory());
        self.allocation.id == other.allocation.id
            && ours.start < theirs.end
            && theirs.start < ours.end
    }

    pub(super) fn require_writable(&self) -> Result<()> {
        require!(
            self.writable,
            "`{}` is read-only: write to an output or to scratch",
            self.label()
        );
        Ok(())
    }

    pub(crate) fn require_element(&self, element: ElementType) -> Result<()> {
        require!(
            self.element == element,
            "`{}` holds {}, not {element}",
            self.label(),
            self.element
        );
        Ok(())
    }

    /// The marked memory before and after the allocation, if it is fenced.
    fn fences(&self) -> impl Iterator<Item = Self> {
        let Reservation { fence, bytes, .. } = self.allocation.reservation;
        ([0, bytes - fence].into_iter().filter(move |_| fence > 0)).map(move |offset| Self {
            offset,
            element: u8::TYPE,
            rows: 1,
            row_len: fence,
            ..self.clone()
        })
    }

    pub(super) fn mark_fences(&self, queue: &dyn Queue) -> Result<()> {
        self.fences().try_for_each(|fence| {
            queue.upload(&fence, &vec![self.allocation.reservation.mark; fence.row_len])
        })?;
        queue.synchronize()
    }

    /// The index, counted from this buffer's start, of the first element of a fence that changed.
    pub(super) fn first_overrun(&self, queue: &dyn Queue) -> Result<Option<isize>> {
        for fence in self.fences() {
            let mut bytes = vec![0; fence.row_len];
            queue.read(&fence, &mut bytes)?;
            if let Some(changed) =
                bytes.iter().position(|&byte| byte != self.allocation.reservation.mark)
            {
                let from_start = (fence.offset + changed) as isize - self.offset as isize;
                return Ok(Some(from_start.div_euclid(self.element.size() as isize)));
            }
        }
        Ok(None)
    }
}

/// Two handles are equal if they cover the same memory.
impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        self.allocation.id == other.allocation.id && self.memory().1 == other.memory().1
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({} rows of {} {})", self.label(), self.rows, self.row_len, self.element)
    }
}
