//! The driver's errors, with their names.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::{Out, Status, thread};
use crate::control::{Fault, Finding, Text};

pub(super) type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($variant:ident = $code:literal, $name:literal, $meaning:literal;)*) => {
        /// The values of `CUresult` that the emulator gives.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Error {
            $($variant = $code,)*
        }

        /// The name and the meaning of a status.
        fn describe(status: Status) -> Option<(&'static CStr, &'static CStr)> {
            match status {
                0 => Some((c"CUDA_SUCCESS", c"no error")),
                $($code => Some(($name, $meaning)),)*
                _ => None,
            }
        }
    };
}

errors! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"an argument is not valid";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"the emulated device has no room";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"there is no GPU";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"no device has this ordinal";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"no valid context is current";
    UnsupportedLimit = 215, c"CUDA_ERROR_UNSUPPORTED_LIMIT", c"the device has no such limit";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the text is not valid PTX";
    FileNotFound = 301, c"CUDA_ERROR_FILE_NOT_FOUND", c"the file cannot be read";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"the handle names nothing that is alive";
    IllegalState = 401, c"CUDA_ERROR_ILLEGAL_STATE", c"the call does not fit the present state";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"nothing has this name";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"the work has yet to finish";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"a kernel went outside its memory";
    LaunchTimeout = 702, c"CUDA_ERROR_LAUNCH_TIMEOUT", c"a kernel used up its budget of steps";
    Assert = 710, c"CUDA_ERROR_ASSERT", c"a kernel trapped, or failed an assertion";
    AlreadyRegistered = 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
        c"some of this memory is registered already";
    NotRegistered = 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"this memory is not registered";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"a kernel made a misaligned access";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"the emulator found a fault in a kernel";
    NotPermitted = 800, c"CUDA_ERROR_NOT_PERMITTED", c"a host function may not call the driver";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"the emulator does not support this";
    CaptureUnsupported = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
        c"the call is not allowed during a capture";
    CaptureInvalidated = 901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
        c"an earlier error has invalidated the capture";
    CaptureMerge = 902, c"CUDA_ERROR_STREAM_CAPTURE_MERGE", c"the call would merge two captures";
    CaptureUnmatched = 903, c"CUDA_ERROR_STREAM_CAPTURE_UNMATCHED",
        c"the capture began on another stream";
    CaptureUnjoined = 904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED",
        c"the capture has work that its first stream has not waited for";
    CaptureIsolation = 905, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
        c"captured work cannot wait for work outside the capture";
    CaptureImplicit = 906, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
        c"the legacy stream would wait for a stream that is capturing";
    CapturedEvent = 907, c"CUDA_ERROR_CAPTURED_EVENT", c"the event was last recorded in a capture";
    CaptureWrongThread = 908, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD",
        c"the capture began on another thread";
    Unknown = 999, c"CUDA_ERROR_UNKNOWN", c"the emulator has a bug";
}

/// Keeps `finding` for the calling thread to take, and gives the error that stands for it.
pub(super) fn report(finding: &Finding) -> Error {
    thread::keep_finding(finding);
    match finding.fault {
        Fault::Unsupported => Error::NotSupported,
        Fault::Stray => Error::IllegalAddress,
        Fault::Misaligned => Error::MisalignedAddress,
        Fault::Race | Fault::Sync | Fault::Unset | Fault::Suspect => Error::LaunchFailed,
        Fault::Endless => Error::LaunchTimeout,
        Fault::Trap => Error::Assert,
    }
}

/// A finding that has no line and no thread.
pub(super) fn plain_finding(fault: Fault, message: &str) -> Box<Finding> {
    Box::new(Finding { fault, message: Text::new(message), thread: u64::MAX, ..Finding::default() })
}

/// Reports something that the emulator does not do.
pub(super) fn refuse(message: &str) -> Error {
    let mut finding = plain_finding(Fault::Unsupported, message);
    finding.tag = thread::settings().tag;
    report(&finding)
}

fn give_text(text: Option<&'static CStr>, out: Out<*const c_char>) -> Status {
    let stored = out.set(text.map_or(ptr::null(), CStr::as_ptr));
    if stored.is_ok() && text.is_some() { 0 } else { Error::InvalidValue as Status }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Status {
    give_text(describe(status).map(|(name, _)| name), name)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGetErrorString(status: Status, meaning: Out<*const c_char>) -> Status {
    give_text(describe(status).map(|(_, meaning)| meaning), meaning)
}
