//! Sees each system call of one thread, whatever code makes it.
//!
//! From Linux 5.11, a thread can have its system calls turned into the signal `SIGSYS`. That is
//! "syscall user dispatch", and needs no privilege. The handler notes the call and makes it.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::{mem, ptr};

use scopeguard::defer;

use super::{errno, heap, set_errno, syscalls};
use crate::system::calls::Family;
use crate::system::with_value;

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
/// The bytes that are enough for the C library's code that returns from a signal handler.
const RESTORER_BYTES: usize = 16;
/// The bytes of the instruction `syscall`.
const INSTRUCTION_BYTES: i64 = 2;
/// The calls that work only in the caller's own frame, and not in a handler's.
const BOUND_TO_FRAME: [c_long; 6] = [
    libc::SYS_clone,
    libc::SYS_clone3,
    libc::SYS_fork,
    libc::SYS_vfork,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
];

thread_local! {
    /// The system reads this byte before each call of a thread that has asked for that.
    static IS_DIVERTED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body` with this thread's system calls noted, and says whether all were.
///
/// Nothing else in the process may rely on `SIGSYS`.
pub(in crate::system) fn dispatching<T>(body: impl FnOnce() -> T) -> (T, bool) {
    // Valgrind makes its own system calls on this thread.
    if !heap::is_malloc_noted() {
        return (body(), false);
    }
    // SAFETY: all zeros is an action with no flags and an empty mask.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = on_system_call as *const () as usize;
    // The handler keeps the signal mask of the code that it interrupts.
    action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
    let previous = swap_action(&action);
    defer! { swap_action(&previous); }
    unblock_the_signal();

    // Only the C library knows the code by which its handlers return.
    let restorer = swap_action(&action).sa_restorer.map_or(0, |code| code as usize);
    let selector = IS_DIVERTED.with(Cell::as_ptr);
    // SAFETY: the selector lives as long as the thread, and a `bool` is 0 or 1 as it must be.
    let status = unsafe {
        libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 1_usize, restorer, RESTORER_BYTES, selector)
    };
    if status != 0 {
        return (body(), false);
    }
    defer! {
        // SAFETY: the call takes plain values.
        unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, 0_usize, 0_usize, 0_usize, 0_usize) };
    }
    with_value(&IS_DIVERTED, true, || (body(), IS_DIVERTED.get()))
}

/// Runs `body` with its system calls left alone.
pub(super) fn suspended<T>(body: impl FnOnce() -> T) -> T {
    with_value(&IS_DIVERTED, false, body)
}

fn swap_action(action: &libc::sigaction) -> libc::sigaction {
    let mut previous = *action;
    // SAFETY: the action is an earlier one, or has the handler that `SA_SIGINFO` asks for.
    unsafe { libc::sigaction(libc::SIGSYS, action, &mut previous) };
    previous
}

/// Unblocks `SIGSYS`, which would otherwise end the process. Gives the signals that stay blocked.
fn unblock_the_signal() -> u64 {
    let signal: u64 = 1 << (libc::SIGSYS - 1);
    let mut blocked: u64 = 0;
    let set = ptr::from_ref(&signal).expose_provenance();
    let old_set = ptr::from_mut(&mut blocked).expose_provenance();
    let args = [libc::SIG_UNBLOCK as usize, set, old_set, size_of::<u64>(), 0, 0];
    // SAFETY: both sets have the size that is given.
    unsafe { syscalls::make(libc::SYS_rt_sigprocmask, args) };
    blocked & !signal
}

/// Notes a system call, and makes it.
///
/// # Safety
/// Only the system may call this. To note a call it allocates and walks the stack. The signal comes
/// from the call itself and interrupts no other code, and neither the allocator nor the unwinder
/// makes a call that is noted.
unsafe extern "C" fn on_system_call(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};
    IS_DIVERTED.set(false);
    let context = context.cast::<libc::ucontext_t>();
    // SAFETY: the handler is installed with `SA_SIGINFO`, so it is given the thread's registers.
    let registers = unsafe { &mut (*context).uc_mcontext.gregs };
    let number = registers[REG_RAX as usize];
    let args = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9];
    let args = args.map(|register| registers[register as usize] as usize);
    // `fork` holds the allocator's locks. Its own hook has noted it.
    let is_fork = number == libc::SYS_clone && args[0] as c_int & libc::CLONE_VM == 0;
    if !is_fork {
        let error = errno();
        syscalls::note(Family::SystemCall, number);
        set_errno(error);
    }

    if BOUND_TO_FRAME.contains(&number) {
        // The thread makes the call again, and is not watched any longer.
        registers[REG_RIP as usize] -= INSTRUCTION_BYTES;
        return;
    }
    // SAFETY: the thread was about to make this call.
    registers[REG_RAX as usize] = unsafe { syscalls::make(number, args) };
    if number == libc::SYS_rt_sigprocmask {
        // SAFETY: the system sets the mask from these 8 bytes when the handler returns.
        unsafe { (&raw mut (*context).uc_sigmask).cast::<u64>().write(unblock_the_signal()) };
    }
    IS_DIVERTED.set(true);
}
