//! Moves the calendar ahead for plugin code on this thread, and times that thread.

use std::cell::Cell;
use std::time::{Duration, Instant};

use scrutineer_host::scope;

const fn seconds(days: i64, hours: i64, minutes: i64, seconds: i64) -> i64 {
    ((days * 24 + hours) * 60 + minutes) * 60 + seconds
}

/// Years ahead. At any time, one of them changes the remainder of the count of seconds, minutes,
/// hours or days by any number up to 60.
pub(crate) const LEAPS: [i64; 3] =
    [seconds(1009, 7, 13, 17), seconds(2222, 7, 13, 17), seconds(3583, 16, 48, 41)];

thread_local! {
    static LEAP: Cell<i64> = const { Cell::new(0) };
}

pub(crate) fn ahead<T>(seconds: i64, body: impl FnOnce() -> T) -> T {
    super::with(&LEAP, seconds, body)
}

/// The seconds to add to what this thread reads now.
pub(super) fn leap() -> i64 {
    scope::current().map_or(0, |_| LEAP.get())
}

/// How long `body` keeps this thread busy, which other load on the machine does not change. Time in
/// which it waits, as for a GPU or for threads of its own, counts an eighth.
pub(crate) fn effort<T>(body: impl FnOnce() -> T) -> (T, Duration) {
    let busy = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let (before, start) = (busy(), Instant::now());
    let result = body();
    (result, busy().saturating_sub(before).max(start.elapsed() / 8))
}

#[test]
fn no_time_of_day_hides_a_cycle_from_every_leap() {
    for unit in [1, 60, 3600, 86_400] {
        for now in 0..unit {
            let steps = LEAPS.map(|leap| (now + leap) / unit);
            assert!(
                (2..=60).all(|cycle| steps.iter().any(|it| it % cycle != 0)),
                "{now} of {unit}"
            );
        }
    }
}
