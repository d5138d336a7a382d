//! What hot code must not ask of a device.

use scrutineer_host::Buffer;
use scrutineer_host::device::{Call, Event, Unseen};

use crate::registry::Finding;

/// A kind of call that hot code must not make. Each has a `hot_path` check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// Waiting for the device, reading from it or uploading to it.
    HostSync,
    /// Allocating or freeing device memory, or creating a stream.
    Allocation,
    /// Enqueueing work on another stream than that of the call.
    Stream,
    /// Recording or launching a graph.
    Capture,
}

impl Breach {
    pub(crate) const ALL: [Self; 4] =
        [Self::HostSync, Self::Allocation, Self::Stream, Self::Capture];

    /// Says how `event` is such a breach, if it is one in a call that was given `stream`.
    pub(crate) fn in_event(self, event: &Event, stream: u64) -> Option<Finding> {
        if !self.is_in(event, stream) {
            return None;
        }
        let message = match self {
            Self::Stream => format!("{event} went to another stream"),
            Self::HostSync | Self::Allocation | Self::Capture => event.to_string(),
        };
        Some(Finding::of_event(event, message))
    }

    fn is_in(self, event: &Event, stream: u64) -> bool {
        let call = &event.call;
        match self {
            Self::HostSync => matches!(
                call,
                Call::Synchronize
                    | Call::Read(_)
                    | Call::Upload(_)
                    | Call::Unseen(Unseen::HostFunction | Unseen::HostCopy)
            ),
            Self::Allocation => matches!(
                call,
                Call::Alloc(_)
                    | Call::Free(_)
                    | Call::CreateStream
                    | Call::Unseen(Unseen::Allocation)
            ),
            Self::Stream => {
                let is_work = call.is_recordable() || *call == Call::LaunchGraph;
                is_work && event.stream != Some(stream)
            }
            Self::Capture => matches!(call, Call::Capture | Call::LaunchGraph),
        }
    }
}

/// Says how `event` uses a buffer that is not the instance's own, if it does.
pub(crate) fn foreign_buffer(event: &Event, is_own: impl Fn(&Buffer) -> bool) -> Option<Finding> {
    let label = event.call.buffers().into_iter().find(|buffer| !is_own(buffer))?.label();
    let finding = Finding::of_event(event, format!("{event} uses another instance's `{label}`"));
    Some(finding.relocate(|at| at.in_buffer(label)))
}
