//! Streams and graphs.

use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use scopeguard::defer;
use scrutineer_sdk::Element;

use super::observer::{self, Submission};
use super::value::decode;
use super::{
    Buffer, Call, Device, DeviceKind, Handle, Kernel, Launch, Lowering, Op, Queue, Transfer, Value,
    Work,
};
use crate::Result;
use crate::error::require;
use crate::id::unique_id;

/// A queue of device work, which runs in order and later than the call that enqueued it.
///
/// A failure of that work is reported by the next call that waits for the stream.
#[derive(Clone)]
pub struct Stream {
    device: Device,
    shared: Arc<SharedStream>,
}

pub(super) struct SharedStream {
    pub(super) id: u64,
    pub(super) queue: Box<dyn Queue>,
    is_recording: AtomicBool,
}

/// Recorded work. A replay runs no host code: values, buffers and shapes stay as recorded.
#[derive(Clone, Debug)]
pub struct Graph(pub(super) Handle);

impl Stream {
    pub(super) fn new(device: Device, queue: Box<dyn Queue>) -> Self {
        let shared = SharedStream { id: unique_id(), queue, is_recording: false.into() };
        Self::from_shared(device, Arc::new(shared))
    }

    pub(super) fn from_shared(device: Device, shared: Arc<SharedStream>) -> Self {
        Self { device, shared }
    }

    pub(super) fn downgrade(&self) -> Weak<SharedStream> {
        Arc::downgrade(&self.shared)
    }

    /// Tells this stream from every other.
    pub fn id(&self) -> u64 {
        self.shared.id
    }

    /// The stream's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// This stream, marked with the place that findings name for a plugin's launch of `kernel`.
    pub(crate) fn launching(mut self, kernel: &Kernel) -> Self {
        self.device.site = self.device.site.map(|line| kernel.site_of_launch(&line));
        self
    }

    /// Enqueues a kernel.
    pub fn launch(&self, launch: Launch) -> Result<()> {
        self.submit(Op::Launch(Arc::new(launch)))
    }

    /// Enqueues a copy; with a `mask` of one `bool` for each row, of the rows that it sets. With a
    /// mask, `from` may also be one row for them all.
    pub fn copy(&self, to: &Buffer, from: &Buffer, mask: Option<&Buffer>) -> Result<()> {
        self.submit(Op::Copy(Transfer::new(to, from, mask)?))
    }

    /// Enqueues setting every element to `value`.
    pub fn fill(&self, buffer: &Buffer, value: Value) -> Result<()> {
        self.submit(Op::Fill(buffer.clone(), value))
    }

    /// Enqueues `body`, which a graph skips when `flag`, one `bool`, is false. Outside a capture it
    /// always runs.
    pub fn skip_unless(&self, flag: &Buffer, mut body: impl FnMut() -> Result<()>) -> Result<()> {
        flag.require_element(bool::TYPE)?;
        require!(flag.byte_len() == 1, "a flag is one element, not {flag:?}");
        let queue = self.announce(|| Call::BeginConditional(flag.clone()))?;
        let enqueued = queue.skip_unless(flag, &mut body);
        // Listeners hear of the end even after a failure.
        let ended = self.announce(|| Call::EndConditional);
        enqueued.and(ended.map(drop))
    }

    /// Whether the stream is recording, for this host or for foreign code.
    pub fn is_capturing(&self) -> Result<bool> {
        self.shared.queue.is_capturing()
    }

    /// How a bounded loop runs if it starts now.
    pub(crate) fn lowering(&self) -> Lowering {
        let device = &self.device.shared;
        let default = if self.device.kind() == DeviceKind::Cpu {
            Lowering::Poll
        } else {
            Lowering::Conditional
        };
        match device.settings.lowering.unwrap_or(default) {
            Lowering::Poll if device.captures.any_open() => Lowering::Conditional,
            lowering => lowering,
        }
    }

    /// Waits for the stream and reads the flag of a bounded loop.
    pub(crate) fn poll(&self, flag: &Buffer, iteration: usize) -> Result<bool> {
        let mut byte = [0];
        self.shared.queue.read(flag, &mut byte)?;
        let active = byte != [0];
        self.announce(|| Call::Poll { iteration, active })?;
        Ok(active)
    }

    /// Copies `values` into a buffer of that many elements, after the work before it.
    pub fn upload<T: Element>(&self, buffer: &Buffer, values: &[T]) -> Result<()> {
        buffer.require_element(T::TYPE)?;
        self.upload_bytes(buffer, bytemuck::cast_slice(values))
    }

