//! Devices, their memory, streams and graphs.
//!
//! [`Device`] and [`Stream`] validate each call and announce it as an [`Event`]. A [`Backend`] then
//! carries it out.

#[allow(unsafe_code)]
mod adopt;
mod audit;
mod backend;
mod buffer;
mod captures;
mod cpu;
#[allow(unsafe_code)]
mod cuda;
mod documents;
mod event;
#[allow(unsafe_code)]
mod kernel;
mod kind;
mod launch;
mod observer;
mod poison;
mod reservation;
mod settings;
mod stream;
mod value;
mod work;

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use scopeguard::defer;
use scrutineer_sdk::{Element, ElementType};

pub use backend::{Backend, Handle, Queue};
pub use buffer::Buffer;
pub use cpu::{Cpu, Order, Storage};
pub use cuda::Cuda;
#[doc(hidden)]
pub use cuda::emulation;
pub use documents::Documents;
pub use event::{Call, Event, Unseen};
pub(crate) use kernel::{
    CpuCode, CpuRun, KernelInfo, Launcher, LazyCudaSource, Touch, TouchKind, Tracker,
};
pub use kernel::{CudaSource, Kernel, Language};
pub use kind::DeviceKind;
pub use launch::{Access, Arg, Launch, Shape, Slot};
#[doc(hidden)]
pub use observer::{Submission, observing};
pub(crate) use poison::Purpose;
pub use poison::{Poison, Unwritten};
pub use settings::{Lowering, Settings};
pub use stream::{Graph, Stream};
pub use value::Value;
pub(crate) use value::decode;
pub use work::{Op, Transfer, Work};

use crate::id::unique_id;
use crate::{Result, Site};
use captures::Captures;
use reservation::{Dimensions, Reservation};
use stream::SharedStream;

/// The label of the seeds that plugins see.
pub(crate) const SEEDS: &str = "seeds";

/// A handle to a device.
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared>,
    /// The program on whose behalf calls through this handle are made.
    owner: Option<u64>,
    /// The plugin's line, if a plugin makes the calls through this handle.
    site: Option<Site>,
}

type Listener = Arc<dyn Fn(Event) -> Result<()> + Send + Sync>;

struct Shared {
    id: u64,
    backend: Box<dyn Backend>,
    settings: Settings,
    allocated: Arc<AtomicUsize>,
    was_asked_for_kind: AtomicBool,
    captures: Captures,
    documents: Documents,
    streams: Mutex<Vec<Weak<SharedStream>>>,
    listeners: Mutex<Vec<Listener>>,
}

impl Device {
    /// The CPU, running envs in parallel.
    pub fn cpu() -> Self {
        Self::new(Box::new(Cpu::fast()), Settings::default())
    }

