//! The hot phase's context, and the stream behind it.

use std::ffi::c_void;
use std::ops::Deref;
use std::panic::Location;

use super::{Device, Handle};
use crate::data::{Buffer, Element};
use crate::error::{Error, Result};
use crate::kernel::{Args, Kernel, Threads};

/// What a hot call gets: the stream that all of its work must go to.
///
/// It has the methods of [`Stream`]. Those marked cold are breaches here, except that a
/// [host-driven](crate::Declaration::host_driven) plugin may read, upload and wait.
#[derive(Debug)]
pub struct Context {
    pub(super) stream: Stream,
}

impl Context {
    /// The call's stream. The next call may have another.
    pub fn stream(&self) -> Stream {
        self.stream
    }
}

impl Deref for Context {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

/// A queue of device work, which runs in order and later than the call that enqueued it.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub(crate) handle: Handle,
}

impl Stream {
    /// The number of envs in the batch.
    pub fn envs(&self) -> usize {
        self.handle.envs()
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        Device { handle: self.handle }
    }

    /// Enqueues a kernel. `args` is a tuple of a buffer or a value for each of its arguments.
    #[track_caller]
    pub fn launch<A: Args>(&self, kernel: Kernel<A>, threads: Threads, args: A) -> Result<()> {
        self.handle.launch(Location::caller(), kernel, threads, &args)
    }

    /// Enqueues a copy between two buffers of one size.
    #[track_caller]
    pub fn copy<T: Element>(&self, to: Buffer<T>, from: Buffer<T>) -> Result<()> {
        self.handle.copy(to.raw.id, from.raw.id)
    }

    /// Enqueues setting every element to `value`.
    #[track_caller]
    pub fn fill<T: Element>(&self, buffer: Buffer<T>, value: T) -> Result<()> {
        self.handle.fill(buffer.raw.id, value)
    }

    /// Enqueues `body`, which a graph skips when the one element of `flag` is false.
    ///
    /// Outside a graph the body always runs, so it must change nothing when the flag is false.
    #[track_caller]
    pub fn skip_unless(
        &self,
        flag: Buffer<bool>,
        mut body: impl FnMut(&Context) -> Result<()>,
    ) -> Result<()> {
        self.handle.skip_unless(flag.raw.id, &mut body)
    }

    /// Enqueues `body` for each iteration of a loop that may stop once no env is `active`.
    ///
    /// The host may as well run every iteration, so an env that is not active must never change or
    /// become active again. Set the flags before the first check of every generation. The plugin
    /// must be declared [`bounded`](crate::Declaration::bounded).
    #[track_caller]
    pub fn bounded_loop(
        &self,
        bounds: Loop,
        active: Buffer<bool>,
        mut body: impl FnMut(&Context, usize) -> Result<()>,
    ) -> Result<()> {
        self.handle.bounded_loop(bounds, active.raw.id, &mut body)
    }

    /// The `CUstream`, for existing code and vendor libraries. It also makes the device's primary
    /// context current on this thread. Ask again in each call and each body.
    ///
    /// On the CPU this fails, and the plugin is skipped there.
    #[track_caller]
    pub fn cuda_stream(&self) -> Result<*mut c_void> {
        self.handle.cuda_stream()
    }

    /// Cold: copies `values` into a buffer of that many elements.
    #[track_caller]
    pub fn upload<T: Element>(&self, buffer: Buffer<T>, values: &[T]) -> Result<()> {
        self.handle.upload(buffer.raw.id, bytemuck::cast_slice(values))
    }

    /// Cold: waits for the stream and returns the buffer's elements, row after row.
    #[track_caller]
    pub fn read<T: Element>(&self, buffer: Buffer<T>) -> Result<Vec<T>> {
        let mut bytes = vec![0; buffer.rows() * buffer.row_len() * size_of::<T>()];
        self.handle.read(buffer.raw.id, &mut bytes)?;
        match T::decode(&bytes) {
            Some(values) => Ok(values),
            None => Err(Error::fail("a `bool` in the buffer is neither 0 nor 1")),
        }
    }

    /// Cold: waits until the stream's work has run.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.handle.synchronize_stream()
    }

    /// Cold: records what `body` enqueues on this stream, without running it.
    #[track_caller]
    pub fn capture(&self, mut body: impl FnMut(&Context) -> Result<()>) -> Result<Graph> {
        self.handle.capture(&mut body).map(Graph)
    }

    /// Cold: enqueues a graph. A graph launch cannot be recorded into another graph.
    #[track_caller]
    pub fn launch_graph(&self, graph: Graph) -> Result<()> {
        self.handle.launch_graph(graph.0)
    }
}

/// The bound of a loop, and when it may stop. See [`Stream::bounded_loop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The most iterations.
    pub iterations: usize,
    /// The iterations that always run.
    pub first_check: usize,
    /// The iterations between one check and the next.
    pub check_every: usize,
}

/// Recorded work, kept for the life of the instance.
#[derive(Clone, Copy, Debug)]
pub struct Graph(u64);
