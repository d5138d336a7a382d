//! Handles to device memory.

use std::marker::PhantomData;

use crate::raw::ScrBuffer;

/// Names device memory: rows of `T`, usually one for each env. Only a kernel sees the contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer<T> {
    pub(crate) raw: ScrBuffer,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// For hosts: the handle of a buffer. Each call that is given it checks its id and type.
    #[doc(hidden)]
    pub fn new(raw: ScrBuffer) -> Self {
        Self { raw, element: PhantomData }
    }

    /// For hosts: what the ABI calls the buffer.
    #[doc(hidden)]
    pub fn as_raw(&self) -> ScrBuffer {
        self.raw
    }

    /// The number of rows: the envs, or 1 for a row that all envs share.
    pub fn rows(&self) -> usize {
        self.raw.rows
    }

    /// The elements in each row.
    pub fn row_len(&self) -> usize {
        self.raw.row_len
    }
}