    /// Copies `bytes` into a buffer of that size, after the work before it.
    pub fn upload_bytes(&self, buffer: &Buffer, bytes: &[u8]) -> Result<()> {
        let queue = self.announce(|| Call::Upload(buffer.clone()))?;
        self.forbid("uploading from the host")?;
        buffer.require_writable()?;
        buffer.require_live(&"a transfer")?;
        buffer.require_contents(bytes)?;
        queue.upload(buffer, bytes)
    }

    /// Waits for the stream and returns the buffer's elements, or their lanes, row after row.
    pub fn read<T: Element>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        decode(buffer.label(), buffer.element(), &self.read_bytes(buffer)?)
    }

    /// Waits for the stream and returns the buffer's bytes.
    pub fn read_bytes(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        let queue = self.announce(|| Call::Read(buffer.clone()))?;
        self.forbid("reading back")?;
        buffer.require_live(&"a transfer")?;
        let mut bytes = vec![0; buffer.byte_len()];
        queue.read(buffer, &mut bytes)?;
        Ok(bytes)
    }

    /// Waits until the stream's work has run.
    pub fn synchronize(&self) -> Result<()> {
        let queue = self.announce(|| Call::Synchronize)?;
        self.forbid("waiting for the device")?;
        queue.synchronize()
    }

    /// Records what `body` enqueues on this stream, without running it.
    ///
    /// Work that it enqueues on another stream escapes the graph. Waiting, reading back, uploading,
    /// allocating and freeing are refused meanwhile, and invalidate the recording.
    pub fn capture(&self, mut body: impl FnMut() -> Result<()>) -> Result<Graph> {
        let queue = self.announce(|| Call::Capture)?;
        let captures = &self.device.shared.captures;
        let is_recording = &self.shared.is_recording;
        if is_recording.swap(true, Ordering::AcqRel) {
            return Err(captures.violation("starting another capture"));
        }
        defer! { is_recording.store(false, Ordering::Release) }
        let (graph, unseen) = captures.open(|| queue.capture(&mut body))?;
        for node in unseen {
            self.announce(|| Call::Unseen(node))?;
        }
        Ok(Graph(graph))
    }

    /// Enqueues a graph. This cannot be recorded.
    pub fn launch_graph(&self, graph: &Graph) -> Result<()> {
        let queue = self.announce(|| Call::LaunchGraph)?;
        if self.shared.is_recording.load(Ordering::Acquire) {
            return Err(self.device.shared.captures.violation("launching a graph"));
        }
        queue.launch_graph(&graph.0)?;
        self.wait_if_blocking()
    }

    /// The `CUstream`, which differs inside [`skip_unless`](Self::skip_unless). It also makes the
    /// device's primary context current on this thread.
    pub fn cuda_stream(&self) -> Result<*mut c_void> {
        self.announce(|| Call::RawStream)?.cuda_stream()
    }

    /// On a fenced device: the index of an element that was written just outside the buffer, if
    /// any. It is negative before the start.
    pub fn overrun(&self, buffer: &Buffer) -> Result<Option<isize>> {
        let queue = self.announce(|| Call::Read(buffer.clone()))?;
        self.forbid("reading back")?;
        buffer.first_overrun(queue)
    }

    fn submit(&self, op: Op) -> Result<()> {
        let work = Work::new(op, self.device.site.clone())?;
        let queue = self.announce(|| Call::Work(work.op().clone()))?;
        let device = &self.device.shared;
        let is_from_a_plugin = self.device.site.is_some();
        if device.settings.audited && is_from_a_plugin && !device.captures.any_open() {
            return super::audit::submit(queue, work);
        }
        if is_from_a_plugin
            && device.settings.blocking
            && let Some(observer) = observer::current()
            && !device.captures.any_open()
        {
            return observer(&Submission { queue, work: &work, device: device.id });
        }
        queue.submit(work)?;
        self.wait_if_blocking()
    }

    fn forbid(&self, action: &'static str) -> Result<()> {
        self.device.shared.captures.forbid(action)
    }

    fn wait_if_blocking(&self) -> Result<()> {
        let device = &self.device.shared;
        if device.settings.blocking && !device.captures.any_open() {
            self.shared.queue.synchronize()?;
        }
        Ok(())
    }

    /// Tells the device's listeners of a call, and returns the queue that carries it out.
    fn announce(&self, call: impl Fn() -> Call) -> Result<&dyn Queue> {
        self.device.announce(Some(self.id()), call).map(|()| &*self.shared.queue)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.id()).finish()
    }
}
