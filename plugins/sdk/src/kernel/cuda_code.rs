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
    pub(super) source: Source<'a>,
    pub(super) entry: &'a str,
    pub(super) include_folders: &'a [&'a str],
    pub(super) defines: &'a [&'a str],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Source<'a> {
    Text(&'a str),
    File(&'a str),
}

impl<'a> CudaCode<'a> {
    /// The `__global__` function `entry` of `source`, which NVRTC compiles. Name it as C++ would, as
    /// in `fill`, `terrain::erode` or `scan<128>`.
    ///
    /// # Safety
    /// For any launch that it is given, the code must touch only what its arguments' types grant.
    pub const unsafe fn c(source: &'a str, entry: &'a str) -> Self {
        Self::new(SCR_CUDA_C, Source::Text(source), entry)
    }

    /// As [`c`](Self::c), for the `.cu` file at `path`. The file is read when the plugin is built
    /// for CUDA, and findings name its lines. A relative path starts at the working directory.
    ///
    /// # Safety
    /// For any launch that it is given, the code must touch only what its arguments' types grant.
    pub const unsafe fn file(path: &'a str, entry: &'a str) -> Self {
        Self::new(SCR_CUDA_C, Source::File(path), entry)
    }

    /// The `.entry` called `entry` of the PTX in `source`.
    ///
    /// # Safety
    /// For any launch that it is given, the code must touch only what its arguments' types grant.
    pub const unsafe fn ptx(source: &'a str, entry: &'a str) -> Self {
        Self::new(SCR_CUDA_PTX, Source::Text(source), entry)
    }

    const fn new(language: u32, source: Source<'a>, entry: &'a str) -> Self {
        Self { language, source, entry, include_folders: &[], defines: &[] }
    }

    /// Sets the folders in which `#include` looks, before CUDA's own.
    ///
    /// # Safety
    /// With the headers there, the code must still touch only what its arguments' types grant.
    pub const unsafe fn include_folders(self, folders: &'a [&'a str]) -> Self {
        Self { include_folders: folders, ..self }
    }

    /// Sets macros, each as `NAME` or `NAME=VALUE`.
    ///
    /// # Safety
    /// With these macros, the code must still touch only what its arguments' types grant.
    pub const unsafe fn defines(self, defines: &'a [&'a str]) -> Self {
        Self { defines, ..self }
    }
}
