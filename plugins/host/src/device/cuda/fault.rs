//! Turns what a GPU thread reports into the error that the CPU would give.

use std::ffi::CStr;
use std::ptr;

use bytemuck::Zeroable;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUstream};
use parking_lot::Mutex;
use scrutineer_sdk::abi::{FailedThread, Failure, ScrCudaFault, SourceLine};

use super::driver::{Shared, call};
use super::gpu::Gpu;
use super::launches;
use crate::scope::ToCode;
use crate::{Error, Result};

/// Host memory that kernels can write, so that reading it takes no copy. It is never freed.
#[derive(Clone, Copy)]
pub(super) struct Record {
    on_host: Shared<ScrCudaFault>,
    on_device: u64,
}

impl Record {
    fn allocate(gpu: &Gpu) -> Result<Self> {
        let size = size_of::<ScrCudaFault>();
        let mut on_host = ptr::null_mut();
        let mut on_device = 0;
        // SAFETY: each call writes one address.
        gpu.beside_captures(|| unsafe {
            call!(gpu.driver, cuMemHostAlloc(&mut on_host, size, CU_MEMHOSTALLOC_DEVICEMAP))?;
            call!(gpu.driver, cuMemHostGetDevicePointer_v2(&mut on_device, on_host, 0))
        })?;
        Ok(Self { on_host: Shared(on_host.cast()), on_device })
    }

    fn clear(self) {
        // SAFETY: the memory has the size of a fault, and is aligned for any type.
        unsafe { self.on_host.0.write_volatile(ScrCudaFault::zeroed()) }
    }

    fn take(self) -> Option<ScrCudaFault> {
        let fault = self.on_host.0;
        // SAFETY: the memory is never freed, and any bytes are a fault.
        let fault = unsafe {
            if (&raw const (*fault).claimed).read_volatile() == 0 {
                return None;
            }
            fault.read_volatile()
        };
        self.clear();
        Some(fault)
    }
}

/// Where a device's kernels report their first failure.
pub(super) struct Faults {
    gpu: &'static Gpu,
    record: Record,
    /// A failure of a stream that was dropped. The lock also guards the record.
    unreported: Mutex<Option<Error>>,
}

impl Faults {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Self> {
        let spare = gpu.spare_records.lock().pop();
        let record = spare.map_or_else(|| Record::allocate(gpu), Ok)?;
        record.clear();
        Ok(Self { gpu, record, unreported: Mutex::default() })
    }

    pub(super) fn address(&self) -> u64 {
        self.record.on_device
    }

    /// Keeps `error` for the next wait.
    pub(super) fn report_later(&self, error: Error) {
        self.unreported.lock().get_or_insert(error);
    }

    /// Waits for `stream`, and takes any failure that has been reported.
    ///
    /// # Safety
    /// `stream` must be alive, and its context current.
    pub(super) unsafe fn wait(&self, stream: CUstream) -> Result<()> {
        // SAFETY: passed on from the caller.
        let waited = unsafe { call!(self.gpu.driver, cuStreamSynchronize(stream)) };
        waited.and(self.take())
    }

    /// Takes any failure that has been reported.
    pub(super) fn take(&self) -> Result<()> {
        let mut unreported = self.unreported.lock();
        let recorded = self.record.take().map(|fault| describe(&fault));
        unreported.take().or(recorded).map_or(Ok(()), Err)
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        self.gpu.spare_records.lock().push(self.record);
    }
}

fn describe(fault: &ScrCudaFault) -> Error {
    let (code, threads_per_env) = match launches::find(fault.launch) {
        Some(launched) => (launched.code, launched.threads_per_env),
        None => ("a kernel".to_code(), 1),
    };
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
