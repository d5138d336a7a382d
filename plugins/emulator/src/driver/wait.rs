//! Waiting, which is when work runs and findings are returned.

use std::sync::{Arc, Condvar, MutexGuard, PoisonError};

use super::queue::{Failure, Pause, Point};
use super::state::{self, Driver, Handle};
use super::{Error, Result, error, thread};

type Locked = MutexGuard<'static, Driver>;

static HOST_FUNCTION_RETURNED: Condvar = Condvar::new();

/// Runs the work before `goal`. A finding stays on its stream.
pub(super) fn run_until(mut driver: Locked, goal: Point) -> Locked {
    loop {
        match driver.advance(goal) {
            Pause::Arrived => break,
            Pause::Blocked => {
                driver =
                    HOST_FUNCTION_RETURNED.wait(driver).unwrap_or_else(PoisonError::into_inner);
            }
            Pause::HostCall(stream, call) => {
                drop(driver);
                thread::as_host_function(|| (call.function)(call.data));
                driver = state::lock();
                if let Ok(stream) = driver.streams.get_mut(stream) {
                    stream.in_host_function = None;
                }
                HOST_FUNCTION_RETURNED.notify_all();
            }
        }
    }
    let Driver { busy_streams, streams, .. } = &mut *driver;
    busy_streams.retain(|&stream| streams.get(stream).is_ok_and(|stream| !stream.is_idle()));
    driver
}

pub(super) fn for_point(driver: Locked, point: Point) -> Result {
    let mut driver = run_until(driver, point);
    driver.failure_before(point).map_or(Ok(()), |failure| Err(driver.report(&failure)))
}

pub(super) fn for_stream(mut driver: Locked, stream: Handle) -> Result {
    let end = driver.end_of(stream)?;
    for_point(driver, end)
}

/// Runs all work. The finding of another thread's work is left for that thread.
pub(super) fn for_device(driver: Locked) -> Result {
    let ends = driver.busy_ends(|_| true);
    let mut driver = ends.iter().copied().fold(driver, run_until);
    let mut failures = ends.iter().filter_map(|&end| driver.failure_before(end));
    let own_failure = failures.find(Failure::is_of_this_thread);
    own_failure.map_or(Ok(()), |failure| Err(driver.report(&failure)))
}

/// Runs the work that this thread has enqueued, as a GPU does before it frees anything.
pub(super) fn for_own_work(driver: Locked) -> Locked {
    let ends = driver.busy_ends(|stream| stream.has_work_of(thread::id()));
    ends.into_iter().fold(driver, run_until)
}

/// Says the first time that pending work is not ready, and then runs it, so that polling ends.
pub(super) fn poll(mut driver: Locked, point: Point) -> Result {
    if !driver.has_reached(point) {
        let stream = driver.streams.get_mut(point.stream)?;
        let is_first_query = stream.has_reached(stream.queried);
        if is_first_query {
            stream.queried = point.position;
            return Err(Error::NotReady);
        }
    }
    for_point(driver, point)
}

impl Driver {
    /// Hands a finding to the calling thread, and takes it off each stream that it has reached.
    pub(super) fn report(&mut self, failure: &Failure) -> Error {
        for stream in self.streams.values_mut() {
            stream.failure.take_if(|other| Arc::ptr_eq(&other.finding, &failure.finding));
        }
        error::report(&failure.finding)
    }
}
