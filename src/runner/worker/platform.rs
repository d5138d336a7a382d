//! All that workers need of the operating system.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, ptr, slice, thread};

use scrutineer_checks::Subject;
use scrutineer_checks::internal::{Isolation, record_crashes};
use scrutineer_host::scope::Progress;
use scrutineer_host::threads::STACK_BYTES;

use super::{OwnProcess, breadcrumb};
use crate::extension::Extension;
use crate::language;

/// How often a worker writes down its progress.
const PROGRESS_MILLIS: libc::c_int = 20;

/// The shared library that holds the kit, unless the program itself does.
pub(super) fn own_library() -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: the record is plain data, which `dladdr` fills in for any address. A name in it is
        // terminated, and stays as long as its library.
        unsafe {
            let object_at = |address: *const libc::c_void| {
                let mut info = std::mem::zeroed::<libc::Dl_info>();
                (libc::dladdr(address, &mut info) != 0).then_some(info)
            };
            let own = object_at(own_library as *const libc::c_void)?;
            let program = object_at(libc::getauxval(libc::AT_PHDR) as *const libc::c_void)?;
            let name = OsStr::from_bytes(CStr::from_ptr(own.dli_fname).to_bytes());
            (own.dli_fbase != program.dli_fbase).then(|| name.into())
        }
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Whether the kit is a shared library of the program, as it is of Python.
pub(crate) fn is_in_a_library() -> bool {
    own_library().is_some()
}

/// Sets this process up as a worker that reports `progress`. Gives its socket, and the part of its
/// breadcrumb file that holds the activity.
///
/// They come as standard input and output, and are moved away from there so that no plugin
/// reaches them.
pub(super) fn become_worker(progress: Progress) -> io::Result<(UnixStream, &'static mut [u8])> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let breadcrumb = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for standard in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: both descriptors are open, and nothing has read or written them yet.
        if unsafe { libc::dup2(null.as_raw_fd(), standard) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    let no_core_dumps = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only reads the limit.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core_dumps) };
    keep_freed_memory();
    use_large_pages();
    allow_large_stack();
    // An interpreter reports its own crashes, with the calls of the script.
    if language::installed().is_none() {
        record_crashes(breadcrumb.try_clone()?, breadcrumb::BYTES as u64);
    }
    let activity = map_activity(&breadcrumb)?;
    let report = move || breadcrumb::write_progress(&breadcrumb, progress.read());
    report_until_the_kit_ends(socket.try_clone()?, report)?;
    Ok((socket.into(), activity))
}

fn map_activity(file: &File) -> io::Result<&'static mut [u8]> {
    use breadcrumb::{BYTES, PROGRESS_BYTES};
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: it makes a new mapping, of a file that has this size.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), BYTES, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let activity = start.cast::<u8>().wrapping_add(PROGRESS_BYTES);
    // SAFETY: the mapping stays for ever, and nothing else writes this part of the file.
    Ok(unsafe { slice::from_raw_parts_mut(activity, BYTES - PROGRESS_BYTES) })
}

/// Lets the main thread's stack grow as large as that of any other thread that runs plugin code.
fn allow_large_stack() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls use only `limit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_STACK, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(STACK_BYTES as libc::rlim_t).min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_STACK, &limit);
        }
    }
}

/// Checks allocate the same large buffers again and again, and fresh pages are slow.
fn keep_freed_memory() {
    // SAFETY: the calls take plain values.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 20);
        libc::mallopt(libc::M_TOP_PAD, 32 << 20);
    }
}

/// A worker is soon over, so much of its time goes to first touches of its heap. Large pages need
/// far fewer.
fn use_large_pages() {
    #[cfg(target_os = "linux")]
    {
        const LARGE_PAGE: usize = 2 << 20;
        // Freeing this block leaves the heap grown, with its top where the block was.
        let block = std::hint::black_box(Vec::<u8>::with_capacity(8 * LARGE_PAGE));
        let start = block.as_ptr().addr().next_multiple_of(LARGE_PAGE);
        // SAFETY: the range is within the block, and the advice changes no contents.
        unsafe { libc::madvise(start as *mut libc::c_void, 7 * LARGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

/// Starts a thread that calls `report` again and again. It kills the worker and its children when
/// the kit's end of the socket closes, as it does however the kit ends.
fn report_until_the_kit_ends(
    socket: OwnedFd,
    report: impl Fn() + Send + 'static,
) -> io::Result<()> {
    let (ready, is_ready) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut hang_up =
            libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLHUP, revents: 0 };
        // SAFETY: it polls one open descriptor, and signals the group that the worker leads.
        unsafe {
            libc::poll(&mut hang_up, 1, 0);
            report();
            let _ = ready.send(());
            while libc::poll(&mut hang_up, 1, PROGRESS_MILLIS) <= 0 {
                report();
            }
            libc::killpg(libc::getpid(), libc::SIGKILL);
        }
    })?;
    // A library that hangs while it loads holds the loader's lock. The thread needs that lock to
    // start and to make its first calls, so it does both before any library is loaded.
    is_ready.recv().map_err(io::Error::other)
}

/// Loads a library into this process.
pub(super) fn load(path: &Path) -> scrutineer_host::Result<Extension<'static>> {
    // SAFETY: nothing vouches for the library. A worker exists so that it can do its worst here, and
    // any other process loads one only at the user's wish.
    let library = unsafe { scrutineer_host::load_library(path) }?;
    Ok(Extension { plugins: library.plugins, domains: library.domains, ..Extension::default() })
}

/// Lets the checks of `subject` take over this process's faults.
pub(super) fn isolate<'a>(
    _proof: &OwnProcess,
    subject: Subject<'a>,
    isolation: Isolation,
) -> Subject<'a> {
    // SAFETY: only a worker has an `OwnProcess`. It runs one check at a time, and nothing else.
    unsafe { subject.isolated(isolation) }
}
