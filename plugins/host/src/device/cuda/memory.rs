//! Memory on a GPU.

use cudarc::driver::sys;

use super::driver::{self, OUT_OF_MEMORY, call};
use super::gpu::{Gpu, OwnedStream};
use super::on_another_device;
use crate::{Buffer, Result};

pub(super) struct Memory {
    gpu: &'static Gpu,
    pub(super) address: u64,
    bytes: usize,
    is_ours: bool,
}

impl Memory {
    /// `None` if the GPU has no room.
    pub(super) fn zeroed(gpu: &'static Gpu, bytes: usize) -> Result<Option<Self>> {
        let (stream, mut address) = (OwnedStream::new(gpu, false)?, 0);
        // SAFETY: the fill covers just what was allocated.
        gpu.beside_captures(|| unsafe {
            match sys::cuMemAlloc_v2(&mut address, bytes.max(1)) {
                result if result as u32 == OUT_OF_MEMORY => return Ok(None),
                result => driver::check("cuMemAlloc", result)?,
            }
            let memory = Self { gpu, address, bytes, is_ours: true };
            call!(cuMemsetD8Async(address, 0, bytes.max(1), stream.raw.0))?;
            call!(cuStreamSynchronize(stream.raw.0))?;
            Ok(Some(memory))
        })
    }

    pub(super) fn adopted(gpu: &'static Gpu, address: u64, bytes: usize) -> Self {
        Self { gpu, address, bytes, is_ours: false }
    }

    /// The GPU and address of `buffer`, if it lies within memory of this backend.
    pub(super) fn of(buffer: &Buffer) -> Option<(&'static Gpu, u64)> {
        let (memory, bytes) = buffer.memory();
        let memory = memory.downcast_ref::<Self>().filter(|memory| bytes.end <= memory.bytes)?;
        Some((memory.gpu, memory.address + bytes.start as u64))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Self { address, is_ours: true, .. } = *self else { return };
        // SAFETY: queues and graphs keep the memory of their work, so none is left that uses it.
        self.gpu.release(move || _ = unsafe { sys::cuMemFree_v2(address) });
    }
}

impl Gpu {
    pub(super) fn address(&self, buffer: &Buffer) -> Result<u64> {
        let ours = Memory::of(buffer).filter(|(gpu, _)| std::ptr::eq(*gpu, self));
        ours.map(|(_, address)| address)
            .ok_or_else(|| on_another_device(&format!("`{}`", buffer.label())))
    }
}
