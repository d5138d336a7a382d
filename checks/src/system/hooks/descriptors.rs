//! The functions that open a file descriptor.

use std::ffi::c_int;
use std::ptr;

use super::Call;
use crate::system::calls::{self, Family};
use crate::system::handles;

wrap! {
    gives_descriptor => open open64 __open_2 __open64_2 openat openat64 __openat_2 __openat64_2
        creat creat64 mkstemp mkstemp64 mkostemp mkostemp64 shm_open memfd_create dup socket accept
        accept4 eventfd epoll_create epoll_create1 timerfd_create inotify_init inotify_init1;
    may_duplicate => fcntl fcntl64;
    gives_stream => fopen fopen64 tmpfile tmpfile64 popen;
    gives_directory => opendir;
    fills_pair::<0> => pipe pipe2;
    fills_pair::<3> => socketpair;
}

/// Notes the call, and passes it on.
///
/// # Safety
/// This and each wrapper below must be given a call of a function that it is listed for.
unsafe fn blocking(call: Call) -> usize {
    calls::note(Family::Blocking, call.function);
    // SAFETY: passed on from the caller.
    unsafe { call.pass_on() }
}

unsafe fn gives_descriptor(call: Call) -> usize {
    // SAFETY: passed on from the caller.
    let result = unsafe { blocking(call) };
    if result as c_int >= 0 {
        handles::add_descriptor(call.function, result as c_int);
    }
    result
}

unsafe fn may_duplicate(call: Call) -> usize {
    let duplicates = matches!(call.args[1] as c_int, libc::F_DUPFD | libc::F_DUPFD_CLOEXEC);
    // SAFETY: passed on from the caller.
    unsafe { if duplicates { gives_descriptor(call) } else { blocking(call) } }
}

unsafe fn gives_stream(call: Call) -> usize {
    // SAFETY: passed on from the caller.
    let stream = unsafe { blocking(call) };
    if stream != 0 {
        // SAFETY: the call has just opened the stream.
        let descriptor = unsafe { libc::fileno(ptr::with_exposed_provenance_mut(stream)) };
        handles::add_descriptor(call.function, descriptor);
    }
    stream
}

unsafe fn gives_directory(call: Call) -> usize {
    // SAFETY: passed on from the caller.
    let directory = unsafe { blocking(call) };
    if directory != 0 {
        // SAFETY: the call has just opened the directory.
        let descriptor = unsafe { libc::dirfd(ptr::with_exposed_provenance_mut(directory)) };
        handles::add_descriptor(call.function, descriptor);
    }
    directory
}

/// For a function that writes two descriptors to where its argument `PAIR` points.
unsafe fn fills_pair<const PAIR: usize>(call: Call) -> usize {
    // SAFETY: passed on from the caller.
    let status = unsafe { blocking(call) };
    if status as c_int == 0 {
        // SAFETY: the call has just written the pair.
        let pair = unsafe { ptr::with_exposed_provenance::<[c_int; 2]>(call.args[PAIR]).read() };
        for descriptor in pair {
            handles::add_descriptor(call.function, descriptor);
        }
    }
    status
}
