//! What can be chosen for a device, whatever its backend.

use super::Unwritten;

/// Debugging aids and limits that work on any backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Runs work as soon as it is enqueued, outside a capture, so that streams cannot race.
    pub blocking: bool,
    /// Surrounds each buffer with marked memory, for [`Stream::overrun`](super::Stream::overrun).
    pub fenced: bool,
    /// The most bytes that may be allocated at once.
    pub memory_limit: Option<usize>,
    /// How bounded loops run. By default the CPU polls, and everything else is conditional.
    pub lowering: Option<Lowering>,
    /// The poison that fills the memory that plugins are given. Without one, it holds zeros.
    pub unwritten: Option<Unwritten>,
    /// On a blocking and fenced device, a plugin's launch fails if it writes outside its buffers,
    /// or to one that it may only read. The fences then have another mark.
    pub audited: bool,
    /// Says that the backend holds no data, so that none is prepared for it.
    pub planning: bool,
}

/// The ways to run a bounded loop, which must all give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// The host reads before each window whether any env is active. A capture cannot, and is
    /// conditional.
    Poll,
    /// A graph skips each window on the device. Outside a graph, all of them run.
    Conditional,
    /// Every iteration runs.
    Unrolled,
}
