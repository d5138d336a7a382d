//! Finds the CUDA driver, and turns its results into errors.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use libloading::Library;
use scopeguard::defer;
use scrutineer_emulator::control::{CONTROLS, Controls, Finding};

use super::api::{Api, SUCCESS, Status};
use super::launches;
use crate::scope::ToCode;
use crate::{Error, PluginFailure, Result};

const MIN_VERSION: i32 = 12_000;
pub(super) const OUT_OF_MEMORY: Status = 2;
const STUB_LIBRARY: Status = 34;
const DEVICE_UNAVAILABLE: Status = 46;
const CAPTURE_UNSUPPORTED: Status = 900;
const CAPTURE_INVALIDATED: Status = 901;
/// The errors after which NVIDIA's documentation says that the process must be started again.
const FATAL: [Status; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// The description of what ended the use of the GPU.
static LOST: OnceLock<String> = OnceLock::new();

/// Calls a function of a [`Driver`], giving a `Result<()>`. It needs `unsafe` around it.
macro_rules! call {
    ($driver:expr, $function:ident($($arg:expr),* $(,)?)) => {
        $driver.check(stringify!($function), $driver.api.$function($($arg),*))
    };
}
pub(super) use call;

/// An initialised driver: NVIDIA's, or the emulator.
pub(super) struct Driver {
    pub(super) api: Api,
    /// The CUDA version, such as 12040 for 12.4.
    pub(super) version: i32,
    /// Only the emulator has these.
    pub(super) controls: Option<&'static Controls>,
}

/// The library with this name, unless there is none or it is the emulator. Once that is loaded, it
/// answers to the driver's name.
pub(super) fn open_unless_emulator(name: &str) -> Option<Library> {
    // SAFETY: the system's CUDA driver is trusted.
    let library = unsafe { Library::new(name) }.ok()?;
    controls_of(&library).is_none().then_some(library)
}

fn controls_of(library: &Library) -> Option<&Controls> {
    // SAFETY: only the emulator has this name, for a static of this type.
    unsafe { library.get::<*const Controls>(CONTROLS).ok()?.as_ref() }
}

/// NVIDIA's driver, loaded but not initialised.
pub(super) fn installed_library() -> Option<&'static Library> {
    static LIBRARY: LazyLock<Option<Library>> =
        LazyLock::new(|| open_unless_emulator("libcuda.so.1"));
    LIBRARY.as_ref()
}

/// NVIDIA's driver, or why it cannot be used.
pub(super) fn installed() -> Result<&'static Driver, String> {
    static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(|| {
        let library = installed_library()
            .ok_or("no NVIDIA driver is installed (libcuda.so.1 was not found)")?;
        // SAFETY: the system's CUDA driver is trusted.
        unsafe { Driver::start(library) }.map_err(|error| error.to_string())
    });
    DRIVER.as_ref().map_err(Clone::clone)
}

/// Whether this process's use of the GPU has ended.
pub(super) fn is_lost() -> bool {
    LOST.get().is_some()
}

impl Driver {
    /// # Safety
    /// `library` must be a CUDA driver.
    pub(super) unsafe fn start(library: &'static Library) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let api = unsafe { Api::of(library) };
        let mut driver = Self { api, version: 0, controls: controls_of(library) };
        let mut version = 0;
        // SAFETY: the second call writes one integer.
        driver.admitting(|| unsafe {
            call!(driver, cuInit(0))?;
            call!(driver, cuDriverGetVersion(&mut version))
        })?;
        if version < MIN_VERSION {
            return Err(Error::Absent(format!(
                "the driver is for CUDA {}, and 12 or later is needed",
                version / 1000
            )));
        }
        driver.version = version;
        Ok(driver)
    }

    pub(super) fn is_emulator(&self) -> bool {
        self.controls.is_some()
    }

    /// Runs `body`. If this is the emulator, the calling thread sees its device meanwhile.
    pub(super) fn admitting<T>(&self, body: impl FnOnce() -> T) -> T {
        let Some(controls) = self.controls else { return body() };
        let was_admitted = (controls.admit_thread)(true);
        defer! { (controls.admit_thread)(was_admitted); }
        body()
    }

    /// Fails if this process can no longer use the driver. The emulator is never lost.
    pub(super) fn require_usable(&self) -> Result<()> {
        match LOST.get() {
            Some(cause) if !self.is_emulator() => Err(Error::DeviceLost(cause.clone())),
            _ => Ok(()),
        }
    }

    /// Ends this process's use of the GPU, and gives the first cause of that.
    pub(super) fn lose(&self, cause: String) -> String {
        if self.is_emulator() { cause } else { LOST.get_or_init(|| cause).clone() }
    }

    pub(super) fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == SUCCESS { Ok(()) } else { Err(self.error(call, status)) }
    }

    fn error(&self, call: &'static str, status: Status) -> Error {
        if let Some(finding) = self.take_finding() {
            return launches::error_of(finding);
        }
        match status {
            CAPTURE_UNSUPPORTED => Error::DuringCapture(call),
            CAPTURE_INVALIDATED => Error::CaptureInvalidated,
            STUB_LIBRARY => Error::Absent(
                "the libcuda that was found is the toolkit's stub, which is only for linking: \
                 take its `stubs` folder out of LD_LIBRARY_PATH"
                    .to_owned(),
            ),
            DEVICE_UNAVAILABLE => Error::Absent(
                "the GPU is busy, as when it is in exclusive-process mode and another process has \
                 it: wait for that process, or use one worker"
                    .to_owned(),
            ),
            OUT_OF_MEMORY => Error::Absent(format!(
                "the GPU's memory is full, so {call} failed: stop other programs that use it, or \
                 use fewer workers"
            )),
            _ if FATAL.contains(&status) => Error::Plugin {
                code: Box::new("a kernel".to_code()),
                failure: Box::new(PluginFailure::GpuFault(self.lose(self.describe(status)))),
            },
            _ => Error::Driver { call, cause: self.describe(status) },
        }
    }

    fn take_finding(&self) -> Option<Finding> {
        let mut finding = Finding::default();
        (self.controls?.take_finding)(&mut finding).then_some(finding)
    }

    fn describe(&self, status: Status) -> String {
        let mut name = ptr::null();
        let mut meaning = ptr::null();
        // SAFETY: each call leaves null, or writes a pointer to a static string.
        let texts = unsafe {
            self.api.cuGetErrorName(status, &mut name);
            self.api.cuGetErrorString(status, &mut meaning);
            (text(name), text(meaning))
        };
        match texts {
            (Some(name), Some(meaning)) => format!("{name}: {meaning}"),
            _ => format!("error {status}, which the driver has no name for"),
        }
    }
}

/// # Safety
/// `text` must be null or a terminated string.
unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: passed on from the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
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
