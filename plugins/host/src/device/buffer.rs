//! Device memory.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use scrutineer_sdk::{Element, ElementType};

use super::value::require_legal;
use super::{Device, Dimensions, Handle, Op, Queue, Reservation, Value, Work};
use crate::error::require;
use crate::id::unique_id;
use crate::scope::ToCode;
use crate::{Error, Result};

/// Rows of elements on a device. Clones and views share the memory.
#[derive(Clone)]
pub struct Buffer {
    allocation: Arc<Allocation>,
    /// Where the first row starts in the allocation, in bytes.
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

/// Ties a backend's memory to the first allocation that uses it.
///
/// Safe code can wrap a backend and hand out one [`Handle`] twice. The bytes written through one
/// buffer could then be illegal elements of the other.
#[derive(Default)]
pub(super) struct Claim(OnceLock<u64>);

impl Claim {
    /// Whether no allocation but that of `buffer` has used the memory.
    pub(super) fn admits(&self, buffer: &Buffer) -> bool {
        *self.0.get_or_init(|| buffer.allocation.id) == buffer.allocation.id
    }
}

impl Buffer {
    /// A writable handle to all rows of new `memory`, which has the size of `reservation`.
    pub(super) fn new(reservation: Reservation, memory: Handle) -> Self {
        let Dimensions { element, rows, row_len } = reservation.dimensions;
        let offset = reservation.fence_bytes;
        let allocation = Allocation { id: unique_id(), memory, freed: false.into(), reservation };
        Self { allocation: Arc::new(allocation), offset, element, rows, row_len, writable: true }
    }

    /// The buffer's name in messages.
    pub fn label(&self) -> &str {
        &self.allocation.reservation.label
    }

    /// The type of the buffer's elements.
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

    /// The [id](crate::Program::id) of the program that allocated the buffer, if one did.
    pub fn owner(&self) -> Option<u64> {
        self.allocation.reservation.owner
    }

    /// A handle to this memory through which work may only read.
    pub fn read_only(&self) -> Self {
        Self { writable: false, ..self.clone() }
    }

    /// A handle to some of the rows, without a copy.
    pub fn view(&self, rows: Range<usize>) -> Result<Self> {
        require!(
            !rows.is_empty() && rows.end <= self.rows,
            "`{}` has {} rows, not {rows:?}",
            self.label(),
            self.rows
        );
        let offset = self.offset + rows.start * self.row_bytes();
        Ok(Self { offset, rows: rows.len(), ..self.clone() })
    }

    /// For backends: the memory, and the bytes of it that this handle covers.
    pub fn memory(&self) -> (&Handle, Range<usize>) {
        (&self.allocation.memory, self.byte_range())
    }

    /// The bytes of the allocation that this handle covers.
    pub(super) fn byte_range(&self) -> Range<usize> {
        self.offset..self.offset + self.byte_len()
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
        self.allocation.reservation.is_on(device)
    }

    pub(crate) fn mark_freed(&self) {
        self.allocation.freed.store(true, Ordering::Release);
    }

    pub(super) fn allocation_id(&self) -> u64 {
        self.allocation.id
    }

    /// Whether `part` covers only memory that this covers.
    pub fn contains(&self, part: &Self) -> bool {
        let ours = self.byte_range();
        let theirs = part.byte_range();
        self.allocation.id == part.allocation.id
            && ours.start <= theirs.start
            && theirs.end <= ours.end
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let ours = self.byte_range();
        let theirs = other.byte_range();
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

    pub(super) fn require_byte_len(&self, len: usize) -> Result<()> {
        require!(len == self.byte_len(), "{len} bytes do not fit {self:?}");
        Ok(())
    }

    /// Fails unless `bytes` fill the buffer with legal elements. Each queue checks this itself,
    /// since safe code can reach a queue without a stream.
    pub(super) fn require_contents(&self, bytes: &[u8]) -> Result<()> {
        self.require_byte_len(bytes.len())?;
        require_legal(self.element, bytes)
    }

    /// The marked memory before and after the allocation, if it is fenced.
    fn fences(&self) -> Vec<Self> {
        let Reservation { fence_bytes, bytes, .. } = self.allocation.reservation;
        if fence_bytes == 0 {
            return Vec::new();
        }
        let fence_at = |offset| Self {
            offset,
            element: u8::TYPE,
            rows: 1,
            row_len: fence_bytes,
            ..self.clone()
        };
        vec![fence_at(0), fence_at(bytes - fence_bytes)]
    }

    /// The fills that mark the fences.
    pub(super) fn fence_marks(&self) -> Result<Vec<Work>> {
        let mark = self.allocation.reservation.fence_mark;
        let fill = |fence| Work::new(Op::Fill(fence, Value::of(mark)), None);
        self.fences().into_iter().map(fill).collect()
    }

    /// The index, counted from this buffer's start, of the first element of a fence that changed.
    pub(super) fn first_overrun(&self, queue: &dyn Queue) -> Result<Option<isize>> {
        let mark = self.allocation.reservation.fence_mark;
        for fence in self.fences() {
            let mut bytes = vec![0; fence.byte_len()];
            queue.read(&fence, &mut bytes)?;
            if let Some(changed) = bytes.iter().position(|&byte| byte != mark) {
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
        self.allocation.id == other.allocation.id && self.byte_range() == other.byte_range()
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({} rows of {} {})", self.label(), self.rows, self.row_len, self.element)
    }
}