    /// The NVIDIA GPU with this ordinal, on its primary context. Where there is none, or no driver
    /// or NVRTC, the error is [`Absent`](crate::Error::Absent) and says why.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::new(Box::new(Cuda::new(ordinal)?), Settings::default()))
    }

    /// A device on `backend`.
    pub fn new(backend: Box<dyn Backend>, settings: Settings) -> Self {
        let shared = Shared {
            id: unique_id(),
            backend,
            settings,
            allocated: Arc::default(),
            was_asked_for_kind: AtomicBool::new(false),
            captures: Captures::default(),
            documents: Documents::default(),
            streams: Mutex::default(),
            listeners: Mutex::default(),
        };
        Self { shared: Arc::new(shared), owner: None, site: None }
    }

    /// Tells this device from every other.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.shared.id
    }

    /// Which kind of device this is.
    pub fn kind(&self) -> DeviceKind {
        self.shared.backend.kind()
    }

    /// The kind of device, for a plugin that asks.
    pub(crate) fn tell_kind(&self) -> DeviceKind {
        self.shared.was_asked_for_kind.store(true, Ordering::Relaxed);
        self.kind()
    }

    /// Whether a plugin has asked which device it is on, and so may do other things on another.
    #[doc(hidden)]
    pub fn was_asked_for_kind(&self) -> bool {
        self.shared.was_asked_for_kind.load(Ordering::Relaxed)
    }

    /// The bytes that the device's buffers hold.
    pub fn allocated(&self) -> usize {
        self.shared.allocated.load(Ordering::Relaxed)
    }

    /// What the numbers in [document channels](crate::ChannelLayout::is_document) stand for.
    pub fn documents(&self) -> &Documents {
        &self.shared.documents
    }

    /// The envs of a batch of `envs` for which data must be prepared.
    pub(crate) fn running_envs(&self, envs: usize) -> Vec<Range<usize>> {
        if self.shared.settings.planning {
            return Vec::new();
        }
        match self.shared.backend.running_envs(envs) {
            Some(ranges) => ranges.to_vec(),
            None => std::iter::once(0..envs).collect(),
        }
    }

    /// Allocates `rows` zeroed rows of `row_len` elements.
    pub fn alloc(
        &self,
        label: &str,
        element: ElementType,
        rows: usize,
        row_len: usize,
    ) -> Result<Buffer> {
        self.announce(None, || Call::Alloc(label.to_owned()))?;
        self.shared.captures.forbid("allocating memory")?;
        let is_fenced = self.shared.settings.fenced;
        let dimensions = Dimensions { element, rows, row_len };
        let reservation = Reservation::new(self, label, dimensions, is_fenced)?;
        let Some(memory) = self.shared.backend.alloc(reservation.bytes)? else {
            return Err(dimensions.out_of_memory(label, "the device is full".to_owned()));
        };
        let buffer = Buffer::new(reservation, memory);
        if is_fenced {
            self.shared.backend.prepare(buffer.fence_marks()?)?;
        }
        self.shared.backend.describe(&buffer)?;
        Ok(buffer)
    }

    /// Allocates memory whose contents a plugin must not rely on.
    pub(crate) fn alloc_unwritten(
        &self,
        label: &str,
        element: ElementType,
        rows: usize,
        row_len: usize,
        purpose: Purpose,
    ) -> Result<Buffer> {
        let buffer = self.alloc(label, element, rows, row_len)?;
        self.prepare(&buffer, purpose, None)?;
        Ok(buffer)
    }

    /// Fills a plugin's new buffer with the device's poison, or else with any `default` value.
    pub(crate) fn prepare(
        &self,
        buffer: &Buffer,
        purpose: Purpose,
        default: Option<Value>,
    ) -> Result<()> {
        let unwritten = self.shared.settings.unwritten;
        let poison = unwritten.and_then(|unwritten| unwritten.poison_of(buffer.label(), purpose));
        let Some(value) = poison.map(|poison| poison.value(buffer.element())).or(default) else {
            return Ok(());
        };
        self.shared.backend.prepare(vec![Work::new(Op::Fill(buffer.clone(), value), None)?])
    }

    /// Allocates `rows` zeroed rows of `row_len` elements of type `T`.
    pub fn alloc_of<T: Element>(&self, label: &str, rows: usize, row_len: usize) -> Result<Buffer> {
        self.alloc(label, T::TYPE, rows, row_len)
    }

    /// Waits for the device, as CUDA does, and frees a buffer. A graph that still uses it fails.
    ///
    /// Dropping every handle also frees a buffer, once no work uses it.
    pub fn free(&self, buffer: &Buffer) -> Result<()> {
        self.announce(None, || Call::Free(buffer.label().to_owned()))?;
        self.shared.captures.forbid("freeing memory")?;
        self.drain()?;
        buffer.mark_freed();
        Ok(())
    }

    /// Creates a stream, which is not ordered with any other.
    pub fn stream(&self) -> Result<Stream> {
        self.announce(None, || Call::CreateStream)?;
        Ok(self.stream_on(self.shared.backend.queue(self.shared.settings.blocking)?))
    }

    fn stream_on(&self, queue: Box<dyn Queue>) -> Stream {
        let stream = Stream::new(self.clone(), queue);
        let mut streams = self.shared.streams.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(stream.downgrade());
        stream
    }

    /// Waits until the work of every stream has run.
    pub fn synchronize(&self) -> Result<()> {
        self.announce(None, || Call::Synchronize)?;
        self.shared.captures.forbid("waiting for the device")?;
        self.drain()
    }

    /// Runs `body` and returns, in order, the calls that any thread made to the device meanwhile.
    pub fn watch<T>(&self, body: impl FnOnce() -> T) -> (T, Vec<Event>) {
        let log = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&log);
        let keep = move |event| {
            kept.lock().push(event);
            Ok(())
        };
        let result = self.listen(keep, body);
        (result, std::mem::take(&mut log.lock()))
    }

    /// Runs `body`, and meanwhile tells `listener` of each call that any thread is about to make to
    /// the device. If it returns an error, the call fails with that. It must not call the device.
    pub fn listen<T>(
        &self,
        listener: impl Fn(Event) -> Result<()> + Send + Sync + 'static,
        body: impl FnOnce() -> T,
    ) -> T {
        let listener: Listener = Arc::new(listener);
        let listeners = &self.shared.listeners;
        listeners.lock().push(Arc::clone(&listener));
        defer! { listeners.lock().retain(|other| !Arc::ptr_eq(other, &listener)) }
        body()
    }

    /// The one point that every device call passes. All listeners hear of a call that one refuses.
    pub(crate) fn announce(&self, stream: Option<u64>, call: impl Fn() -> Call) -> Result<()> {
        let mut outcome = Ok(());
        for listener in self.shared.listeners.lock().iter() {
            let event = Event { call: call(), stream, site: self.site.clone() };
            outcome = outcome.and(listener(event));
        }
        outcome
    }

    fn load(&self, kernel: &Kernel) -> Result<Option<Handle>> {
        self.announce(None, || Call::LoadKernel(kernel.clone()))?;
        self.shared.backend.load(kernel)
    }

    /// A handle whose allocations belong to this program.
    pub(crate) fn owned_by(&self, program: u64) -> Self {
        Self { owner: Some(program), ..self.clone() }
    }

    /// A handle whose calls are made by this line of a plugin.
    pub(crate) fn called_from(&self, site: Site) -> Self {
        Self { site: Some(site), ..self.clone() }
    }

    /// The plugin's line, if a plugin makes the calls through this handle.
    pub(crate) fn caller(&self) -> Option<&Site> {
        self.site.as_ref()
    }

    /// The live stream with this id. Its calls have the owner and the line of this handle.
    pub(crate) fn find_stream(&self, id: u64) -> Option<Stream> {
        let found = self.live_streams().find(|stream| stream.id == id)?;
        Some(Stream::from_shared(self.clone(), found))
    }

    fn live_streams(&self) -> impl Iterator<Item = Arc<SharedStream>> + use<> {
        let streams = self.shared.streams.lock().clone();
        streams.into_iter().filter_map(|stream| stream.upgrade())
    }

    fn drain(&self) -> Result<()> {
        // Every stream is drained, even after one has failed.
        let mut outcome = Ok(());
        for stream in self.live_streams() {
            outcome = outcome.and(stream.queue.synchronize());
        }
        outcome
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.kind()).finish()
    }
}
