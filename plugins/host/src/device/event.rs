//! The record of a device call, which guards and traces read.

use std::fmt;

use super::{Buffer, Kernel, Op};
use crate::Site;

/// One device call, whether or not it succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What was asked.
    pub call: Call,
    /// The [id](super::Stream::id) of the stream that it was asked of, if any.
    pub stream: Option<u64>,
    /// The plugin's line, or `None` if the host or its user made the call.
    pub site: Option<Site>,
}

/// The things that can be asked of a device. Names are those of buffers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Call {
    /// Allocating a buffer.
    Alloc(String),
    /// Freeing a buffer.
    Free(String),
    /// Creating a stream.
    CreateStream,
    /// Registering a kernel.
    LoadKernel(Kernel),
    /// Copying from the host.
    Upload(Buffer),
    /// Copying to the host.
    Read(Buffer),
    /// Waiting for a stream or the device.
    Synchronize,
    /// Recording a graph.
    Capture,
    /// Launching a graph.
    LaunchGraph,
    /// Enqueueing a launch, copy or fill.
    Work(Op),
    /// Opening a body that depends on this flag.
    BeginConditional(Buffer),
    /// Closing the innermost conditional body.
    EndConditional,
    /// Starting a bounded loop.
    Loop,
    /// The host's own readback of whether a bounded loop goes on.
    Poll {
        /// The iteration that would come next.
        iteration: usize,
        /// Whether any env is active.
        active: bool,
    },
    /// Taking the raw CUDA stream, to enqueue work that the host cannot see.
    RawStream,
    /// Work that was enqueued on the raw stream, as it was found in a recorded graph.
    Unseen(Unseen),
    /// A course calls a component. The events up to the next `Return` are that component's.
    Enter {
        /// The component's name in the course.
        component: String,
        /// The method, such as `build` or `step`.
        method: &'static str,
    },
    /// The course's call of a component ends.
    Return,
}

/// A node of a CUDA graph that the host did not put there, and that hot code must not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unseen {
    /// Allocates or frees device memory.
    Allocation,
    /// Runs a function on the host.
    HostFunction,
    /// Copies to or from the host's memory.
    HostCopy,
}

impl Call {
    /// Whether a graph can record this call.
    pub fn is_recordable(&self) -> bool {
        matches!(
            self,
            Self::Work(_) | Self::BeginConditional(_) | Self::EndConditional | Self::RawStream
        )
    }

    /// The label of the buffer that this call allocates, if it does.
    pub fn allocates(&self) -> Option<&str> {
        if let Self::Alloc(label) = self { Some(label) } else { None }
    }

    /// The buffers that recorded work would point to.
    pub fn buffers(&self) -> Vec<&Buffer> {
        match self {
            Self::Work(op) => op.buffers().map(|(buffer, _)| buffer).collect(),
            Self::BeginConditional(flag) => vec![flag],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alloc(buffer) => write!(f, "the allocation of `{buffer}`"),
            Self::Free(buffer) => write!(f, "the free of `{buffer}`"),
            Self::CreateStream => f.write_str("the creation of a stream"),
            Self::LoadKernel(kernel) => write!(f, "the registration of kernel `{}`", kernel.name()),
            Self::Upload(buffer) => write!(f, "the upload to `{}`", buffer.label()),
            Self::Read(buffer) => write!(f, "the readback of `{}`", buffer.label()),
            Self::Synchronize => f.write_str("the wait for the device"),
            Self::Capture => f.write_str("the recording of a graph"),
            Self::LaunchGraph => f.write_str("the launch of a graph"),
            Self::Work(op) => op.fmt(f),
            Self::BeginConditional(flag) => write!(f, "the branch on `{}`", flag.label()),
            Self::EndConditional => f.write_str("the end of a branch"),
            Self::Loop => f.write_str("the bounded loop"),
            Self::Poll { iteration, .. } => {
                write!(f, "the check before iteration {iteration} of the loop")
            }
            Self::Enter { component, method } => write!(f, "`{method}` of `{component}`"),
            Self::Return => f.write_str("the end of a component's method"),
            Self::RawStream => f.write_str("what is enqueued on the raw stream"),
            Self::Unseen(Unseen::Allocation) => {
                f.write_str("an allocation or free on the raw stream")
            }
            Self::Unseen(Unseen::HostFunction) => f.write_str("a host function on the raw stream"),
            Self::Unseen(Unseen::HostCopy) => f.write_str("a copy with the host on the raw stream"),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_located(f, &self.call, self.site.as_ref())
    }
}

pub(super) fn write_located(
    f: &mut fmt::Formatter<'_>,
    what: &dyn fmt::Display,
    site: Option<&Site>,
) -> fmt::Result {
    match site {
        Some(site) => write!(f, "{what} at {site}"),
        None => write!(f, "{what}"),
    }
}
