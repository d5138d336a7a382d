//! What hot code must not ask of a device.

use scrutineer_host::Buffer;
use scrutineer_host::device::{Call, Event, Unseen};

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
    pub(crate) fn in_event(self, event: &Event, stream: u64) -> Option<String> {
        use Call::*;
        let call = &event.call;
        let is_breach = match self {
            Self::HostSync => matches!(
                call,
                Synchronize
                    | Read(_)
                    | Upload(_)
                    | Unseen(self::Unseen::HostFunction | self::Unseen::HostCopy)
            ),
            Self::Allocation => {
                matches!(call, Alloc(_) | Free(_) | CreateStream | Unseen(self::Unseen::Allocation))
            }
            Self::Stream => {
                (call.is_recordable() || *call == LaunchGraph) && event.stream != Some(stream)
            }
            Self::Capture => matches!(call, Capture | LaunchGraph),
        };
        is_breach.then(|| match self {
            Self::Stream => format!("{event} went to another stream"),
            _ => event.to_string(),
        })
    }
}

/// Says how `event` uses a buffer that is not `owned`, if it does.
pub(crate) fn foreign_buffer(event: &Event, owned: impl Fn(&Buffer) -> bool) -> Option<String> {
    let foreign = event.call.buffers().into_iter().find(|it| !owned(it))?;
    Some(format!("{event} uses another instance's `{}`", foreign.label()))
}
