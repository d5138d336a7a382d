//! Runs code on a thread that inherits nothing from this one.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::{io, ptr};

/// As much as a main thread has.
const STACK: usize = 8 << 20;

/// A test harness keeps what its threads print in memory, and so would any thread that `std`
/// started for them. This one really writes.
pub(crate) fn bare<T: Send>(body: impl FnOnce() -> T + Send) -> io::Result<T> {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: `bare` passes this type, and waits for this thread.
        unsafe { (*job.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }
    let (mut body, mut result) = (Some(body), None);
    let mut job: &mut dyn FnMut() =
        &mut || result = body.take().map(|it| panic::catch_unwind(AssertUnwindSafe(it)));
    // SAFETY: the attributes are initialised before use, and the thread is joined before `job`
    // ends.
    let status = unsafe {
        let (mut attributes, mut thread) = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_setstacksize(&raw mut attributes, STACK);
        let status = libc::pthread_create(
            &raw mut thread,
            &raw const attributes,
            start,
            (&raw mut job).cast(),
        );
        libc::pthread_attr_destroy(&raw mut attributes);
        if status == 0 { libc::pthread_join(thread, ptr::null_mut()) } else { status }
    };
    Ok(result
        .ok_or(io::Error::from_raw_os_error(status))?
        .unwrap_or_else(|it| panic::resume_unwind(it)))
}
