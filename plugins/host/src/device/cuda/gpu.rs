//! One GPU: its primary context, its loaded code, and when its resources may be released.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute};
use parking_lot::Mutex;

use super::compile::Compiler;
use super::driver::{self, Shared, call};
use crate::device::CudaSource;
use crate::{Error, Result};

/// A loaded entry. Code is never unloaded, so a foreign graph may hold it for ever.
pub(super) struct Function {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: Shared<sys::CUfunc_st>,
    /// The size of each parameter.
    pub(super) parameters: Vec<usize>,
}

type Release = Box<dyn FnOnce() + Send>;

pub(super) struct Gpu {
    pub(super) context: Shared<sys::CUctx_st>,
    architecture: u32,
    compiler: Compiler,
    functions: Mutex<HashMap<CudaSource, Arc<Function>>>,
    /// The captures that are open, and the releases that wait for there to be none.
    postponed: Mutex<(usize, Vec<Release>)>,
}

/// The device with this ordinal, its architecture and a compiler for it; or why it cannot be used.
pub(super) fn probe(ordinal: usize) -> Result<(sys::CUdevice, u32, Compiler), String> {
    let version = driver::driver()?.version;
    let (mut count, mut device, mut major, mut minor) = (0, 0, 0, 0);
    // SAFETY: each call writes one integer.
    unsafe { call!(cuDeviceGetCount(&mut count)) }.map_err(|error| error.to_string())?;
    if ordinal >= count as usize {
        return Err(format!("the driver has {count} GPUs, and so none with ordinal {ordinal}"));
    }
    // SAFETY: as above.
    let mut query = || unsafe {
        call!(cuDeviceGet(&mut device, ordinal as i32))?;
        call!(cuDeviceGetAttribute(
            &mut major,
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            device
        ))?;
        call!(cuDeviceGetAttribute(
            &mut minor,
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            device
        ))?;
        Compiler::for_driver(version as u32 / 1000)
    };
    let compiler = query().map_err(|error| error.to_string())?;
    Ok((device, (10 * major + minor) as u32, compiler))
}

impl Gpu {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut gpus = GPUS.lock();
        if let Some(gpu) = gpus.get(&ordinal) {
            return Ok(gpu);
        }
        let (device, architecture, compiler) = probe(ordinal).map_err(Error::Absent)?;
        let mut context = ptr::null_mut();
        // SAFETY: the device exists. The context is never released.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }
            .map_err(|it| Error::Absent(it.to_string()))?;
        let (functions, postponed) = Default::default();
        let gpu = Self { context: Shared(context), architecture, compiler, functions, postponed };
        Ok(gpus.entry(ordinal).or_insert(Box::leak(Box::new(gpu))))
    }

    /// Runs `calls` with this GPU's context current, and then puts back the thread's own.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        driver::lost().map_or(Ok(()), Err)?;
        // SAFETY: the context lives as long as the process.
        unsafe { call!(cuCtxPushCurrent_v2(self.context.0)) }?;
        // SAFETY: it undoes that push.
        let _leave = scopeguard::guard((), |()| {
            _ = unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) }
        });
        calls()
    }

    /// The same for calls that would otherwise break a capture that foreign code has open on any thread.
    pub(super) fn beside_captures<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(|| {
            let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            // SAFETY: it swaps one of the three modes with the thread's.
            unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
            // SAFETY: it swaps them back.
            let mut swap_back = || _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
            let _restore = scopeguard::guard((), |()| swap_back());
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
        let (mut module, mut raw) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the image is a cubin or terminated PTX, and the entry is a terminated name.
        self.beside_captures(|| unsafe {
            call!(cuModuleLoadData(&mut module, compiled.image.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut raw, module, entry.as_ptr()))
        })?;
        let function = Function { gpu: self, raw: Shared(raw), parameters: compiled.parameters };
        Ok(Arc::clone(self.functions.lock().entry(source.clone()).or_insert(Arc::new(function))))
    }

    /// Runs `record`, during which nothing is released: that could invalidate the capture.
    pub(super) fn while_capturing<T>(&self, record: impl FnOnce() -> T) -> T {
        self.postponed.lock().0 += 1;
        let _end = scopeguard::guard((), |()| {
            self.postponed.lock().0 -= 1;
            self.release(|| {});
        });
        record()
    }

    /// Calls `release` in this GPU's context, as soon as no capture is open.
    pub(super) fn release(&self, release: impl FnOnce() + Send + 'static) {
        let (captures, releases) = &mut *self.postponed.lock();
        releases.push(Box::new(release));
        if *captures == 0 {
            // If the context is lost, so is all that it held.
            let _ = self.beside_captures(|| {
                releases.drain(..).for_each(|release| release());
                Ok(())
            });
        }
    }
}

/// A stream of our own.
pub(super) struct OwnedStream {
    gpu: &'static Gpu,
    pub(super) raw: Shared<sys::CUstream_st>,
}

impl OwnedStream {
    /// A `blocking` stream and the legacy default stream wait for each other.
    pub(super) fn new(gpu: &'static Gpu, blocking: bool) -> Result<Self> {
        use sys::CUstream_flags::{CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING};
        let (mut raw, flags) =
            (ptr::null_mut(), if blocking { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING });
        // SAFETY: it writes one handle.
        gpu.enter(|| unsafe { call!(cuStreamCreate(&mut raw, flags as u32)) })?;
        Ok(Self { gpu, raw: Shared(raw) })
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: nothing uses the stream after this. The driver lets its work finish.
        self.gpu.release(move || _ = unsafe { sys::cuStreamDestroy_v2({ raw }.0) });
    }
}
