//! Enqueues one step of work on a CUDA stream.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use scrutineer_sdk::abi::{ScrCudaExtent, ScrCudaLaunch};

use super::driver::call;
use super::fault::{self, Faults};
use super::gpu::{Function, Gpu};
use super::on_another_device;
use crate::device::{Arg, Buffer, CudaSource, Kernel, Language, Launch, Op, Transfer, Value, Work};
use crate::{Error, Result};

/// The threads in a block of the host's own kernels.
const BLOCK: u32 = 256;

/// The source of one of the host's own kernels.
pub(super) fn own_source(text: &'static str, entry: &'static str) -> CudaSource {
    CudaSource { language: Language::C, text: Cow::Borrowed(text), entry: Cow::Borrowed(entry) }
}

/// The kernels behind fills and masked copies.
pub(super) struct OwnKernels {
    fill: Arc<Function>,
    copy_rows: Arc<Function>,
}

impl OwnKernels {
    pub(super) fn load(gpu: &'static Gpu) -> Result<Self> {
        let load = |entry| gpu.function(entry, &own_source(include_str!("kernels.cu"), entry));
        Ok(Self { fill: load("fill")?, copy_rows: load("copy_rows")? })
    }
}

/// A stream whose context is current, for as long as this lives.
pub(super) struct Target<'a> {
    pub(super) gpu: &'static Gpu,
    pub(super) stream: CUstream,
    pub(super) faults: &'a Faults,
    pub(super) own: &'a OwnKernels,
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

    /// # Safety
    /// `parameters` must point to what the function takes, and that must be safe for it to run on.
    pub(super) unsafe fn launch(
        &self,
        function: &Function,
        grid: [u32; 3],
        block: [u32; 3],
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let [gx, gy, gz] = grid;
        let [bx, by, bz] = block;
        let shared_bytes = 0;
        // SAFETY: passed on from the caller. The driver copies the parameters during the call.
        unsafe {
            call!(cuLaunchKernel(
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
            ))
        }
    }

    fn kernel(&self, work: &Work, launch: &Launch) -> Result<()> {
        let function = self.function_of(launch.kernel())?;
        let mut launch_info = self.launch_info(work, launch);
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
        // SAFETY: the launch fits the kernel's slots, and loading found that the entry does too.
        unsafe { self.launch(function, shape.grid, shape.block, &mut parameters) }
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
    fn launch_info(&self, work: &Work, launch: &Launch) -> Vec<u64> {
        let shape = launch.shape();
        let header = ScrCudaLaunch {
            envs: shape.envs as u64,
            threads_per_env: shape.threads_per_env as u64,
            fault: self.faults.address(),
            id: fault::launch_id(work, shape.threads_per_env),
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

    fn copy(&self, copy: &Transfer) -> Result<()> {
        let to = self.gpu.address(copy.to())?;
        let from = self.gpu.address(copy.from())?;
        let Some(mask) = copy.mask() else {
            let bytes = copy.to().byte_len();
            // SAFETY: a transfer's buffers have one size, and do not overlap.
            return unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream)) };
        };
        let mask = self.gpu.address(mask)?;
        let row_bytes = copy.to().row_bytes() as u64;
        let period = copy.from().byte_len() as u64;
        let rest = [parameter(&from), parameter(&mask), parameter(&row_bytes), parameter(&period)];
        self.launch_over(&self.own.copy_rows, copy.to(), &[from, row_bytes], &rest)
    }

    fn fill(&self, buffer: &Buffer, value: &Value) -> Result<()> {
        let element = value.bytes();
        let mut pattern = [0_u8; 32];
        pattern[..element.len()].copy_from_slice(element);
        let period = element.len() as u64;
        self.launch_over(&self.own.fill, buffer, &[], &[parameter(&pattern), parameter(&period)])
    }

    /// Launches one of the host's own kernels with a thread for each word of `buffer`. A word has 4
    /// bytes if the buffer and all `offsets` are aligned to that, and otherwise 1.
    fn launch_over(
        &self,
        function: &Function,
        buffer: &Buffer,
        offsets: &[u64],
        rest: &[*mut c_void],
    ) -> Result<()> {
        let to = self.gpu.address(buffer)?;
        let bytes = buffer.byte_len() as u64;
        let is_aligned = [to, bytes].iter().chain(offsets).all(|offset| offset.is_multiple_of(4));
        let width: u64 = if is_aligned { 4 } else { 1 };
        let words = bytes / width;
        let blocks = words.div_ceil(BLOCK.into()) as u32;
        let mut parameters = vec![parameter(&to), parameter(&words), parameter(&width)];
        parameters.extend(rest);
        // SAFETY: both kernels take these three and then `rest`, and stay within `words`.
        unsafe { self.launch(function, [blocks, 1, 1], [BLOCK, 1, 1], &mut parameters) }
    }
}
