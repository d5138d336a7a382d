//! Has a worker that crashes write down its calls, for the process that outlives it.
//!
//! The handler writes only addresses, each as an offset in a file. The other process looks up the
//! lines, since the heap of this one may be spoilt.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::io::{Cursor, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

use super::calls;
use super::stack::Stack;
use super::symbols::{Frame, Place};

const CRASHES: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP];
/// Asks a thread for its calls. By default it is ignored, and little else uses it.
const QUESTION: c_int = libc::SIGURG;
const NO_SIGNAL: c_int = 0;
const MAX_FRAMES: usize = 64;
const MAX_RECORD_BYTES: usize = 4200;
/// The handler of the main thread has a stack of its own, so that it can run after an overflow.
const HANDLER_STACK_BYTES: usize = 256 << 10;
/// A handler that waits for a lock of the loader ends the process after this time.
const HANDLER_SECONDS: u32 = 5;
const SANITIZER_LIBRARIES: [&str; 3] = ["/libasan", "/libubsan", "/libclang_rt"];

/// The file for the records. Each is a thread's number, a signal, an offset and a path, and ends in NUL.
struct Output {
    file: File,
    end: AtomicU64,
    threads: AtomicU64,
}

static OUTPUT: OnceLock<Output> = OnceLock::new();

/// Has this process write the calls of any crash to `file`, from `start` on. Call it on the main
/// thread of a worker.
pub fn record_crashes(file: File, start: u64) {
    OUTPUT.get_or_init(|| Output { file, end: start.into(), threads: 0.into() });
    // This makes the unwinder set itself up outside the handler.
    Stack::here();
    let memory = Vec::<u8>::with_capacity(HANDLER_STACK_BYTES).leak().as_mut_ptr();
    let stack = libc::stack_t { ss_sp: memory.cast(), ss_flags: 0, ss_size: HANDLER_STACK_BYTES };
    // SAFETY: the memory is never freed, and nothing else uses it.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    for signal in CRASHES {
        install(signal, on_crash);
    }
    install(QUESTION, on_question);
    // SAFETY: the function stays as long as the process.
    unsafe { libc::atexit(on_exit) };
}

/// A worker never calls `exit` itself.
extern "C" fn on_exit() {
    calls::unwatched(|| record(NO_SIGNAL, None));
}

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn install(signal: c_int, handler: Handler) {
    // SAFETY: all zeros is an action with no flags and an empty mask.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handler as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for.
    unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
}

