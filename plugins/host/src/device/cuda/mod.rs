//! The CUDA backend, on the driver API and each GPU's primary context.
//!
//! It never waits for the whole context and captures in thread-local mode, so that it leaves alone
//! the captures of other threads and libraries.

mod api;
mod code;
mod conditional;
mod driver;
pub mod emulation;
mod fault;
mod functions;
mod gpu;
mod graph;
mod kernels;
mod launches;
mod memory;
mod own_kernels;
mod queue;

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use super::backend::needs_cuda;
use super::{Backend, Buffer, Device, DeviceKind, Handle, Kernel, Launch, Queue, Stream, Work};
use crate::{Error, Result};
use code::{Compiled, Toolchain};
use fault::Faults;
use gpu::Gpu;
use kernels::Target;
use memory::Memory;
use queue::CudaQueue;

/// An NVIDIA GPU as a device.
#[derive(Clone)]
pub struct Cuda {
    gpu: &'static Gpu,
    faults: Arc<Faults>,
    /// How kernels run, if this is the emulator.
    settings: emulation::Settings,
}

impl Cuda {
    /// The GPU with this ordinal, or [`Error::Absent`] with the reason.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::on(Gpu::get(ordinal)?, emulation::Settings::PLAIN)
    }

    fn on(gpu: &'static Gpu, settings: emulation::Settings) -> Result<Self> {
        Ok(Self { gpu, faults: Arc::new(Faults::new(gpu)?), settings })
    }

    pub(super) fn adopt(&self, address: u64, bytes: usize) -> Result<Handle> {
        self.gpu.require_shared_driver("memory of its own")?;
        Ok(Arc::new(Memory::adopted(self.gpu, address, bytes)))
    }

    /// Why there is no GPU with this ordinal, if there is none. It takes no memory on the GPU.
    pub fn absence(ordinal: usize) -> Option<String> {
        gpu::probe(ordinal).err()
    }

    /// Whether a fault, such as an illegal address, has ended this process's use of the GPU.
    pub fn is_lost() -> bool {
        driver::is_lost()
    }

    /// Compiles a kernel's CUDA code and checks that its entry fits the kernel. It compiles for the
    /// first GPU, or for the emulator if there is none, and runs nothing. If NVRTC is not found, the
    /// error is [`Error::Absent`], or [`Error::BadSetting`] if `SCRUTINEER_NVRTC` is set.
    pub fn compile(kernel: &Kernel) -> Result<()> {
        let Some(compiled) = compile_for_this_machine(kernel)? else { return Ok(()) };
        compiled.entry.require_fit(kernel)
    }

    /// Fails with [`Error::LaunchBounds`] if the kernel's entry does not allow the block of
    /// `launch`. It needs no device, but compiles as [`compile`](Self::compile) does.
    pub fn require_within_bounds(launch: &Launch) -> Result<()> {
        let Some(compiled) = compile_for_this_machine(launch.kernel())? else { return Ok(()) };
        compiled.entry.require_within_bounds(launch)
    }
}

fn compile_for_this_machine(kernel: &Kernel) -> Result<Option<Arc<Compiled>>> {
    let Some(source) = kernel.cuda_source() else { return Ok(None) };
    let toolchain = gpu::probe(0).map_or_else(|_| Toolchain::for_emulator(), |gpu| gpu.toolchain);
    toolchain.compile(kernel.name(), source).map(Some)
}

impl Backend for Cuda {
    fn kind(&self) -> DeviceKind {
        if self.gpu.driver.is_emulator() { DeviceKind::Emulated } else { DeviceKind::Cuda }
    }

    fn alloc(&self, bytes: usize) -> Result<Option<Handle>> {
        Ok(Memory::zeroed(self.gpu, bytes)?.map(|memory| Arc::new(memory) as Handle))
    }

    fn describe(&self, buffer: &Buffer) -> Result<()> {
        let Some(controls) = self.gpu.driver.controls else { return Ok(()) };
        let address = self.gpu.address(buffer)?;
        let label = emulation::Name::new(buffer.label());
        self.gpu.driver.admitting(|| (controls.describe)(address, buffer.byte_len(), &label));
        Ok(())
    }

    fn prepare(&self, fills: Vec<Work>) -> Result<()> {
        self.gpu.run_now(|stream| {
            let target = Target { gpu: self.gpu, cuda: self, stream };
            fills.iter().try_for_each(|fill| target.enqueue(fill))
        })
    }

    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CudaQueue::new(self, blocking)?))
    }

    fn load(&self, kernel: &Kernel) -> Result<Option<Handle>> {
        let Some(source) = kernel.cuda_source() else { return Ok(None) };
        let function = self.gpu.function(kernel.name(), source)?;
        function.compiled.entry.require_fit(kernel)?;
        Ok(Some(function))
    }
}

impl std::fmt::Debug for Cuda {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cuda").finish_non_exhaustive()
    }
}

impl Device {
    /// A stream over a `CUstream` that other code owns. If that code is capturing it, work is
    /// recorded into its graph, which must not be replayed once the work's program is dropped.
    ///
    /// # Safety
    /// `raw` must be a stream of this device's primary context, and outlive the result and its
    /// clones.
    pub unsafe fn wrap_cuda_stream(&self, raw: *mut c_void) -> Result<Stream> {
        let backend: &dyn Any = &*self.shared.backend;
        let cuda: &Cuda = backend.downcast_ref().ok_or_else(|| needs_cuda("a raw CUDA stream"))?;
        cuda.gpu.require_shared_driver("a raw CUDA stream")?;
        Ok(self.stream_on(Box::new(CudaQueue::over(cuda, raw.cast())?)))
    }
}

impl Buffer {
    /// The `CUdeviceptr` of the buffer's first element, valid while a handle to the buffer lives.
    pub fn cuda_pointer(&self) -> Result<u64> {
        let memory = Memory::of(self).ok_or_else(|| needs_cuda("a raw device pointer"))?;
        memory.gpu.require_shared_driver("a raw device pointer")?;
        Ok(memory.address_of(self))
    }
}

impl super::Graph {
    /// The number of nodes in a graph on a GPU, if it was recorded with the raw stream handed out.
    pub fn cuda_nodes(&self) -> Option<usize> {
        self.0.downcast_ref::<graph::CudaGraph>()?.contents.node_count
    }
}

fn on_another_device(what: &str) -> Error {
    Error::Invalid(format!("{what} is on another device"))
}
