//! Moves the calendar ahead for plugin code.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use scrutineer_host::scope;

const fn seconds(days: i64, hours: i64, minutes: i64, seconds: i64) -> i64 {
    ((days * 24 + hours) * 60 + minutes) * 60 + seconds
}

/// Jumps of the calendar, in seconds, each some years long. At any time, one of them changes the
/// remainder of the count of seconds, minutes, hours or days by any number up to 60.
pub(crate) const LEAPS: [i64; 3] =
    [seconds(1009, 7, 13, 17), seconds(2222, 7, 13, 17), seconds(3583, 16, 48, 41)];

/// The leap for all code in this process, or 0.
static PROCESS_LEAP: AtomicI64 = AtomicI64::new(0);
/// Whether any thread has had a leap of its own.
static HAS_LEAPT: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LEAP: Cell<i64> = const { Cell::new(0) };
    /// The leap of the plugin code that started this thread, so that both agree on a deadline.
    static INHERITED_LEAP: Cell<i64> = const { Cell::new(0) };
}

/// Runs `body` with the calendar ahead for plugin code on this thread and on those that it
/// starts. `seconds` is 0 or one of [`LEAPS`].
pub(crate) fn ahead<T>(seconds: i64, body: impl FnOnce() -> T) -> T {
    HAS_LEAPT.store(true, Relaxed);
    super::with_value(&LEAP, seconds, body)
}

/// Moves the calendar ahead for all code in this process, to a date of its own for each `index`.
pub(super) fn move_process_ahead(index: usize) {
    let further = index as i64 * seconds(1, 1, 1, 1);
    PROCESS_LEAP.store(LEAPS[index % LEAPS.len()] + further, Relaxed);
}

/// The seconds to add to a calendar time that this thread reads.
pub(super) fn leap() -> i64 {
    thread_leap() + PROCESS_LEAP.load(Relaxed)
}

/// The part of the leap that other threads do not have.
pub(super) fn thread_leap() -> i64 {
    let is_in_plugin = scope::current().is_some();
    INHERITED_LEAP.get() + if is_in_plugin { LEAP.get() } else { 0 }
}

/// Gives a new thread the [`thread_leap`] of the one that started it.
pub(super) fn inherit(leap: i64) {
    INHERITED_LEAP.set(leap);
}

/// The leap that is part of a `deadline` in seconds, or 0. The system waits by the true calendar.
///
/// The value alone decides, since a deadline may be handed to another thread. One on a monotonic
/// clock counts from the machine's start, and is never so large.
pub(super) fn leap_within(deadline: i64, true_now: impl FnOnce() -> i64) -> i64 {
    let leaps: &[i64] = match PROCESS_LEAP.load(Relaxed) {
        0 if !HAS_LEAPT.load(Relaxed) => return 0,
        0 => &LEAPS,
        leap => &[leap],
    };
    // A deadline may have passed already.
    let earliest = true_now() - seconds(1, 0, 0, 0);
    leaps.iter().copied().rfind(|leap| deadline >= earliest + leap).unwrap_or(0)
}

#[test]
fn no_time_of_day_hides_a_cycle_from_every_leap() {
    for unit in [1, 60, 3600, 86_400] {
        for now in 0..unit {
            let steps = LEAPS.map(|leap| (now + leap) / unit);
            for cycle in 2..=60 {
                assert!(steps.iter().any(|step| step % cycle != 0), "{now} of {unit}");
            }
        }
    }
}
