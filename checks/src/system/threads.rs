//! Runs code on a thread that inherits nothing from this one.

use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::{io, ptr};

use scrutineer_host::scope::Progress;
use scrutineer_host::threads::STACK_BYTES;

/// Runs `body` on a thread that `std` did not start, and waits for it.
///
/// A test harness keeps what its threads print in memory, and so would any thread that `std`
/// started for them. This one really writes.
pub(crate) fn bare<T: Send>(body: impl FnOnce() -> T + Send) -> io::Result<T> {
    let progress = Progress::current();
    let mut body = Some(|| Progress::counting(progress.as_ref(), body));
    let mut outcome = None;
    let status = run_on_pthread(&mut || {
        if let Some(body) = body.take() {
            outcome = Some(panic::catch_unwind(AssertUnwindSafe(body)));
        }
    });
    match outcome {
        Some(Ok(result)) => Ok(result),
        Some(Err(payload)) => panic::resume_unwind(payload),
        None => Err(io::Error::from_raw_os_error(status)),
    }
}

type Job<'a> = &'a mut (dyn FnMut() + Send);

/// Runs `job` on a new thread and joins it. Returns 0, or the system's error number.
fn run_on_pthread(mut job: Job<'_>) -> c_int {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: `run_on_pthread` passes this type, and waits for this thread.
        let job = unsafe { &mut *job.cast::<Job<'_>>() };
        job();
        ptr::null_mut()
    }
    let argument = (&raw mut job).cast();
    // SAFETY: the attributes are initialised before use, and the thread is joined before `job`
    // ends.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_setstacksize(&raw mut attributes, STACK_BYTES);
        let mut thread = std::mem::zeroed();
        let status = libc::pthread_create(&raw mut thread, &raw const attributes, start, argument);
        libc::pthread_attr_destroy(&raw mut attributes);
        if status != 0 {
            return status;
        }
        libc::pthread_join(thread, ptr::null_mut())
    }
}
