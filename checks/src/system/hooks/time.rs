//! The functions that read the calendar or wait until a date.
//!
//! Only the calendar moves. A leap is added to each date that is read, and taken out of each
//! deadline.

use std::ffi::c_int;
use std::ptr;

use super::{Call, errno, set_errno};
use crate::system::calls::{self, Family};
use crate::system::clock;

/// What the timed waits of C11 give when their time runs out.
const THRD_TIMEDOUT: c_int = 4;

wrap! {
    reads_clock => clock_gettime;
    reads_time_of_day => gettimeofday;
    reads_c11_time => timespec_get;
    reads_seconds => time;
    waits_until::<1> => sem_timedwait pthread_mutex_timedlock pthread_rwlock_timedrdlock
        pthread_rwlock_timedwrlock mtx_timedlock;
    waits_until::<2> => sem_clockwait pthread_cond_timedwait pthread_mutex_clocklock
        pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock cnd_timedwait;
    waits_until::<3> => pthread_cond_clockwait;
    waits_until::<4> => mq_timedreceive mq_timedsend;
    sleeps => clock_nanosleep;
    sets_timer => timerfd_settime;
}

/// # Safety
/// `address` must be null or that of a count of seconds, such as the start of a `timespec`.
unsafe fn add_leap(address: usize) {
    // SAFETY: passed on from the caller.
    if let Some(seconds) = unsafe { ptr::with_exposed_provenance_mut::<i64>(address).as_mut() } {
        *seconds += clock::leap();
    }
}

/// # Safety
/// This and each wrapper below must be given a call of a function that it is listed for.
unsafe fn reads_clock(call: Call) -> usize {
    let [id, now, ..] = call.args;
    // SAFETY: passed on from the caller.
    let status = unsafe { call.pass_on() };
    let is_calendar = matches!(id as c_int, libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE);
    if status as c_int == 0 && is_calendar {
        // SAFETY: the call has filled `now`.
        unsafe { add_leap(now) };
    }
    status
}

unsafe fn reads_time_of_day(call: Call) -> usize {
    // SAFETY: the first argument is null, or a place that the call fills.
    unsafe {
        let status = call.pass_on();
        add_leap(call.args[0]);
        status
    }
}

unsafe fn reads_c11_time(call: Call) -> usize {
    const TIME_UTC: c_int = 1;
    // SAFETY: passed on from the caller.
    let base = unsafe { call.pass_on() };
    if base as c_int == TIME_UTC {
        // SAFETY: the call has filled its first argument.
        unsafe { add_leap(call.args[0]) };
    }
    base
}

unsafe fn reads_seconds(call: Call) -> usize {
    // SAFETY: the first argument is null, or a place that the call fills.
    unsafe {
        let seconds = call.pass_on();
        add_leap(call.args[0]);
        seconds + clock::leap() as usize
    }
}

fn true_seconds() -> i64 {
    let call = Call { function: "time", hook: &time::HOOK, args: [0; 6] };
    // SAFETY: `time` takes null.
    unsafe { call.pass_on() as i64 }
}

/// The deadline at `address` by the true calendar, if there is one and it is not that already.
///
/// # Safety
/// `address` must be null or that of a `timespec`.
pub(super) unsafe fn true_deadline(address: usize) -> Option<libc::timespec> {
    // SAFETY: passed on from the caller.
    let mut deadline =
        *unsafe { ptr::with_exposed_provenance::<libc::timespec>(address).as_ref() }?;
    let leap = clock::leap_within(deadline.tv_sec, true_seconds);
    deadline.tv_sec -= leap;
    (leap != 0).then_some(deadline)
}

/// # Safety
/// The argument at `index` must be null or point to a `timespec`.
unsafe fn pass_on_with_true_deadline(mut call: Call, index: usize) -> usize {
    // SAFETY: passed on from the caller.
    let deadline = unsafe { true_deadline(call.args[index]) };
    if let Some(deadline) = &deadline {
        call.args[index] = ptr::from_ref(deadline).expose_provenance();
    }
    // SAFETY: passed on from the caller, and the new deadline outlives the call.
    unsafe { call.pass_on() }
}

/// For a function whose argument `DEADLINE` points to the time at which it gives up.
pub(super) unsafe fn waits_until<const DEADLINE: usize>(call: Call) -> usize {
    // SAFETY: passed on from the caller.
    let status = unsafe { pass_on_with_true_deadline(call, DEADLINE) };
    let error = errno();
    let has_run_out = match status as c_int {
        -1 => error == libc::ETIMEDOUT,
        other => other == libc::ETIMEDOUT || other == THRD_TIMEDOUT,
    };
    if has_run_out {
        calls::note(Family::Threading, call.function);
        set_errno(error);
    }
    status
}

unsafe fn sleeps(call: Call) -> usize {
    calls::note(Family::Blocking, call.function);
    // SAFETY: the third argument is the deadline, or a duration that is too short to hold a leap.
    unsafe { pass_on_with_true_deadline(call, 2) }
}

unsafe fn sets_timer(mut call: Call) -> usize {
    let given = ptr::with_exposed_provenance::<libc::itimerspec>(call.args[2]);
    // SAFETY: the third argument is null or the timer's setting.
    let mut setting = unsafe { given.as_ref() }.copied();
    if let Some(setting) = &mut setting {
        setting.it_value.tv_sec -= clock::leap_within(setting.it_value.tv_sec, true_seconds);
        call.args[2] = ptr::from_mut(setting).expose_provenance();
    }
    // SAFETY: passed on from the caller, and the new setting outlives the call.
    unsafe { call.pass_on() }
}