/// Writes down the calls, and lets the signal end the process.
///
/// # Safety
/// The arguments must be those of a handler with `SA_SIGINFO`.
pub(super) unsafe extern "C" fn on_crash(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    calls::unwatched(|| {
        // SAFETY: the calls take plain values, and the rest is passed on from the caller. The
        // signal is blocked here, so it comes when the handler returns.
        unsafe {
            libc::alarm(HANDLER_SECONDS);
            let interrupted = interrupted_address(context, (*info).si_addr().addr());
            record(signal, interrupted);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    });
}

/// # Safety
/// Only the system may call this.
unsafe extern "C" fn on_question(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`.
    let interrupted = unsafe { interrupted_address(context, usize::MAX) };
    calls::unwatched(|| record(signal, interrupted));
}

/// The address of the instruction that a signal has interrupted, where that can be read.
///
/// # Safety
/// `context` must be that of a handler. If `fault` is that address, the thread must not go on.
unsafe fn interrupted_address(context: *mut c_void, fault: usize) -> Option<usize> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    {
        const RIP: usize = libc::REG_RIP as usize;
        const RSP: usize = libc::REG_RSP as usize;
        // SAFETY: passed on from the caller.
        let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        // A call through a bad pointer has arrived in no code. Undoing it lets the unwinder go on.
        if registers[RIP] as usize == fault && Frame::at(fault).is_none() {
            // SAFETY: the call has just pushed its return address.
            registers[RIP] = unsafe { (registers[RSP] as *const i64).read() } - 1;
            registers[RSP] += size_of::<usize>() as i64;
        }
        Some(registers[RIP] as usize)
    }
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    {
        let _ = (context, fault);
        None
    }
}

/// Writes each frame as it is found, since a spoilt stack may crash the unwinder.
fn record(signal: c_int, interrupted: Option<usize>) {
    let Some(output) = OUTPUT.get() else { return };
    let thread = output.threads.fetch_add(1, Relaxed);
    let write = |address: usize| output.write(thread, signal, address);
    let mut is_past_handler = interrupted.is_none();
    interrupted.into_iter().for_each(write);
    let mut frames = 0;
    // SAFETY: the unwinder of this platform may be used by several threads at once.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let address = frame.ip().addr();
            if is_past_handler {
                // A return address is just past its call.
                write(address.saturating_sub(1));
            }
            is_past_handler |= Some(address) == interrupted;
            frames += 1;
            frames < MAX_FRAMES
        });
    }
}

impl Output {
    fn write(&self, thread: u64, signal: c_int, address: usize) {
        let frame = Frame::at(address).filter(|frame| !frame.is_beside_kit());
        let Frame { file, offset } = frame.unwrap_or(Frame { file: "".as_ref(), offset: 0 });
        let mut record = Cursor::new([0; MAX_RECORD_BYTES]);
        let _ = write!(record, "{thread} {signal} {offset} ");
        let _ = record.write(file.as_os_str().as_bytes());
        let len = (record.position() as usize + 1).min(MAX_RECORD_BYTES);
        let start = self.end.fetch_add(len as u64, Relaxed);
        let _ = self.file.write_all_at(&record.get_ref()[..len], start);
    }
}

/// Asks each thread of the worker with this process id to write down its calls.
pub fn ask_for_stacks(process: u32) {
    #[cfg(target_os = "linux")]
    for entry in std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten()
    {
        if let Ok(thread) = entry.file_name().to_string_lossy().parse::<libc::pid_t>() {
            // SAFETY: the call takes plain values.
            unsafe { libc::syscall(libc::SYS_tgkill, process, thread, QUESTION) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = process;
}

/// What a worker has written down.
#[derive(Debug, Default)]
pub struct Crash {
    /// The signal that it first had. The handler may have been ended by another.
    pub signal: Option<c_int>,
    /// The calls in the plugin's own code, innermost first.
    pub calls: Vec<Place>,
    /// Whether a sanitizer has ended the process.
    pub is_by_sanitizer: bool,
}

/// The records of one thread.
struct Thread<'r> {
    signal: c_int,
    frames: Vec<Frame<'r>>,
}

impl Crash {
    /// Reads the records: those of the first thread to crash, or else of one in the plugin's code.
    pub fn read(records: &[u8]) -> Self {
        let mut threads = BTreeMap::new();
        for (number, signal, frame) in records.split(|&byte| byte == 0).filter_map(parse) {
            threads
                .entry(number)
                .or_insert(Thread { signal, frames: Vec::new() })
                .frames
                .push(frame);
        }
        if let Some(crashed) = threads.values().find(|thread| thread.signal != QUESTION) {
            let is_by_sanitizer = crashed.signal == libc::SIGABRT && crashed.is_in_a_sanitizer();
            return Self {
                signal: Some(crashed.signal).filter(|&signal| signal != NO_SIGNAL),
                calls: crashed.calls(),
                is_by_sanitizer,
            };
        }
        let calls = threads.values().map(Thread::calls).find(|calls| !calls.is_empty());
        Self { calls: calls.unwrap_or_default(), ..Self::default() }
    }
}

impl Thread<'_> {
    fn calls(&self) -> Vec<Place> {
        let frames = self.frames.iter().filter(|frame| !frame.is_in_support());
        frames.flat_map(Frame::places).filter(Place::is_in_user_code).collect()
    }

    fn is_in_a_sanitizer(&self) -> bool {
        let mut files = self.frames.iter().map(|frame| frame.file.to_string_lossy());
        files.any(|file| SANITIZER_LIBRARIES.iter().any(|name| file.contains(name)))
    }
}

fn parse(record: &[u8]) -> Option<(u64, c_int, Frame<'_>)> {
    let mut fields = record.splitn(4, |&byte| byte == b' ');
    let mut number = || str::from_utf8(fields.next()?).ok()?.parse::<u64>().ok();
    let thread = number()?;
    let signal = number()? as c_int;
    let offset = number()?;
    Some((thread, signal, Frame { file: OsStr::from_bytes(fields.next()?).as_ref(), offset }))
}
