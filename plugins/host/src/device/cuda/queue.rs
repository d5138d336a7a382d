//! A CUDA stream.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraph, CUstream, CUstreamCaptureMode, CUstreamCaptureStatus};
use parking_lot::Mutex;
use scopeguard::defer;

use super::conditional::Conditionals;
use super::driver::{Shared, call};
use super::fault::Faults;
use super::gpu::{Gpu, OwnedStream};
use super::graph::{Contents, CudaGraph};
use super::kernels::{OwnKernels, Target, own_source};
use super::on_another_device;
use crate::device::{Handle, Queue, Unseen, Work};
use crate::{Buffer, Error, Result};

pub(super) struct CudaQueue {
    gpu: &'static Gpu,
    faults: Arc<Faults>,
    own_kernels: OwnKernels,
    state: Mutex<State>,
    /// This is `None` for a stream that foreign code owns.
    _owned: Option<OwnedStream>,
}

struct State {
    /// Where work goes: the stream itself, or the one that is capturing a conditional body.
    stream: Shared<sys::CUstream_st>,
    /// The memory and graphs of work that may not have run yet. Freeing need not wait for it.
    in_use: HashMap<usize, Handle>,
    /// What has been recorded so far, during a capture that the host began.
    recording: Option<Contents>,
}

impl State {
    fn keep(&mut self, handle: &Handle) {
        self.in_use.entry(Arc::as_ptr(handle).addr()).or_insert_with(|| Arc::clone(handle));
    }

    fn keep_buffer(&mut self, buffer: &Buffer) {
        let (memory, _) = buffer.memory();
        self.keep(memory);
    }
}

/// A capture that has ended.
struct Captured {
    /// The first failure of the body or of the capture.
    outcome: Result<()>,
    /// This may be null. There may also be a graph to destroy after a failure.
    graph: CUgraph,
}

impl CudaQueue {
    pub(super) fn new(gpu: &'static Gpu, faults: Arc<Faults>, blocking: bool) -> Result<Self> {
        let owned = OwnedStream::new(gpu, blocking)?;
        let mut queue = Self::over(gpu, faults, owned.raw.0)?;
        queue._owned = Some(owned);
        Ok(queue)
    }

    /// A queue over a stream that outlives it.
    pub(super) fn over(gpu: &'static Gpu, faults: Arc<Faults>, stream: CUstream) -> Result<Self> {
        let state =
            Mutex::new(State { stream: Shared(stream), in_use: HashMap::new(), recording: None });
        Ok(Self { gpu, faults, own_kernels: OwnKernels::load(gpu)?, state, _owned: None })
    }

