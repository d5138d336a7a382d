//! A CUDA stream.

mod capture;

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUstream};
use parking_lot::Mutex;

use super::driver::{Shared, call};
use super::gpu::{Gpu, OwnedStream};
use super::graph::{Contents, CudaGraph};
use super::kernels::Target;
use super::own_kernels::OwnKernel;
use super::{Cuda, on_another_device};
use crate::device::{Handle, Queue, Unseen, Work};
use crate::{Buffer, Error, Result};
use capture::is_capturing;

pub(super) struct CudaQueue {
    gpu: &'static Gpu,
    cuda: Cuda,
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

impl CudaQueue {
    pub(super) fn new(cuda: &Cuda, blocking: bool) -> Result<Self> {
        let owned = OwnedStream::new(cuda.gpu, blocking)?;
        let mut queue = Self::over(cuda, owned.raw.0)?;
        queue._owned = Some(owned);
        Ok(queue)
    }

    /// A queue over a stream that outlives it.
    pub(super) fn over(cuda: &Cuda, stream: CUstream) -> Result<Self> {
        let state =
            Mutex::new(State { stream: Shared(stream), in_use: HashMap::new(), recording: None });
        OwnKernel::prepare_for_captures(cuda.gpu)?;
        Ok(Self { gpu: cuda.gpu, cuda: cuda.clone(), state, _owned: None })
    }

    /// Runs `calls` with the state locked and the GPU's context current.
    fn with<T>(&self, calls: impl FnOnce(&Target<'_>, &mut State) -> Result<T>) -> Result<T> {
        let state = &mut *self.state.lock();
        let target = Target { gpu: self.gpu, stream: state.stream.0, cuda: &self.cuda };
        self.gpu.enter(|| calls(&target, state))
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
            call!(
                self.gpu.driver,
                cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), stream)
            )
        })
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        from.require_byte_len(bytes.len())?;
        // SAFETY: the bytes have the buffer's size, and `transfer` waits for the copy.
        self.transfer(from, |from, stream| unsafe {
            call!(
                self.gpu.driver,
                cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), stream)
            )
        })
    }

    fn synchronize(&self) -> Result<()> {
        if self.is_capturing()? {
            return Err(Error::DuringCapture("waiting for the device"));
        }
        self.with(|target, state| {
            // SAFETY: `with` makes the context current.
            let waited = unsafe { self.cuda.faults.wait(target.stream) };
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
            unsafe {
                call!(self.gpu.driver, cuGraphLaunch(graph.executable.lock().0, target.stream))
            }
        })
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.branch(flag, body)
    }

    fn cuda_stream(&self) -> Result<*mut c_void> {
        self.gpu.require_shared_driver("a raw CUDA stream")?;
        let stream = self.with(|target, state| {
            target.configure_for_foreign_code();
            if let Some(contents) = &mut state.recording {
                contents.expect_unseen();
            }
            Ok(target.stream)
        })?;
        let driver = self.gpu.driver;
        // SAFETY: the context lives as long as the process.
        driver.admitting(|| unsafe { call!(driver, cuCtxSetCurrent(self.gpu.context.0)) })?;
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
        let waited = self
            .gpu
            .beside_captures(|| unsafe { call!(self.gpu.driver, cuStreamSynchronize(stream.0)) });
        if let Err(finding @ Error::Emulated { .. }) = waited {
            self.cuda.faults.report_later(finding);
        }
    }
}
