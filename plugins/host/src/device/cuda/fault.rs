//! Turns what a GPU thread reports into the error that the CPU would give.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::LazyLock;

use bytemuck::Zeroable;
use cudarc::driver::sys::CUstream;
use parking_lot::Mutex;
use scrutineer_sdk::abi::ScrCudaFault;

use super::driver::call;
use super::gpu::Gpu;
use super::memory::Memory;
use crate::device::Work;
use crate::{Error, Result};

/// A launch in words, and its threads per env.
type Description = (String, usize);

/// The id of each distinct launch. A foreign graph may replay one at any time, so none is forgotten.
static LAUNCHES: LazyLock<Mutex<HashMap<Description, u64>>> = LazyLock::new(Mutex::default);

pub(super) fn launch_id(work: &Work, threads_per_env: usize) -> u64 {
    let mut launches = LAUNCHES.lock();
    let next = launches.len() as u64;
    *launches.entry((work.to_string(), threads_per_env)).or_insert(next)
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
        let (mut fault, size) = (ScrCudaFault::zeroed(), size_of::<ScrCudaFault>());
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
    let launch = LAUNCHES
        .lock()
        .iter()
        .find(|(_, id)| **id == fault.launch)
        .map(|(launch, _)| launch.clone());
    let (code, threads) = launch.unwrap_or(("a kernel".to_owned(), 1));
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    let [first, second] = fault.numbers.map(|number| number.to_string());
    let cause = text(&fault.message).replace('\x01', &first).replace('\x02', &second);
    let place = scrutineer_sdk::abi::describe_thread(
        fault.thread as usize / threads,
        fault.thread as usize % threads,
        threads,
    );
    Error::Plugin {
        code,
        message: format!("panicked{place} at {}:{}: {cause}", text(&fault.file), fault.line),
    }
}
