//! One GPU, real or emulated: its primary context, and when its resources may be released.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use parking_lot::Mutex;
use scopeguard::defer;

use super::code::Toolchain;
use super::driver::{self, Driver, Shared, call};
use super::emulation;
use super::fault::Record;
use super::functions::Loaded;
use crate::{Error, Result};

pub(super) struct Gpu {
    pub(super) driver: &'static Driver,
    pub(super) context: Shared<sys::CUctx_st>,
    pub(super) toolchain: &'static Toolchain,
    pub(super) loaded: Loaded,
    /// The fault records of devices that are gone. Allocating and freeing one is slow.
    pub(super) spare_records: Mutex<Vec<Record>>,
    /// The bytes that the host has allocated on it.
    pub(super) allocated: AtomicUsize,
    utility_stream: OnceLock<OwnedStream>,
    postponed: Mutex<Postponed>,
}

/// The releases that wait until no capture is open.
#[derive(Default)]
struct Postponed {
    open_captures: usize,
    releases: Vec<Box<dyn FnOnce() + Send>>,
}

/// A real GPU that can be used, and may have no context yet.
pub(super) struct Usable {
    driver: &'static Driver,
    device: sys::CUdevice,
    pub(super) toolchain: &'static Toolchain,
}

/// Finds the GPU with this ordinal and a compiler for it, or says why it cannot be used.
pub(super) fn probe(ordinal: usize) -> Result<Usable, String> {
    let driver = driver::installed()?;
    let mut count = 0;
    // SAFETY: the call writes one integer.
    unsafe { call!(driver, cuDeviceGetCount(&mut count)) }.map_err(|error| error.to_string())?;
    if ordinal >= count as usize {
        return Err(format!("the driver has {count} GPUs, and so none with ordinal {ordinal}"));
    }
    query(driver, ordinal).map_err(|error| error.to_string())
}

fn query(driver: &'static Driver, ordinal: usize) -> Result<Usable> {
    let device = device(driver, ordinal)?;
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the call writes one integer.
        unsafe { call!(driver, cuDeviceGetAttribute(&mut value, attribute, device)) }?;
        Ok::<_, Error>(value as u32)
    };
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let toolchain = Toolchain::for_gpu(driver.version as u32 / 1000, 10 * major + minor)?;
    Ok(Usable { driver, device, toolchain })
}

fn device(driver: &Driver, ordinal: usize) -> Result<sys::CUdevice> {
    let mut device = 0;
    // SAFETY: the call writes one integer.
    unsafe { call!(driver, cuDeviceGet(&mut device, ordinal as i32)) }?;
    Ok(device)
}

