//! What a kind of device implements.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::{Buffer, DeviceKind, Kernel, Unseen, Work};
use crate::{Error, Result};

/// A backend's own representation of memory or of a graph.
pub type Handle = Arc<dyn Any + Send + Sync>;

/// Carries out device calls, which have been validated and are legal at the time.
pub trait Backend: Any + Send + Sync {
    /// Which kind of device this is.
    fn kind(&self) -> DeviceKind;

    /// Allocates new, zeroed memory, or gives `None` if there is not that much.
    fn alloc(&self, bytes: usize) -> Result<Option<Handle>>;

    /// Hears of a new buffer, which covers all of its memory but the fences.
    fn describe(&self, _buffer: &Buffer) -> Result<()> {
        Ok(())
    }

    /// Runs `fills` of new memory, and waits for them.
    fn prepare(&self, fills: Vec<Work>) -> Result<()> {
        let queue = self.queue(false)?;
        fills.into_iter().try_for_each(|fill| queue.submit(fill))?;
        queue.synchronize()
    }

    /// Creates the queue behind a stream. The queue of a [blocking](super::Settings::blocking)
    /// device must also be ordered with any default stream.
    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>>;

    /// Prepares a kernel that is being registered, and gives what launches will need of it.
    fn load(&self, _kernel: &Kernel) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// The envs that it works on in a batch of `envs`, unless that is all of them.
    #[doc(hidden)]
    fn running_envs(&self, _envs: usize) -> Option<&[Range<usize>]> {
        None
    }
}

/// One stream's work, which runs in order.
pub trait Queue: Send + Sync {
    /// Enqueues work, or records it during a capture of this queue.
    fn submit(&self, work: Work) -> Result<()>;

    /// Copies `bytes` into the buffer, after the work before it. They must fill the buffer with
    /// legal elements.
    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()>;

    /// Waits for the queue and copies the buffer to `bytes`.
    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()>;

    /// Waits for the queue and reports its work's first failure.
    fn synchronize(&self) -> Result<()>;

    /// Records what `body` submits to this queue. Returns the graph, and the nodes that foreign
    /// code added to it and that hot code must not make.
    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)>;

    /// Whether what is submitted now is recorded.
    fn is_capturing(&self) -> Result<bool>;

    /// Enqueues a recording.
    fn launch_graph(&self, graph: &Handle) -> Result<()>;

    /// Runs `body`. During a capture, what it submits is recorded to run only if `flag` is set.
    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// The `CUstream` that work now goes to.
    fn cuda_stream(&self) -> Result<*mut c_void> {
        Err(needs_cuda("a raw CUDA stream"))
    }
}

pub(super) fn needs_cuda(what: &str) -> Error {
    Error::Unsupported(format!("it uses {what}, so it needs a GPU"))
}
