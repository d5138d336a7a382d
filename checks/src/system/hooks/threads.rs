//! The functions that start, join and detach threads.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use super::{Call, dispatch, time};
use crate::system::calls::{self, Family};
use crate::system::clock;
use crate::system::handles::{self, Thread};

wrap! {
    starts_posix_thread => pthread_create;
    starts_c11_thread => thrd_create;
    joins => pthread_join pthread_tryjoin_np thrd_join;
    joins_until::<2> => pthread_timedjoin_np;
    joins_until::<3> => pthread_clockjoin_np;
    detaches => pthread_detach thrd_detach;
}

unsafe extern "C" {
    fn pthread_attr_getdetachstate(attributes: usize, state: *mut c_int) -> c_int;
}

/// A thread may end by unwinding.
type Routine = unsafe extern "C-unwind" fn(usize) -> usize;

/// What a thread that is followed starts with.
struct Start {
    thread: Arc<Thread>,
    leap: i64,
    routine: Routine,
    argument: usize,
}

/// # Safety
/// This and each wrapper below must be given a call of a function that it is listed for.
unsafe fn starts_posix_thread(call: Call) -> usize {
    let attributes = call.args[1];
    let mut state = libc::PTHREAD_CREATE_JOINABLE;
    // SAFETY: the attributes are the caller's, and the routine is the third argument.
    unsafe {
        if attributes != 0 {
            pthread_attr_getdetachstate(attributes, &mut state);
        }
        start(call, 2, state == libc::PTHREAD_CREATE_DETACHED)
    }
}

unsafe fn starts_c11_thread(call: Call) -> usize {
    // SAFETY: the routine is the second argument.
    unsafe { start(call, 1, false) }
}

/// # Safety
/// The call must start a thread. Its first argument is the place for the handle, and the routine
/// and its argument are at `routine_index`.
unsafe fn start(mut call: Call, routine_index: usize, is_detached: bool) -> usize {
    calls::note(Family::Threading, call.function);
    let leap = clock::thread_leap();
    if !handles::is_following() && leap == 0 {
        // SAFETY: passed on from the caller.
        return dispatch::suspended(|| unsafe { call.pass_on() });
    }

    let thread = Thread { is_detached: is_detached.into(), ..Thread::default() };
    let thread = calls::unwatched(|| Arc::new(thread));
    handles::add_thread(call.function, &thread);
    // SAFETY: both kinds of routine take one pointer, and give their result in one register.
    let routine = unsafe { mem::transmute::<usize, Routine>(call.args[routine_index]) };
    let start = Start {
        thread: Arc::clone(&thread),
        leap,
        routine,
        argument: call.args[routine_index + 1],
    };
    let start = Box::into_raw(calls::unwatched(|| Box::new(start)));
    call.args[routine_index] = run_followed as *const () as usize;
    call.args[routine_index + 1] = start.expose_provenance();

    // SAFETY: the new routine and its argument go together.
    let status = dispatch::suspended(|| unsafe { call.pass_on() });
    if status as c_int == 0 {
        // SAFETY: the call has just written the handle.
        let handle = unsafe { ptr::with_exposed_provenance::<usize>(call.args[0]).read() };
        // The new thread knows best, since it may have reused the place.
        let _ = thread.handle.compare_exchange(0, handle, SeqCst, SeqCst);
    } else {
        handles::remove_thread(|other| ptr::eq(other, &*thread));
        // SAFETY: no thread has taken the box.
        drop(unsafe { Box::from_raw(start) });
    }
    status
}

/// # Safety
/// `start` must be the address of a boxed [`Start`], which this takes.
unsafe extern "C-unwind" fn run_followed(start: usize) -> usize {
    // SAFETY: passed on from the caller.
    let start = unsafe { Box::<Start>::from_raw(ptr::with_exposed_provenance_mut(start)) };
    let Start { leap, routine, argument, .. } = *start;
    clock::inherit(leap);
    // SAFETY: the calls only ask.
    unsafe {
        start.thread.handle.store(libc::pthread_self() as usize, SeqCst);
        start.thread.id.store(libc::syscall(libc::SYS_gettid) as i32, SeqCst);
    }
    drop(start);
    // SAFETY: the plugin has asked for this call.
    unsafe { routine(argument) }
}

/// This is done first, since after a join another thread could have been given the handle.
fn forget_joined(call: Call) {
    handles::remove_thread(|thread| thread.handle.load(SeqCst) == call.args[0]);
}

unsafe fn joins(call: Call) -> usize {
    forget_joined(call);
    // SAFETY: passed on from the caller.
    unsafe { call.pass_on() }
}

unsafe fn joins_until<const DEADLINE: usize>(call: Call) -> usize {
    forget_joined(call);
    // SAFETY: passed on from the caller.
    unsafe { time::waits_until::<DEADLINE>(call) }
}

unsafe fn detaches(call: Call) -> usize {
    handles::detach_thread(call.args[0]);
    // SAFETY: passed on from the caller.
    unsafe { call.pass_on() }
}
