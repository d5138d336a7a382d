//! A CUDA stream.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraph, CUstream, CUstreamCaptureMode, CUstreamCaptureStatus};
use parking_lot::Mutex;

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
    /// `None` for a foreign stream.
    _owned: Option<OwnedStream>,
}

struct State {
    /// Where work goes: the stream itself, or the one that is capturing a conditional body.
    stream: Shared<sys::CUstream_st>,
    /// The memory and graphs of work that may not have run yet. Freeing need not wait for it.
    in_use: HashMap<usize, Handle>,
    /// During a capture of our own.
    recording: Option<Contents>,
}

impl State {
    fn keep(&mut self, handle: &Handle) {
        self.in_use.entry(Arc::as_ptr(handle).addr()).or_insert_with(|| Arc::clone(handle));
    }
}

impl CudaQueue {
    pub(super) fn new(gpu: &'static Gpu, faults: Arc<Faults>, blocking: bool) -> Result<Self> {
        let owned = OwnedStream::new(gpu, blocking)?;
        let mut queue = Self::over(gpu, faults, owned.raw.0)?;
        queue._owned = Some(owned);
        Ok(queue)
    }

    pub(super) fn over(gpu: &'static Gpu, faults: Arc<Faults>, stream: CUstream) -> Result<Self> {
        let state =
            Mutex::new(State { stream: Shared(stream), in_use: HashMap::new(), recording: None });
        Ok(Self { gpu, faults, own_kernels: OwnKernels::load(gpu)?, state, _owned: None })
    }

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

    /// Runs `body` and then ends the capture of the current stream, even if it fails or panics.
    fn finish_capture(&self, body: &mut dyn FnMut() -> Result<()>) -> (Result<()>, CUgraph) {
        let (mut graph, mut ended) = (ptr::null_mut(), Ok(()));
        // SAFETY: this thread began the capture.
        let mut end = |stream| unsafe { call!(cuStreamEndCapture(stream, &mut graph)) };
        let recorded = {
            let _end =
                scopeguard::guard((), |()| ended = self.with(|target, _| end(target.stream)));
            body()
        };
        (recorded.and(ended), graph)
    }

    /// A copy with pageable memory, which is waited for before that memory can go.
    fn transfer(
        &self,
        buffer: &Buffer,
        len: usize,
        copy: impl FnOnce(u64, CUstream) -> Result<()>,
    ) -> Result<()> {
        crate::error::require!(len == buffer.byte_len(), "{len} bytes do not fit {buffer:?}");
        self.with(|target, _| match is_capturing(target)? {
            true => Err(Error::DuringCapture("a copy with the host")),
            false if len == 0 => Ok(()),
            false => copy(self.gpu.address(buffer)?, target.stream),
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
                None => work.op().buffers().for_each(|(buffer, _)| state.keep(buffer.memory().0)),
            }
            Ok(())
        })
    }

    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()> {
        // SAFETY: `transfer` checks the size, and waits for the copy.
        self.transfer(to, bytes.len(), |to, stream| unsafe {
            call!(cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), stream))
        })
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as above.
        self.transfer(from, bytes.len(), |from, stream| unsafe {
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
        let (recorded, graph, contents) = self.gpu.while_capturing(|| {
            self.with(|target, state| {
                let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
                // SAFETY: `finish_capture` ends it.
                unsafe { call!(cuStreamBeginCapture_v2(target.stream, mode)) }?;
                state.recording = Some(Contents::default());
                Ok(())
            })?;
            let mut contents = None;
            let (recorded, graph) = {
                let _stop =
                    scopeguard::guard((), |()| contents = self.state.lock().recording.take());
                self.finish_capture(body)
            };
            Ok::<_, Error>((recorded, graph, contents.unwrap_or_default()))
        })?;
        // SAFETY: ending the capture gave us the graph, if there is one.
        let graph =
            (!graph.is_null()).then(|| unsafe { CudaGraph::adopt(self.gpu, graph, contents) });
        let mut graph = recorded.and(graph.ok_or(Error::CaptureInvalidated))?;
        graph.instantiate()?;
        let unseen = graph.contents.take_unseen();
        Ok((Arc::new(graph), unseen))
    }

    fn is_capturing(&self) -> Result<bool> {
        self.with(|target, _| is_capturing(target))
    }

    fn launch_graph(&self, handle: &Handle) -> Result<()> {
        let graph = handle.downcast_ref::<CudaGraph>().filter(|graph| ptr::eq(graph.gpu, self.gpu));
        let graph = graph.ok_or_else(|| on_another_device("the graph"))?;
        graph.require_live()?;
        self.with(|target, state| {
            state.keep(handle);
            // SAFETY: the graph keeps its memory, and the queue keeps the graph.
            unsafe { call!(cuGraphLaunch(graph.executable.lock().0, target.stream)) }
        })
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let (Some(conditionals), true) = (Conditionals::get(), self.is_capturing()?) else {
            return body();
        };
        let set_condition = self.gpu.function(
            "set_condition",
            &own_source(include_str!("conditional.cu"), "set_condition"),
        )?;
        // A foreign capture does not know that releasing must wait, so the side stream is kept too.
        let side = Arc::new(OwnedStream::new(self.gpu, false)?);
        let outer = self.with(|target, state| {
            // SAFETY: the stream is capturing, and the side stream is new.
            unsafe {
                conditionals.begin(target, &set_condition, self.gpu.address(flag)?, side.raw.0)
            }?;
            state.keep(&(Arc::clone(&side) as Handle));
            match &mut state.recording {
                Some(contents) => contents.flags.push(flag.clone()),
                None => state.keep(flag.memory().0),
            }
            Ok(std::mem::replace(&mut state.stream, side.raw))
        })?;
        let (recorded, body_graph) = {
            let _restore = scopeguard::guard((), |()| self.state.lock().stream = outer);
            self.finish_capture(body)
        };
        recorded?;
        self.with(|_, state| match &mut state.recording {
            // SAFETY: the conditional node owns the body, and the capture that holds it is open.
            Some(contents) => unsafe { contents.inspect(body_graph) },
            None => Ok(()),
        })
    }

    fn cuda_stream(&self) -> Result<*mut c_void> {
        let stream = self.with(|target, state| {
            state.recording.iter_mut().for_each(Contents::expect_unseen);
            Ok(target.stream)
        })?;
        // SAFETY: the context lives as long as the process.
        unsafe { call!(cuCtxSetCurrent(self.gpu.context.0)) }?;
        Ok(stream.cast())
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        let State { stream, in_use, .. } = self.state.get_mut();
        let (stream, in_use) = (*stream, std::mem::take(in_use));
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
