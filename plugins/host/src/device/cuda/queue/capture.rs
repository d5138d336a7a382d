//! Records a stream's work as a graph, or as the body of a conditional node.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUgraph, CUstreamCaptureMode};
use scopeguard::defer;

use super::CudaQueue;
use crate::device::cuda::conditional::{CAPTURE_STATUS_ACTIVE, CAPTURE_STATUS_NONE};
use crate::device::cuda::driver::{Shared, call};
use crate::device::cuda::gpu::OwnedStream;
use crate::device::cuda::graph::{Contents, CudaGraph};
use crate::device::cuda::kernels::Target;
use crate::device::{Handle, Queue};
use crate::{Buffer, Error, Result};

/// A capture that has ended.
struct Captured {
    /// The first failure of the body or of the capture.
    outcome: Result<()>,
    /// This may be null. There may also be a graph to destroy after a failure.
    graph: CUgraph,
}

impl CudaQueue {
    fn begin_capture(&self) -> Result<()> {
        self.with(|target, state| {
            let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
            // SAFETY: the stream is alive, and `finish_capture` ends the capture.
            unsafe { call!(self.gpu.driver, cuStreamBeginCapture_v2(target.stream, mode)) }?;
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
                    unsafe { call!(self.gpu.driver, cuStreamEndCapture(target.stream, &mut graph)) }
                });
            }
            body()
        };
        Captured { outcome: recorded.and(ended), graph }
    }

    /// Records what `body` enqueues as a new graph, which has yet to be instantiated.
    pub(super) fn record(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<CudaGraph> {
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

    /// Runs `body`. During a capture, it is recorded as a conditional node if the GPU has those.
    pub(super) fn branch(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.gpu.driver.may_have_conditionals() || !self.is_capturing()? {
            return body();
        }
        let side = Arc::new(OwnedStream::new(self.gpu, false)?);
        let Some(outer) = self.begin_conditional(flag, &side)? else { return body() };
        let mut ended = Ok(());
        let recorded = {
            defer! { ended = self.end_conditional(outer) }
            body()
        };
        recorded.and(ended)
    }

    /// Sends work to `side`, as the body of a new conditional node, unless the GPU has no such
    /// nodes. Gives the stream that work went to before.
    fn begin_conditional(
        &self,
        flag: &Buffer,
        side: &Arc<OwnedStream>,
    ) -> Result<Option<Shared<sys::CUstream_st>>> {
        self.with(|target, state| {
            // SAFETY: the side stream is new, and the flag is kept below.
            if !unsafe { target.begin_conditional(self.gpu.address(flag)?, side.raw.0) }? {
                return Ok(None);
            }
            // A foreign capture does not know that releasing must wait, so the stream is kept too.
            state.keep(&(Arc::clone(side) as Handle));
            match &mut state.recording {
                Some(contents) => contents.flags.push(flag.clone()),
                None => state.keep_buffer(flag),
            }
            Ok(Some(std::mem::replace(&mut state.stream, side.raw)))
        })
    }

    /// Ends the body that is being captured, and sends work to `outer` again.
    fn end_conditional(&self, outer: Shared<sys::CUstream_st>) -> Result<()> {
        defer! { self.state.lock().stream = outer }
        self.with(|target, state| {
            let driver = self.gpu.driver;
            // Ending an invalidated body frees its graph, and ending the capture around it then
            // crashes NVIDIA's driver. A GPU that is lost gets no more calls, so neither is ended.
            if !driver.is_emulator() && capture_status(target)? != CAPTURE_STATUS_ACTIVE {
                driver.lose("a forbidden call while a loop or a branch was recorded".to_owned());
                return Err(Error::CaptureInvalidated);
            }
            let padded = target.pad_empty_body();
            let mut body = ptr::null_mut();
            // SAFETY: this thread began the capture.
            padded.and(unsafe { call!(driver, cuStreamEndCapture(target.stream, &mut body)) })?;
            match &mut state.recording {
                // SAFETY: the conditional node owns the body, and the capture that holds it is open.
                Some(contents) => unsafe { contents.inspect(driver, body) },
                None => Ok(()),
            }
        })
    }
}

pub(super) fn is_capturing(target: &Target<'_>) -> Result<bool> {
    Ok(capture_status(target)? != CAPTURE_STATUS_NONE)
}

fn capture_status(target: &Target<'_>) -> Result<u32> {
    let mut status = CAPTURE_STATUS_NONE;
    // SAFETY: the call writes one integer.
    unsafe { call!(target.gpu.driver, cuStreamIsCapturing(target.stream, &mut status)) }?;
    Ok(status)
}
