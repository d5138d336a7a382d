//! Enqueues one step of work on a CUDA stream.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::CUstream;
use scrutineer_sdk::abi::{ScrCudaExtent, ScrCudaLaunch};

use super::driver::call;
use super::emulation::Settings;
use super::functions::Function;
use super::gpu::Gpu;
use super::{Cuda, launches, on_another_device};
use crate::device::{Arg, Kernel, Launch, Op, Work};
use crate::{Error, Result};

/// A stream whose context is current, for as long as this lives.
pub(super) struct Target<'a> {
    pub(super) gpu: &'static Gpu,
    pub(super) cuda: &'a Cuda,
    pub(super) stream: CUstream,
}

/// The blocks of a launch.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) blocks: [u32; 3],
    /// The threads of each block.
    pub(super) threads: [u32; 3],
    /// The dynamic shared memory of each block.
    pub(super) shared_bytes: u32,
}

/// A kernel parameter, which the driver takes as a pointer to its value.
pub(super) fn parameter<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

impl Target<'_> {
    pub(super) fn enqueue(&self, work: &Work) -> Result<()> {
        work.require_live()?;
        match work.op() {
            Op::Launch(launch) => self.kernel(work, launch),
            Op::Copy(copy) if copy.to().byte_len() > 0 => self.copy(copy),
            Op::Fill(buffer, value) if buffer.byte_len() > 0 => self.fill(buffer, value),
            _ => Ok(()),
        }
    }

    /// Only the emulator heeds the `settings`.
    ///
    /// # Safety
    /// `parameters` must point to what the function takes, and that must be safe for it to run on.
    pub(super) unsafe fn launch(
        &self,
        function: &Function,
        grid: Grid,
        settings: &Settings,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let Grid { blocks: [gx, gy, gz], threads: [bx, by, bz], shared_bytes } = grid;
        self.configure(settings);
        // SAFETY: passed on from the caller. The driver copies the parameters during the call.
        let launched = unsafe {
            call!(
                self.gpu.driver,
                cuLaunchKernel(
                    function.raw.0,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_bytes,
                    self.stream,
                    parameters.as_mut_ptr(),
                    ptr::null_mut()
                )
            )
        };
        self.configure_for_foreign_code();
        launched
    }

    /// Has the emulator run what other code launches from this thread with the device's settings.
    pub(super) fn configure_for_foreign_code(&self) {
        self.configure(&Settings { tag: 0, ..self.cuda.settings });
    }

    fn configure(&self, settings: &Settings) {
        if let Some(controls) = self.gpu.driver.controls {
            (controls.configure)(settings);
        }
    }

    fn kernel(&self, work: &Work, launch: &Launch) -> Result<()> {
        let function = self.function_of(launch.kernel())?;
        function.compiled.entry.require_within_bounds(launch)?;
        function.allow_shared_bytes(launch.kernel().name(), launch.shape().shared_bytes)?;
        let id = launches::id(work, launch);
        let mut launch_info = self.launch_info(id, launch);
        // The driver takes a pointer to each address, so they need a place of their own.
        let mut addresses = Vec::with_capacity(launch.args().len());
        for arg in launch.args() {
            addresses.push(match arg {
                Arg::Buffer(buffer) => self.gpu.address(buffer)?,
                Arg::Value(_) => 0,
            });
        }
        let mut parameters = Vec::with_capacity(addresses.len() + 1);
        for (arg, address) in launch.args().iter().zip(&addresses) {
            parameters.push(match arg {
                Arg::Buffer(_) => parameter(address),
                Arg::Value(value) => value.bytes().as_ptr().cast_mut().cast(),
            });
        }
        parameters.push(launch_info.as_mut_ptr().cast());
        let shape = launch.shape();
        let grid =
            Grid { blocks: shape.grid, threads: shape.block, shared_bytes: shape.shared_bytes };
        let settings = Settings { tag: id, ..self.cuda.settings };
        // SAFETY: the launch fits the kernel's slots, and loading found that the entry does too.
        unsafe { self.launch(function, grid, &settings, &mut parameters) }
    }

    /// The code that this GPU loaded for `kernel`.
    fn function_of<'k>(&self, kernel: &'k Kernel) -> Result<&'k Function> {
        let name = kernel.name();
        if kernel.cuda_source().is_none() {
            return Err(Error::Unsupported(format!("kernel `{name}` runs only on the CPU")));
        }
        match kernel.loaded().and_then(|loaded| loaded.downcast_ref::<Function>()) {
            Some(function) if ptr::eq(function.gpu, self.gpu) => Ok(function),
            _ => Err(on_another_device(&format!("kernel `{name}`"))),
        }
    }

    /// A kernel's last parameter: an `ScrCudaLaunch`, then an `ScrCudaExtent` for each argument.
    fn launch_info(&self, id: u64, launch: &Launch) -> Vec<u64> {
        let shape = launch.shape();
        let header = ScrCudaLaunch {
            envs: shape.envs as u64,
            threads_per_env: shape.threads_per_env as u64,
            fault: self.cuda.faults.address(),
            id,
        };
        let mut words: Vec<u64> = bytemuck::cast_slice(&[header]).to_vec();
        for arg in launch.args() {
            let extent = arg.extent();
            let extent = ScrCudaExtent {
                len: extent.len as u64,
                row_len: extent.row_len as u64,
                row_step: extent.row_step as u64,
                writable: extent.writable.into(),
            };
            words.extend(bytemuck::cast_slice(&[extent]));
        }
        words
    }
}
