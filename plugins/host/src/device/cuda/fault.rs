//! Turns what a GPU thread reports into the error that the CPU would give.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::LazyLock;

use bytemuck::Zeroable;
use cudarc::driver::sys::CUstream;
use parking_lot::Mutex;
use scrutineer_sdk::abi::{FailedThread, Failure, ScrCudaFault, SourceLine};

use super::driver::call;
use super::gpu::Gpu;
use super::memory::Memory;
use crate::device::Work;
use crate::scope::{Code, ToCode};
use crate::{Error, Result, Site};

/// What a fault needs to know of the launch that it came from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Launched {
    name: String,
    unit: Option<String>,
    kernel: Option<String>,
    site: Option<Site>,
    threads_per_env: usize,
}

/// The id of each distinct launch. None is forgotten, since a foreign graph may replay it.
static LAUNCHES: LazyLock<Mutex<HashMap<Launched, u64>>> = LazyLock::new(Mutex::default);

pub(super) fn launch_id(work: &Work, threads_per_env: usize) -> u64 {
    let Code { name, unit, kernel, site, .. } = work.to_code();
    let mut launches = LAUNCHES.lock();
    let next = launches.len() as u64;
    *launches.entry(Launched { name, unit, kernel, site, threads_per_env }).or_insert(next)
}

/// The code and the threads per env of the launch with this id.
fn find_launch(id: u64) -> (Code, usize) {
    let launches = LAUNCHES.lock();
    let Some((launched, _)) = launches.iter().find(|(_, known)| **known == id) else {
        return ("a kernel".to_code(), 1);
    };
    let Launched { name, unit, kernel, site, threads_per_env } = launched.clone();
    (Code { name, unit, method: None, kernel, site }, threads_per_env)
}

/// The record in which a device's kernels report their first failure.
pub(super) struct Faults(Memory);

impl Faults {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Self> {
        let full = || Error::Absent("the GPU's memory is full".to_owned());
        Memory::zeroed(gpu, size_of::<ScrCudaFault>())?.map(Self).ok_or_else(full)
    }

    pub(super) fn address(&self) -> u64 {
        self.0.address
    }

    /// Waits for `stream`, and takes any failure that has been reported.
    ///
    /// # Safety
    /// `stream` must be alive, and its context current.
    pub(super) unsafe fn wait(&self, stream: CUstream) -> Result<()> {
        let mut fault = ScrCudaFault::zeroed();
        let size = size_of::<ScrCudaFault>();
        // SAFETY: the record has that size, and each copy is waited for.
        unsafe {
            // A stream that foreign code is capturing fails here, before a copy could be recorded.
            call!(cuStreamSynchronize(stream))?;
            call!(cuMemcpyDtoHAsync_v2((&raw mut fault).cast(), self.address(), size, stream))?;
            call!(cuStreamSynchronize(stream))?;
            if fault.claimed == 0 {
                return Ok(());
            }
            call!(cuMemsetD8Async(self.address(), 0, size, stream))?;
            call!(cuStreamSynchronize(stream))?;
        }
        Err(describe(&fault))
    }
}

fn describe(fault: &ScrCudaFault) -> Error {
    let (code, threads_per_env) = find_launch(fault.launch);
    let thread = FailedThread {
        env: fault.thread as usize / threads_per_env,
        index: fault.thread as usize % threads_per_env,
        threads_per_env,
    };
    // A GPU thread cannot format, so it leaves a marker in the message for each number.
    let message = text(&fault.message)
        .replace('\x01', &fault.numbers[0].to_string())
        .replace('\x02', &fault.numbers[1].to_string());
    let line = SourceLine { file: text(&fault.file), number: fault.line };
    Error::reported(
        code,
        Failure { is_panic: true, thread: Some(thread), line: Some(line), message },
    )
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}
