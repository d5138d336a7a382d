//! The device of an instance, and the memory that a plugin allocates on it.

use std::ops::Deref;
use std::panic::Location;

use super::{Handle, Stream};
use crate::data::{Buffer, Element};
use crate::error::Result;
use crate::kernel::{Kernel, KernelFn, Registration, Signature};

/// The device of an instance. Allocating, registering, creating and waiting are cold.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    pub(super) handle: Handle,
}

impl Device {
    /// Whether this is a GPU.
    #[track_caller]
    pub fn is_cuda(&self) -> bool {
        self.handle.is_cuda()
    }

    /// A buffer's `CUdeviceptr`, which lasts as long as the buffer.
    ///
    /// On the CPU this fails, and the plugin is skipped there.
    #[track_caller]
    pub fn cuda_pointer<T>(&self, buffer: Buffer<T>) -> Result<u64> {
        self.handle.cuda_pointer(buffer.raw.id)
    }

    /// Allocates `rows` rows of `row_len` elements.
    #[track_caller]
    pub fn alloc<T: Element>(&self, name: &str, rows: usize, row_len: usize) -> Result<Owned<T>> {
        let buffer = Buffer::new(self.handle.alloc::<T>(name, rows, row_len)?);
        Ok(Owned { buffer, handle: self.handle, allocated_at: Location::caller() })
    }

    /// Registers the `#[kernel]` function `K` for the life of the instance.
    #[track_caller]
    pub fn kernel<K: KernelFn>(&self) -> Result<Kernel<<K::Signature as Signature>::Args>> {
        self.handle.kernel(Registration::of::<K>()?)
    }

    /// Creates a stream for the life of the instance. It is not ordered with any other.
    #[track_caller]
    pub fn new_stream(&self) -> Result<Stream> {
        Ok(Stream { handle: self.handle.new_stream()? })
    }

    /// Waits until the work of every stream has run.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.handle.synchronize_device()
    }
}

/// A buffer from [`Device::alloc`], freed when this is dropped.
#[derive(Debug)]
pub struct Owned<T> {
    buffer: Buffer<T>,
    handle: Handle,
    /// A drop has no caller to name, so a free is reported at the line that allocated.
    allocated_at: &'static Location<'static>,
}

impl<T> Deref for Owned<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.handle.free(self.buffer.raw.id, self.allocated_at);
    }
}