impl Gpu {
    /// The real GPU with this ordinal.
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut gpus = GPUS.lock();
        if let Some(gpu) = gpus.get(&ordinal) {
            return Ok(gpu);
        }
        let Usable { driver, device, toolchain } = probe(ordinal).map_err(Error::Absent)?;
        let gpu = &*Box::leak(Box::new(Self::open(driver, device, toolchain)?));
        gpus.insert(ordinal, gpu);
        Ok(gpu)
    }

    /// The one device of the `emulator`.
    pub(super) fn emulated(emulator: &'static Driver) -> Result<&'static Self> {
        static GPU: OnceLock<Result<Gpu>> = OnceLock::new();
        let open = || Self::open(emulator, device(emulator, 0)?, Toolchain::for_emulator());
        GPU.get_or_init(|| emulator.admitting(open)).as_ref().map_err(Clone::clone)
    }

    fn open(
        driver: &'static Driver,
        device: sys::CUdevice,
        toolchain: &'static Toolchain,
    ) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: the device exists. The context is never released.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut context, device)) }
            .map_err(|error| Error::Absent(error.to_string()))?;
        Ok(Self {
            driver,
            context: Shared(context),
            toolchain,
            loaded: Loaded::default(),
            spare_records: Mutex::default(),
            allocated: AtomicUsize::new(0),
            utility_stream: OnceLock::new(),
            postponed: Mutex::default(),
        })
    }

    /// Runs `calls` with this GPU's context current, and then puts back the thread's own.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let driver = self.driver;
        driver.require_usable()?;
        driver.admitting(|| {
            // SAFETY: the context lives as long as the process.
            unsafe { call!(driver, cuCtxPushCurrent_v2(self.context.0)) }?;
            defer! {
                // SAFETY: it undoes the push above.
                unsafe { driver.api.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
            }
            calls()
        })
    }

    /// Runs `calls` in this GPU's context, in a mode in which they cannot break a capture that
    /// foreign code has open on any thread.
    pub(super) fn beside_captures<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(|| {
            let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
            // SAFETY: it swaps one of the three modes with the thread's.
            unsafe { call!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
            defer! {
                // SAFETY: it swaps the two modes back.
                unsafe { self.driver.api.cuThreadExchangeStreamCaptureMode(&mut mode) };
            }
            calls()
        })
    }

    /// Has `enqueue` put work on the stream that prepares new memory, and waits for it.
    pub(super) fn run_now(
        &'static self,
        enqueue: impl FnOnce(sys::CUstream) -> Result<()>,
    ) -> Result<()> {
        self.beside_captures(|| {
            let stream = self.utility_stream()?;
            let enqueued = enqueue(stream);
            // SAFETY: the stream lives as long as the process.
            enqueued.and(unsafe { call!(self.driver, cuStreamSynchronize(stream)) })
        })
    }

    fn utility_stream(&'static self) -> Result<sys::CUstream> {
        if let Some(stream) = self.utility_stream.get() {
            return Ok(stream.raw.0);
        }
        let stream = OwnedStream::new(self, false)?;
        Ok(self.utility_stream.get_or_init(|| stream).raw.0)
    }

    /// Fails if other code that is given `what` would take it to another driver.
    pub(super) fn require_shared_driver(&self, what: &str) -> Result<()> {
        if !self.driver.is_emulator() || emulation::serves_foreign_code() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "it uses {what}, and its own calls would reach the libcuda that is installed here and \
             not the emulator, so it needs a GPU"
        )))
    }

    /// Runs `record`, during which nothing is released: that could invalidate the capture.
    pub(super) fn while_capturing<T>(&self, record: impl FnOnce() -> T) -> T {
        self.postponed.lock().open_captures += 1;
        defer! {
            let mut postponed = self.postponed.lock();
            postponed.open_captures -= 1;
            self.release_unless_capturing(&mut postponed);
        }
        record()
    }

    /// Calls `release` in this GPU's context, as soon as no capture is open.
    pub(super) fn release(&self, release: impl FnOnce() + Send + 'static) {
        let mut postponed = self.postponed.lock();
        postponed.releases.push(Box::new(release));
        self.release_unless_capturing(&mut postponed);
    }

    fn release_unless_capturing(&self, postponed: &mut Postponed) {
        if postponed.open_captures > 0 {
            return;
        }
        // If the context is lost, so is all that it held.
        let _ = self.beside_captures(|| {
            for release in postponed.releases.drain(..) {
                release();
            }
            Ok(())
        });
    }
}

/// A stream that the host created, and destroys when this is dropped.
pub(super) struct OwnedStream {
    gpu: &'static Gpu,
    pub(super) raw: Shared<sys::CUstream_st>,
}

impl OwnedStream {
    /// A `blocking` stream and the legacy default stream wait for each other.
    pub(super) fn new(gpu: &'static Gpu, blocking: bool) -> Result<Self> {
        use sys::CUstream_flags::{CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING};
        let flags = if blocking { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING };
        let mut raw = ptr::null_mut();
        // SAFETY: it writes one handle.
        gpu.enter(|| unsafe { call!(gpu.driver, cuStreamCreate(&mut raw, flags as u32)) })?;
        Ok(Self { gpu, raw: Shared(raw) })
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        let raw = self.raw;
        let api = &self.gpu.driver.api;
        // SAFETY: nothing uses the stream after this. The driver lets its work finish.
        self.gpu.release(move || _ = unsafe { api.cuStreamDestroy_v2(raw.get()) });
    }
}
