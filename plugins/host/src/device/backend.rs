//! What a kind of device implements.

use std::any::Any;
use std::sync::Arc;

use super::{Buffer, DeviceKind, Work};
use crate::Result;

/// A backend's own representation of memory or of a graph.
pub type Handle = Arc<dyn Any + Send + Sync>;

/// Carries out device calls, which have already been validated.
pub trait Backend: Send + Sync {
    /// Which kind of device this is.
    fn kind(&self) -> DeviceKind;

    /// Allocates zeroed memory, or gives `None` if there is not that much. Refused during a capture.
    fn alloc(&self, bytes: usize) -> Result<Option<Handle>>;

    /// Creates the queue behind a stream.
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// One stream's work, which runs in order.
pub trait Queue: Send + Sync {
    /// Enqueues work, or records it during a capture of this queue.
    fn submit(&self, work: Work) -> Result<()>;

    /// Copies `bytes` into the buffer, after the work before it. Refused during a capture.
    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()>;

    /// Waits for the queue and copies the buffer to `bytes`. Refused during a capture.
    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()>;

    /// Waits for the queue and reports its work's first failure. Refused during a capture.
    fn synchronize(&self) -> Result<()>;

    /// Records what `body` submits to this queue.
    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<Handle>;

    /// Enqueues a recording. Refused during a capture of this queue.
    fn launch_graph(&self, graph: &Handle) -> Result<()>;

    /// Runs `body`. During a capture, what it submits is recorded to run only if `flag` is set.
    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()>;
}
