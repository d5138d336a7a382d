//! One GPU: its primary context, its loaded code, and when its resources may be released.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use parking_lot::Mutex;
use scopeguard::defer;

use super::compile::Compiler;
use super::driver::{self, Shared, call};
use crate::device::CudaSource;
use crate::{Error, Result};

/// A loaded entry. Code is never unloaded, so a foreign graph may hold it for ever.
pub(super) struct Function {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: Shared<sys::CUfunc_st>,
    pub(super) parameter_sizes: Vec<usize>,
}

pub(super) struct Gpu {
    pub(super) context: Shared<sys::CUctx_st>,
    /// The compute capability, such as 90 for 9.0.
    architecture: u32,
    compiler: Compiler,
    functions: Mutex<HashMap<CudaSource, Arc<Function>>>,
    postponed: Mutex<Postponed>,
}

/// The releases that wait until no capture is open.
#[derive(Default)]
struct Postponed {
    open_captures: usize,
    releases: Vec<Box<dyn FnOnce() + Send>>,
}

/// A GPU that can be used, and has no context yet.
pub(super) struct Usable {
    device: sys::CUdevice,
    architecture: u32,
    compiler: Compiler,
}

/// Finds the GPU with this ordinal and a compiler for it, or says why it cannot be used.
pub(super) fn probe(ordinal: usize) -> Result<Usable, String> {
    let version = driver::driver()?.version;
    let mut count = 0;
    // SAFETY: the call writes one integer.
    unsafe { call!(cuDeviceGetCount(&mut count)) }.map_err(|error| error.to_string())?;
    if ordinal >= count as usize {
        return Err(format!("the driver has {count} GPUs, and so none with ordinal {ordinal}"));
    }
    query(ordinal, version as u32 / 1000).map_err(|error| error.to_string())
}

fn query(ordinal: usize, driver_major: u32) -> Result<Usable> {
    let mut device = 0;
    // SAFETY: the call writes one integer.
    unsafe { call!(cuDeviceGet(&mut device, ordinal as i32)) }?;
    let major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let compiler = Compiler::for_driver(driver_major)?;
    Ok(Usable { device, architecture: (10 * major + minor) as u32, compiler })
}

fn attribute(device: sys::CUdevice, attribute: sys::CUdevice_attribute) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the call writes one integer.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }?;
    Ok(value)
}

impl Gpu {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut gpus = GPUS.lock();
        if let Some(gpu) = gpus.get(&ordinal) {
            return Ok(gpu);
        }
        let Usable { device, architecture, compiler } = probe(ordinal).map_err(Error::Absent)?;
        let mut context = ptr::null_mut();
        // SAFETY: the device exists. The context is never released.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }
            .map_err(|error| Error::Absent(error.to_string()))?;
        let gpu = &*Box::leak(Box::new(Self {
            context: Shared(context),
            architecture,
            compiler,
            functions: Mutex::default(),
            postponed: Mutex::default(),
        }));
        gpus.insert(ordinal, gpu);
        Ok(gpu)
    }

    /// Runs `calls` with this GPU's context current, and then puts back the thread's own.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(lost) = driver::lost() {
            return Err(lost);
        }
        // SAFETY: the context lives as long as the process.
        unsafe { call!(cuCtxPushCurrent_v2(self.context.0)) }?;
        defer! {
            // SAFETY: it undoes the push above.
            let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
        calls()
    }

    /// Runs `calls` in this GPU's context, in a mode in which they cannot break a capture that
    /// foreign code has open on any thread.
    pub(super) fn beside_captures<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(|| {
            let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: it swaps one of the three modes with the thread's.
            unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
            defer! {
                // SAFETY: it swaps the two modes back.
                let _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
            }
            calls()
        })
    }

    /// Compiles and loads `source`, once for the process.
    pub(super) fn function(
        &'static self,
        kernel: &str,
        source: &CudaSource,
    ) -> Result<Arc<Function>> {
        if let Some(function) = self.functions.lock().get(source) {
            return Ok(Arc::clone(function));
        }
        let compiled = self.compiler.compile(kernel, source, self.architecture)?;
        let entry = CString::new(&*source.entry).unwrap_or_default();
        let mut module = ptr::null_mut();
        let mut raw = ptr::null_mut();
        // SAFETY: the image is a cubin or terminated PTX, and the entry is a terminated name.
        self.beside_captures(|| unsafe {
            call!(cuModuleLoadData(&mut module, compiled.image.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut raw, module, entry.as_ptr()))
        })?;
        let function =
            Function { gpu: self, raw: Shared(raw), parameter_sizes: compiled.parameter_sizes };
        // Another thread may have loaded this source meanwhile. Its function then stands.
        let mut functions = self.functions.lock();
        Ok(Arc::clone(functions.entry(source.clone()).or_insert(Arc::new(function))))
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
        gpu.enter(|| unsafe { call!(cuStreamCreate(&mut raw, flags as u32)) })?;
        Ok(Self { gpu, raw: Shared(raw) })
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: nothing uses the stream after this. The driver lets its work finish.
        self.gpu.release(move || _ = unsafe { sys::cuStreamDestroy_v2(raw.get()) });
    }
}
