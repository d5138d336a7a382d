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
use crate::device::{Arg, Buffer, CudaSource, Language, Launch, Op, Transfer, Value, Work};
use crate::{Error, Result};

const BLOCK: u32 = 256;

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

fn pointer<T>(value: &T) -> *mut c_void {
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
        let ([gx, gy, gz], [bx, by, bz], parameters) = (grid, block, parameters.as_mut_ptr());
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
                0,
                self.stream,
                parameters,
                ptr::null_mut()
            ))
        }
    }

    fn kernel(&self, work: &Work, launch: &Launch) -> Result<()> {
        let (kernel, shape) = (launch.kernel(), launch.shape());
        if kernel.cuda_source().is_none() {
            return Err(Error::Unsupported(format!(
                "kernel `{}` runs only on the CPU",
                kernel.name()
            )));
        }
        let function = kernel.loaded().and_then(|loaded| loaded.downcast_ref::<Function>());
        let function = function.filter(|function| ptr::eq(function.gpu, self.gpu));
        let function =
            function.ok_or_else(|| on_another_device(&format!("kernel `{}`", kernel.name())))?;

        let (envs, threads_per_env) = (shape.envs as u64, shape.threads_per_env as u64);
        let id = fault::launch_id(work, shape.threads_per_env);
        let header = ScrCudaLaunch { envs, threads_per_env, fault: self.faults.address(), id };
        let mut last: Vec<u64> = bytemuck::cast_slice(&[header]).to_vec();
        let mut addresses = Vec::with_capacity(launch.args().len());
        for arg in launch.args() {
            let (sizes, writable) = arg.extent();
            let [len, row_len, row_step] = sizes.map(|size| size as u64);
            last.extend(bytemuck::cast_slice(&[ScrCudaExtent {
                len,
                row_len,
                row_step,
                writable: writable.into(),
            }]));
            addresses.push(if let Arg::Buffer(buffer) = arg {
                self.gpu.address(buffer)?
            } else {
                0
            });
        }
        let parameter = |(arg, address): (&Arg, &u64)| match arg {
            Arg::Buffer(_) => pointer(address),
            Arg::Value(value) => pointer(&value.bytes()[0]),
        };
        let mut parameters: Vec<_> = launch.args().iter().zip(&addresses).map(parameter).collect();
        parameters.push(last.as_mut_ptr().cast());
        // SAFETY: the launch fits the kernel's slots, and loading found that the entry does too.
        unsafe { self.launch(function, shape.grid, shape.block, &mut parameters) }
    }

    fn copy(&self, copy: &Transfer) -> Result<()> {
        let (to, from) = (self.gpu.address(copy.to())?, self.gpu.address(copy.from())?);
        let Some(mask) = copy.mask() else {
            // SAFETY: a transfer's buffers have one size, and do not overlap.
            return unsafe {
                call!(cuMemcpyDtoDAsync_v2(to, from, copy.to().byte_len(), self.stream))
            };
        };
        let (mask, row_bytes) = (self.gpu.address(mask)?, copy.to().row_bytes() as u64);
        let period = copy.from().byte_len() as u64;
        let rest = [pointer(&from), pointer(&mask), pointer(&row_bytes), pointer(&period)];
        self.for_each_word(&self.own.copy_rows, copy.to(), from | row_bytes, &rest)
    }

    fn fill(&self, buffer: &Buffer, value: &Value) -> Result<()> {
        let (mut pattern, period) = ([0_u8; 32], value.bytes().len() as u64);
        pattern[..value.bytes().len()].copy_from_slice(value.bytes());
        self.for_each_word(&self.own.fill, buffer, 0, &[pointer(&pattern), pointer(&period)])
    }

    /// Launches one of our own kernels over `buffer`, in words of 4 bytes if `offsets` allows it.
    fn for_each_word(
        &self,
        function: &Function,
        buffer: &Buffer,
        offsets: u64,
        rest: &[*mut c_void],
    ) -> Result<()> {
        let (to, bytes) = (self.gpu.address(buffer)?, buffer.byte_len() as u64);
        let width: u64 = if (to | bytes | offsets).is_multiple_of(4) { 4 } else { 1 };
        let words = bytes / width;
        let mut parameters = [&[pointer(&to), pointer(&words), pointer(&width)], rest].concat();
        // SAFETY: both kernels take these three and then `rest`, and stay within `words`.
        unsafe {
            self.launch(
                function,
                [words.div_ceil(BLOCK.into()) as u32, 1, 1],
                [BLOCK, 1, 1],
                &mut parameters,
            )
        }
    }
}
