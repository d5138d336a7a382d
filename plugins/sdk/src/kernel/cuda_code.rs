//! Hand-written code for the GPU.

use crate::raw::{SCR_CUDA_C, SCR_CUDA_PTX};

/// A kernel in CUDA C++ or PTX, for [`Builder::cuda`](crate::Builder::cuda) and
/// [`Builder::cuda_with_twin`](crate::Builder::cuda_with_twin).
///
/// The entry takes a pointer to the start of each buffer, and each value as it is, in the order of
/// the kernel's arguments. It may take a [`ScrCudaLaunch`](crate::abi::ScrCudaLaunch) after them.
/// The grid may have more threads than the launch asked for.
#[derive(Clone, Copy, Debug)]
pub struct CudaCode<'a> {
    pub(super) language: u32,
    pub(super) source: &'a str,
    pub(super) entry: &'a str,
}

impl<'a> CudaCode<'a> {
    /// The `extern "C" __global__` function `entry` of `source`, which NVRTC compiles.
    ///
    /// # Safety
    /// For any launch that it is given, the code must touch only what its arguments' types grant.
    pub const unsafe fn c(source: &'a str, entry: &'a str) -> Self {
        Self { language: SCR_CUDA_C, source, entry }
    }

    /// The `.entry` called `entry` of the PTX in `source`.
    ///
    /// # Safety
    /// For any launch that it is given, the code must touch only what its arguments' types grant.
    pub const unsafe fn ptx(source: &'a str, entry: &'a str) -> Self {
        Self { language: SCR_CUDA_PTX, source, entry }
    }
}
