//! Events, which name a point in a stream or in a capture.

use super::capture::Membership;
use super::queue::Point;
use super::state::{self, Driver, Handle};
use super::work::Work;
use super::{Error, Out, Result, Status, answer, in_context, require, wait, with_driver};

const DISABLE_TIMING: u32 = 2;
const ALL_FLAGS: u32 = 7;

pub(super) struct Event {
    is_timed: bool,
    record: Option<Record>,
}

#[derive(Clone)]
enum Record {
    At(Point),
    Captured(Membership),
}

impl Driver {
    /// The point that the host would wait for. An event that was never recorded has none.
    fn point_of(&mut self, event: Handle) -> Result<Option<Point>> {
        match self.events.get(event)?.record {
            None => Ok(None),
            Some(Record::At(point)) => Ok(Some(point)),
            Some(Record::Captured(Membership { capture, .. })) => {
                Err(self.invalidate(capture, Error::CapturedEvent))
            }
        }
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    in_context(|driver| {
        require(flags & !ALL_FLAGS == 0)?;
        event.set(driver.events.add(Event { is_timed: flags & DISABLE_TIMING == 0, record: None }))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    with_driver(|driver| driver.events.remove(event).map(drop))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        let record = match driver.streams.get(stream)?.capture.clone() {
            Some(membership) => {
                driver.active_capture(membership.capture)?;
                Record::Captured(membership)
            }
            None => Record::At(driver.end_of(stream)?),
        };
        driver.events.get_mut(event)?.record = Some(record);
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Status {
    if flags == 0 { cuEventRecord(event, stream) } else { Error::NotSupported as Status }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    with_driver(|driver| {
        if flags != 0 {
            return Err(Error::NotSupported);
        }
        let stream = driver.resolve_stream(stream)?;
        match (driver.events.get(event)?.record.clone(), driver.capture_of(stream)) {
            (None, _) => Ok(()),
            (Some(Record::Captured(membership)), _) => driver.join_capture(stream, membership),
            (Some(Record::At(point)), None) => driver.submit(stream, Work::Wait(point)),
            (Some(Record::At(_)), Some(capture)) => {
                Err(driver.invalidate(capture, Error::CaptureIsolation))
            }
        }
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    answer(|| {
        let mut driver = state::lock();
        let Some(point) = driver.point_of(event)? else { return Ok(()) };
        driver.forbid_during_capture()?;
        wait::for_point(driver, point)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventQuery(event: Handle) -> Status {
    answer(|| {
        let mut driver = state::lock();
        let Some(point) = driver.point_of(event)? else { return Ok(()) };
        driver.forbid_during_capture()?;
        wait::poll(driver, point)
    })
}

/// The emulator has no clock, so no time passes between two events.
#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    answer(|| {
        for event in [start, end] {
            let mut driver = state::lock();
            let is_timed = driver.events.get(event)?.is_timed;
            let point = driver.point_of(event)?.filter(|_| is_timed);
            wait::poll(driver, point.ok_or(Error::InvalidHandle)?)?;
        }
        milliseconds.set(0.0)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    cuEventElapsedTime_v2(milliseconds, start, end)
}
