//! Finds the CUDA driver, and turns its results into errors.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys;
use libloading::Library;

use crate::scope::ToCode;
use crate::{Error, PluginFailure, Result};

const MIN_VERSION: i32 = 12_000;
pub(super) const OUT_OF_MEMORY: u32 = 2;
const CAPTURE_UNSUPPORTED: u32 = 900;
const CAPTURE_INVALIDATED: u32 = 901;
/// The errors after which NVIDIA's documentation says that the process must be started again.
const FATAL: [u32; 12] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810];

/// The description of the fault that ended the use of the GPU.
static LOST: OnceLock<String> = OnceLock::new();

/// Calls a function of `cudarc::driver::sys`, giving a `Result<()>`. It needs `unsafe` around it.
macro_rules! call {
    ($function:ident($($arg:expr),* $(,)?)) => {
        $crate::device::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($arg),*))
    };
}
pub(super) use call;

pub(super) struct Driver {
    pub(super) library: Library,
    /// The CUDA version, such as 12040 for 12.4.
    pub(super) version: i32,
}

/// The initialised driver, or why there is none. cudarc panics on a missing library or symbol, so
/// nothing may call it unless this has succeeded.
pub(super) fn driver() -> Result<&'static Driver, String> {
    static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(|| {
        // SAFETY: the system's CUDA driver is trusted.
        let library = unsafe { Library::new("libcuda.so.1") }
            .map_err(|_| "no NVIDIA driver is installed (libcuda.so.1 was not found)".to_owned())?;
        let mut version = 0;
        // SAFETY: every driver has these two.
        unsafe { call!(cuDriverGetVersion(&mut version)).and_then(|()| call!(cuInit(0))) }
            .map_err(|error| error.to_string())?;
        if version < MIN_VERSION {
            return Err(format!(
                "the driver is for CUDA {}, and 12 or later is needed",
                version / 1000
            ));
        }
        Ok(Driver { library, version })
    });
    DRIVER.as_ref().map_err(Clone::clone)
}

/// The fault that ended this process's use of the GPU, if one has.
pub(super) fn lost() -> Option<Error> {
    LOST.get().cloned().map(Error::DeviceLost)
}

pub(super) fn check(call: &'static str, result: sys::CUresult) -> Result<()> {
    match result as u32 {
        0 => Ok(()),
        CAPTURE_UNSUPPORTED => Err(Error::DuringCapture(call)),
        CAPTURE_INVALIDATED => Err(Error::CaptureInvalidated),
        code if FATAL.contains(&code) => {
            let cause = LOST.get_or_init(|| describe(result));
            Err(Error::Plugin {
                code: Box::new("a kernel".to_code()),
                failure: Box::new(PluginFailure::GpuFault(cause.clone())),
            })
        }
        _ => Err(Error::Driver { call, cause: describe(result) }),
    }
}

fn describe(result: sys::CUresult) -> String {
    let mut name = ptr::null();
    let mut meaning = ptr::null();
    // SAFETY: each call writes null or a pointer to a static string.
    unsafe {
        let _ = sys::cuGetErrorName(result, &mut name);
        let _ = sys::cuGetErrorString(result, &mut meaning);
        format!("{}: {}", text_or_unknown(name), text_or_unknown(meaning))
    }
}

/// # Safety
/// `text` must be null or a terminated string.
unsafe fn text_or_unknown(text: *const c_char) -> String {
    if text.is_null() {
        return "?".to_owned();
    }
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// A handle of the driver's, which may be used from any thread.
#[derive(Debug)]
pub(super) struct Shared<T>(pub(super) *mut T);

impl<T> Shared<T> {
    /// The raw handle. A closure that calls this captures the whole `Shared`, and so stays `Send`.
    pub(super) fn get(self) -> *mut T {
        self.0
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

// SAFETY: the pointer is an opaque handle, and the driver API is thread-safe.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: the pointer is an opaque handle, and the driver API is thread-safe.
unsafe impl<T> Sync for Shared<T> {}