    /// Runs `calls` with the state locked and the GPU's context current.
    fn with<T>(&self, calls: impl FnOnce(&Target<'_>, &mut State) -> Result<T>) -> Result<T> {
        let state = &mut *self.state.lock();
        let target = Target {
            gpu: self.gpu,
            stream: state.stream.0,
            faults: &self.faults,
            own: &self.own_kernels,
        };
        self.gpu.enter(|| calls(&target, state))
    }

    fn begin_capture(&self) -> Result<()> {
        self.with(|target, state| {
            let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
            // SAFETY: the stream is alive, and `finish_capture` ends the capture.
            unsafe { call!(cuStreamBeginCapture_v2(target.stream, mode)) }?;
            state.recording = Some(Contents::default());
            Ok(())
        })
    }

    /// Runs `body` and then ends the capture of the current stream, even if it fails or panics.
    fn finish_capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Captured {
        let mut graph = ptr::null_mut();
        let mut ended = Ok(());
        let recorded = {
            defer! {
                ended = self.with(|target, _| {
                    // SAFETY: this thread began the capture.
                    unsafe { call!(cuStreamEndCapture(target.stream, &mut graph)) }
                });
            }
            body()
        };
        Captured { outcome: recorded.and(ended), graph }
    }

    /// Records what `body` enqueues as a new graph, which has yet to be instantiated.
    fn record(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<CudaGraph> {
        let mut contents = None;
        let captured = self.gpu.while_capturing(|| {
            self.begin_capture()?;
            defer! { contents = self.state.lock().recording.take() }
            Ok::<_, Error>(self.finish_capture(body))
        })?;
        if captured.graph.is_null() {
            captured.outcome?;
            return Err(Error::CaptureInvalidated);
        }
        // The graph is adopted first, so that a failure destroys it.
        // SAFETY: ending the capture gave us the graph.
        let graph =
            unsafe { CudaGraph::adopt(self.gpu, captured.graph, contents.unwrap_or_default()) };
        captured.outcome?;
        Ok(graph)
    }

    /// Enqueues a copy between `buffer` and pageable memory, and waits before that memory can go.
    /// `copy` is given the buffer's address and the stream.
    fn transfer(
        &self,
        buffer: &Buffer,
        copy: impl FnOnce(u64, CUstream) -> Result<()>,
    ) -> Result<()> {
        self.with(|target, _| {
            if is_capturing(target)? {
                return Err(Error::DuringCapture("a copy with the host"));
            }
            if buffer.byte_len() == 0 {
                return Ok(());
            }
            copy(self.gpu.address(buffer)?, target.stream)
        })?;
        self.synchronize()
    }
}

fn is_capturing(target: &Target<'_>) -> Result<bool> {
    let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: it writes one of the three statuses.
    unsafe { call!(cuStreamIsCapturing(target.stream, &mut status)) }?;
    Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

impl Queue for CudaQueue {
    fn submit(&self, work: Work) -> Result<()> {
        self.with(|target, state| {
            target.enqueue(&work)?;
            match &mut state.recording {
                Some(contents) => contents.work.push(work),
                None => {
                    for (buffer, _) in work.op().buffers() {
                        state.keep_buffer(buffer);
                    }
                }
            }
            Ok(())
        })
    }

    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()> {
        to.require_contents(bytes)?;
        // SAFETY: the bytes have the buffer's size, and `transfer` waits for the copy.
        self.transfer(to, |to, stream| unsafe {
            call!(cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), stream))
        })
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        from.require_byte_len(bytes.len())?;
        // SAFETY: the bytes have the buffer's size, and `transfer` waits for the copy.
        self.transfer(from, |from, stream| unsafe {
            call!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), stream))
        })
    }

    fn synchronize(&self) -> Result<()> {
        if self.is_capturing()? {
            return Err(Error::DuringCapture("waiting for the device"));
        }
        self.with(|target, state| {
            // SAFETY: `with` makes the context current.
            let waited = unsafe { self.faults.wait(target.stream) };
            state.in_use.clear();
            waited
        })
    }

    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)> {
        let mut graph = self.record(body)?;
        graph.instantiate()?;
        let unseen = graph.contents.take_unseen();
        Ok((Arc::new(graph), unseen))
    }

    fn is_capturing(&self) -> Result<bool> {
        self.with(|target, _| is_capturing(target))
    }

    fn launch_graph(&self, handle: &Handle) -> Result<()> {
        let graph = match handle.downcast_ref::<CudaGraph>() {
            Some(graph) if ptr::eq(graph.gpu, self.gpu) => graph,
            _ => return Err(on_another_device("the graph")),
        };
        graph.require_live()?;
        self.with(|target, state| {
            state.keep(handle);
            // SAFETY: the graph keeps its memory, and the queue keeps the graph.
            unsafe { call!(cuGraphLaunch(graph.executable.lock().0, target.stream)) }
        })
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.is_capturing()? {
            return body();
        }
        let Some(conditionals) = Conditionals::get() else { return body() };
        let source = own_source(include_str!("conditional.cu"), "set_condition");
        let set_condition = self.gpu.function("set_condition", &source)?;
        // A foreign capture does not know that releasing must wait, so the side stream is kept too.
        let side = Arc::new(OwnedStream::new(self.gpu, false)?);
        let outer = self.with(|target, state| {
            let flag_address = self.gpu.address(flag)?;
            // SAFETY: the stream is capturing, and the side stream is new.
            unsafe { conditionals.begin(target, &set_condition, flag_address, side.raw.0) }?;
            state.keep(&(Arc::clone(&side) as Handle));
            match &mut state.recording {
                Some(contents) => contents.flags.push(flag.clone()),
                None => state.keep_buffer(flag),
            }
            Ok(std::mem::replace(&mut state.stream, side.raw))
        })?;
        let captured = {
            defer! { self.state.lock().stream = outer }
            self.finish_capture(body)
        };
        captured.outcome?;
        self.with(|_, state| match &mut state.recording {
            // SAFETY: the conditional node owns the body, and the capture that holds it is open.
            Some(contents) => unsafe { contents.inspect(captured.graph) },
            None => Ok(()),
        })
    }

    fn cuda_stream(&self) -> Result<*mut c_void> {
        let stream = self.with(|target, state| {
            if let Some(contents) = &mut state.recording {
                contents.expect_unseen();
            }
            Ok(target.stream)
        })?;
        // SAFETY: the context lives as long as the process.
        unsafe { call!(cuCtxSetCurrent(self.gpu.context.0)) }?;
        Ok(stream.cast())
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        let stream = state.stream;
        let in_use = std::mem::take(&mut state.in_use);
        if in_use.is_empty() {
            return;
        }
        if self.is_capturing() == Ok(true) {
            // Releasing now could invalidate the foreign capture, whose end we will not see.
            return std::mem::forget(in_use);
        }
        // The fault record is left alone, so that a failure still reaches the device's next wait.
        // SAFETY: the stream is alive.
        let _ = self.gpu.beside_captures(|| unsafe { call!(cuStreamSynchronize(stream.0)) });
    }
}
