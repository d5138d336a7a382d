//! All that workers need of the operating system.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::{env, io, panic, thread};

use scrutineer_sdk::Plugin;

use super::child;
use crate::soak::{self, Task};

const MARK: &str = "SCRUTINEER_WORKER";
/// Makes this program a task of a soak, and holds its assignment.
const TASK_MARK: &str = "SCRUTINEER_TASK";

/// Runs before `main` in every program that links the kit, so a test binary can be its own worker.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static DIVERT: extern "C" fn() = divert;

extern "C" fn divert() {
    let assignment = env::var(TASK_MARK).ok();
    if env::var_os(MARK).is_none() && assignment.is_none() {
        return;
    }
    for mark in [MARK, TASK_MARK] {
        // SAFETY: no other thread exists before `main`.
        unsafe { env::remove_var(mark) };
    }
    let served = panic::catch_unwind(|| match assignment {
        Some(assignment) => soak::serve(&assignment),
        None => isolate().and_then(|(socket, breadcrumb)| child::serve(&socket, breadcrumb)),
    });
    // SAFETY: it only ends the process, without the exit handlers that a plugin may have left.
    unsafe { libc::_exit(i32::from(!matches!(served, Ok(Ok(()))))) }
}

/// Takes the socket and the breadcrumb off standard input and output, where plugins would reach
/// them.
fn isolate() -> io::Result<(UnixStream, File)> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let breadcrumb = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: these calls take open descriptors and plain values, and nothing has read or written
    // yet.
    unsafe {
        for standard in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
            if libc::dup2(null.as_raw_fd(), standard) < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        // Checks allocate the same large buffers again and again, and fresh pages are slow.
        #[cfg(target_env = "gnu")]
        for limit in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD, libc::M_TOP_PAD] {
            libc::mallopt(
                limit,
                if limit == libc::M_TRIM_THRESHOLD { 512 << 20 } else { 32 << 20 },
            );
        }
    }
    let lifeline = socket.try_clone()?;
    // A library that hangs while it loads holds the loader's lock, which a thread needs to start
    // and to make its first call of `poll`.
    let (ready, is_ready) = mpsc::channel();
    thread::Builder::new().spawn(move || die_with_the_kit(&lifeline, &ready))?;
    is_ready.recv().map_err(io::Error::other)?;
    Ok((socket.into(), breadcrumb.into()))
}

/// However the kit ends, its end of the socket closes. The worker's children then go with the
/// worker.
fn die_with_the_kit(socket: &OwnedFd, ready: &mpsc::Sender<()>) {
    let mut hang_up = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLHUP, revents: 0 };
    // SAFETY: it polls one descriptor, and signals the group that the worker leads.
    unsafe {
        libc::poll(&mut hang_up, 1, 0);
        let _ = ready.send(());
        while libc::poll(&mut hang_up, 1, -1) < 0 {}
        libc::killpg(libc::getpid(), libc::SIGKILL);
    }
}

/// This program again, as a worker.
pub(super) fn worker_command() -> io::Result<Command> {
    // Keeps the linker from dropping the hook.
    std::hint::black_box(&DIVERT);
    // The link still leads to this program after a rebuild has replaced its file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(program);
    // If the hook were lost, a test harness would reject this and not run its tests again.
    command.arg0("scrutineer-worker").arg("--scrutineer-worker").env(MARK, "1");
    Ok(command)
}

/// This program again, as a task of a soak, which may start on another machine.
pub(crate) fn task_command(assignment: String) -> io::Result<Task> {
    std::hint::black_box(&DIVERT);
    Ok(Task::new(env::current_exe()?).arg("--scrutineer-task").env(TASK_MARK, assignment))
}

pub(super) fn load(path: &Path) -> scrutineer_host::Result<Vec<Plugin<'static>>> {
    // SAFETY: nothing vouches for the library. A worker exists so that it can do its worst here.
    unsafe { scrutineer_host::load(path) }
}
