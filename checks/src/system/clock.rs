//! Moves the calendar ahead, for plugin code on this thread.

use std::cell::Cell;

use scrutineer_host::scope;

const fn seconds(days: i64, hours: i64, minutes: i64, seconds: i64) -> i64 {
    ((days * 24 + hours) * 60 + minutes) * 60 + seconds
}

/// Years ahead. Counted in seconds, minutes, hours or days, they leave unlike remainders by small
/// numbers.
pub(crate) const LEAPS: [i64; 3] =
    [seconds(1009, 7, 13, 17), seconds(2222, 2, 38, 6), seconds(3583, 16, 49, 43)];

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
