//! Memory on a GPU.

use cudarc::driver::sys;

use super::driver::{self, OUT_OF_MEMORY, call};
use super::gpu::{Gpu, OwnedStream};
use super::on_another_device;
use crate::device::buffer::Claim;
use crate::{Buffer, Result};

pub(super) struct Memory {
    gpu: &'static Gpu,
    pub(super) address: u64,
    bytes: usize,
    /// Adopted memory is freed by its owner.
    is_ours: bool,
    claim: Claim,
}

impl Memory {
    /// Allocates zeroed memory, or gives `None` if the GPU has no room.
    pub(super) fn zeroed(gpu: &'static Gpu, bytes: usize) -> Result<Option<Self>> {
        let stream = OwnedStream::new(gpu, false)?;
        let mut address = 0;
        // SAFETY: the fill covers just what was allocated.
        gpu.beside_captures(|| unsafe {
            let result = sys::cuMemAlloc_v2(&mut address, bytes.max(1));
            if result as u32 == OUT_OF_MEMORY {
                return Ok(None);
            }
            driver::check("cuMemAlloc", result)?;
            let memory = Self { gpu, address, bytes, is_ours: true, claim: Claim::default() };
            call!(cuMemsetD8Async(address, 0, bytes.max(1), stream.raw.0))?;
            call!(cuStreamSynchronize(stream.raw.0))?;
            Ok(Some(memory))
        })
    }

    pub(super) fn adopted(gpu: &'static Gpu, address: u64, bytes: usize) -> Self {
        Self { gpu, address, bytes, is_ours: false, claim: Claim::default() }
    }

    /// The memory of this backend that `buffer` lies within, if there is any.
    pub(super) fn of(buffer: &Buffer) -> Option<&Self> {
        let (handle, bytes) = buffer.memory();
        let memory = handle.downcast_ref::<Self>()?;
        (bytes.end <= memory.bytes && memory.claim.admits(buffer)).then_some(memory)
    }

    /// The address of the first element of `buffer`, which lies within this memory.
    pub(super) fn address_of(&self, buffer: &Buffer) -> u64 {
        self.address + buffer.byte_range().start as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !self.is_ours {
            return;
        }
        let address = self.address;
        // SAFETY: queues and graphs keep the memory of their work, so none is left that uses it.
        self.gpu.release(move || _ = unsafe { sys::cuMemFree_v2(address) });
    }
}

impl Gpu {
    /// The address of `buffer`, which must be on this GPU.
    pub(super) fn address(&self, buffer: &Buffer) -> Result<u64> {
        match Memory::of(buffer) {
            Some(memory) if std::ptr::eq(memory.gpu, self) => Ok(memory.address_of(buffer)),
            _ => Err(on_another_device(&format!("`{}`", buffer.label()))),
        }
    }
}
