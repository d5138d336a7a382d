//! Making streams, waiting for them, and host functions.

use super::queue::{Kind, Stream};
use super::state::{self, Driver, Handle};
use super::work::{HostCall, HostFunction, Work};
use super::{Error, Out, Result, Status, answer, in_context, thread, wait, with_driver};

const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);
const NON_BLOCKING: u32 = 1;

/// The streams that a thread has without making them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DefaultStream {
    Legacy,
    PerThread,
}

impl Driver {
    /// The live stream that a caller means by `handle`.
    pub(super) fn resolve_stream(&mut self, handle: Handle) -> Result<Handle> {
        let (which, kind) = match handle {
            Handle::NULL | LEGACY => (DefaultStream::Legacy, Kind::Legacy),
            PER_THREAD => (DefaultStream::PerThread, Kind::Blocking),
            _ => return self.streams.get(handle).map(|_| handle),
        };
        self.current_context()?;
        let entry = self.default_streams.entry((thread::id(), which));
        Ok(*entry.or_insert_with(|| self.streams.add(Stream::new(kind))))
    }

    /// The stream that a caller means, if it may be waited for now.
    fn stream_to_wait_for(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.resolve_stream(handle)?;
        self.forbid_capturing(stream)?;
        self.forbid_during_capture()?;
        Ok(stream)
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    in_context(|driver| {
        let kind = match flags {
            0 => Kind::Blocking,
            NON_BLOCKING => Kind::NonBlocking,
            _ => return Err(Error::InvalidValue),
        };
        stream.set(driver.streams.add(Stream::new(kind)))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamCreateWithPriority(
    stream: Out<Handle>,
    flags: u32,
    _priority: i32,
) -> Status {
    cuStreamCreate(stream, flags)
}

/// Runs the stream's work first, since nothing could wait for it later.
#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    answer(|| {
        let mut driver = state::lock();
        driver.abandon_capture(stream);
        let end = driver.end_of(stream)?;
        let mut driver = wait::run_until(driver, end);
        match driver.streams.remove(stream)?.failure {
            Some(failure) if !driver.bequeath_failure(stream, &failure) => {
                Err(driver.report(&failure))
            }
            _ => Ok(()),
        }
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    answer(|| {
        let mut driver = state::lock();
        let stream = driver.stream_to_wait_for(stream)?;
        wait::for_stream(driver, stream)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    answer(|| {
        let mut driver = state::lock();
        let stream = driver.stream_to_wait_for(stream)?;
        let end = driver.end_of(stream)?;
        wait::poll(driver, end)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        flags.set((driver.streams.get(stream)?.kind == Kind::NonBlocking).into())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Status {
    with_driver(|driver| {
        driver.resolve_stream(stream)?;
        priority.set(0)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<HostFunction>,
    data: usize,
) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        let function = function.ok_or(Error::InvalidValue)?;
        driver.submit(stream, Work::Host(HostCall { function, data }))
    })
}
