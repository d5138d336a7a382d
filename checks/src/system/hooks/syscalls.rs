//! Tells the system calls that may block from those that do not, and defines `syscall`.

use std::arch::asm;
use std::ffi::{c_int, c_long};
use std::ptr;

use libc::*;

use super::{set_errno, time};
use crate::system::calls::{self, Family};

/// What hot code may ask of the system. Any other call counts, so the list can have no hole.
#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    // Allocators make these.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mbind,
    SYS_get_mempolicy,
    // Locks and thread pools make these.
    SYS_futex, SYS_futex_waitv, SYS_sched_yield, SYS_membarrier, SYS_rseq, SYS_sched_setaffinity,
    // `sigsetjmp` and coroutines make these.
    SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_arch_prctl,
    // These only ask for a number.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getrandom, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_time, SYS_times,
    SYS_getrusage, SYS_getrlimit, SYS_prlimit64, SYS_sysinfo, SYS_uname, SYS_getcpu,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_getpriority,
];

/// Pairs each constant with its name.
macro_rules! named {
    ($($constant:ident)+) => { &[$(($constant, stringify!($constant))),+] };
}

/// The usual system calls that may block.
const NAMES: &[(c_long, &str)] = named! {
    SYS_read SYS_write SYS_readv SYS_writev SYS_pread64 SYS_pwrite64 SYS_open SYS_openat SYS_close
    SYS_stat SYS_fstat SYS_lstat SYS_newfstatat SYS_statx SYS_statfs SYS_access SYS_faccessat
    SYS_faccessat2 SYS_lseek SYS_ioctl SYS_fcntl SYS_fsync SYS_sync SYS_getdents64 SYS_getcwd
    SYS_readlink SYS_nanosleep SYS_clock_nanosleep SYS_poll SYS_ppoll SYS_select SYS_pselect6
    SYS_epoll_wait SYS_rt_sigtimedwait SYS_rt_sigsuspend SYS_socket SYS_connect SYS_sendto
    SYS_recvfrom SYS_sendfile SYS_clone SYS_clone3 SYS_fork SYS_vfork SYS_wait4 SYS_kill SYS_tgkill
    SYS_mlock SYS_io_uring_enter
};

/// Notes the system call with this `number` as one of `family`, if it may block.
pub(super) fn note(family: Family, number: c_long) {
    if !HARMLESS.contains(&number) {
        let known = NAMES.iter().find(|&&(known, _)| known == number);
        calls::note(family, known.map_or("syscall", |(_, name)| name));
    }
}

/// Makes a system call. An error comes as the negative of its number.
///
/// # Safety
/// The arguments must suit the call.
pub(super) unsafe fn make(number: c_long, args: [usize; 6]) -> c_long {
    let result;
    // SAFETY: passed on from the caller. The system changes only these registers.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2],
            in("r10") args[3], in("r8") args[4], in("r9") args[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Rust's locks wait through this function, so it looks nothing up.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn syscall() {
    std::arch::naked_asm!("jmp {enter}", enter = sym enter_syscall)
}

unsafe extern "C-unwind" fn enter_syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    /// The greatest number of an error.
    const MAX_ERROR: c_long = 4095;
    note(Family::Blocking, number);
    let args = [a, b, c, d, e, f];
    // SAFETY: the arguments are the caller's.
    let result = unsafe { if number == SYS_futex { futex(args) } else { make(number, args) } };
    if (-MAX_ERROR..0).contains(&result) {
        set_errno(-result as c_int);
        return -1;
    }
    result
}

/// # Safety
/// The arguments must suit the system call `futex`.
unsafe fn futex(mut args: [usize; 6]) -> c_long {
    const OPERATION: usize = 1;
    const DEADLINE: usize = 3;
    let operation = args[OPERATION] as c_int & !FUTEX_PRIVATE_FLAG;
    let mut deadline = None;
    if operation == FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME {
        // SAFETY: this operation takes null or a deadline.
        deadline = unsafe { time::true_deadline(args[DEADLINE]) };
    }
    if let Some(deadline) = &deadline {
        args[DEADLINE] = ptr::from_ref(deadline).expose_provenance();
    }
    // SAFETY: passed on from the caller, and the new deadline outlives the call.
    let result = unsafe { make(SYS_futex, args) };
    if result == -c_long::from(ETIMEDOUT) {
        calls::note(Family::Threading, "SYS_futex");
    }
    result
}
