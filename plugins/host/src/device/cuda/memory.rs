//! Memory on a GPU.

use std::sync::atomic::Ordering::Relaxed;

use super::driver::{OUT_OF_MEMORY, call};
use super::gpu::Gpu;
use super::on_another_device;
use crate::device::buffer::Claim;
use crate::{Buffer, Error, Result};

/// More than a context and its code take of a GPU's memory.
const CONTEXT_BYTES: usize = 1 << 30;

pub(super) struct Memory {
    pub(super) gpu: &'static Gpu,
    address: u64,
    bytes: usize,
    /// Adopted memory is freed by its owner.
    is_ours: bool,
    claim: Claim,
}

impl Memory {
    /// Allocates zeroed memory, or gives `None` if the GPU has no room.
    pub(super) fn zeroed(gpu: &'static Gpu, bytes: usize) -> Result<Option<Self>> {
        let mut address = 0;
        let has_room = gpu.beside_captures(|| {
            // SAFETY: the call writes one address.
            match unsafe { gpu.driver.api.cuMemAlloc_v2(&mut address, bytes.max(1)) } {
                OUT_OF_MEMORY => require_not_crowded(gpu, bytes).map(|()| false),
                status => gpu.driver.check("cuMemAlloc", status).map(|()| true),
            }
        })?;
        if !has_room {
            return Ok(None);
        }
        gpu.allocated.fetch_add(bytes, Relaxed);
        let memory = Self { gpu, address, bytes, is_ours: true, claim: Claim::default() };
        // SAFETY: the fill covers just what was allocated.
        gpu.run_now(|stream| unsafe {
            call!(gpu.driver, cuMemsetD8Async(address, 0, bytes.max(1), stream))
        })?;
        Ok(Some(memory))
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

/// Fails if `bytes` more would fit but for other programs, since the plugin is then not to blame.
/// The GPU's context must be current.
fn require_not_crowded(gpu: &Gpu, bytes: usize) -> Result<()> {
    if gpu.driver.is_emulator() {
        return Ok(());
    }
    let mut free = 0;
    let mut total = 0;
    // SAFETY: the call writes two integers.
    unsafe { call!(gpu.driver, cuMemGetInfo_v2(&mut free, &mut total)) }?;
    let wanted = gpu.allocated.load(Relaxed).saturating_add(bytes);
    if wanted > total.saturating_sub(CONTEXT_BYTES) {
        return Ok(());
    }
    Err(Error::Absent(format!(
        "only {} of the GPU's {} MiB are free: stop other programs that use it, or use fewer workers",
        free >> 20,
        total >> 20
    )))
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !self.is_ours {
            return;
        }
        self.gpu.allocated.fetch_sub(self.bytes, Relaxed);
        let address = self.address;
        let api = &self.gpu.driver.api;
        // SAFETY: queues and graphs keep the memory of their work, so none is left that uses it.
        self.gpu.release(move || _ = unsafe { api.cuMemFree_v2(address) });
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
