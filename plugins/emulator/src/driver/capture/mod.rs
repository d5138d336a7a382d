//! Recording the work of streams as a graph, and what is forbidden meanwhile.

mod calls;

use std::collections::BTreeSet;

use super::graph::Action;
use super::queue::Kind;
use super::state::{Driver, Handle};
use super::thread::{self, ThreadId};
use super::work::Work;
use super::{Error, Result};

/// A `CUstreamCaptureMode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Global = 0,
    ThreadLocal = 1,
    Relaxed = 2,
}

impl Mode {
    fn from_raw(mode: u32) -> Result<Self> {
        let modes = [Self::Global, Self::ThreadLocal, Self::Relaxed];
        modes.get(mode as usize).copied().ok_or(Error::InvalidValue)
    }
}

pub(super) struct Capture {
    graph: Handle,
    /// Whether the capture made the graph, or was given it.
    owns_graph: bool,
    mode: Mode,
    thread: ThreadId,
    /// The stream on which it began, and then those that have joined.
    streams: Vec<Handle>,
    has_blocking_stream: bool,
    is_invalidated: bool,
}

/// A stream's part in a capture.
#[derive(Clone)]
pub(super) struct Membership {
    pub(super) capture: Handle,
    /// The nodes that the stream's next one will follow.
    frontier: Vec<Handle>,
}

impl Driver {
    pub(super) fn capture_of(&self, stream: Handle) -> Option<Handle> {
        Some(self.streams.get(stream).ok()?.capture.as_ref()?.capture)
    }

    pub(super) fn active_capture(&mut self, capture: Handle) -> Result<&mut Capture> {
        let capture = self.captures.get_mut(capture).or(Err(Error::InvalidValue))?;
        if capture.is_invalidated { Err(Error::CaptureInvalidated) } else { Ok(capture) }
    }

    fn membership(&mut self, stream: Handle) -> Result<&mut Membership> {
        self.streams.get_mut(stream)?.capture.as_mut().ok_or(Error::IllegalState)
    }

    /// Invalidates a capture, if it is still open, and gives `cause` back.
    pub(super) fn invalidate(&mut self, capture: Handle, cause: Error) -> Error {
        if let Ok(capture) = self.captures.get_mut(capture) {
            capture.is_invalidated = true;
        }
        cause
    }

    /// Fails with `cause` if the call `breaks` any active capture, and invalidates each such one.
    fn forbid(&mut self, cause: Error, breaks: impl Fn(&Capture) -> bool) -> Result {
        let mut outcome = Ok(());
        for capture in self.captures.values_mut() {
            if !capture.is_invalidated && breaks(capture) {
                capture.is_invalidated = true;
                outcome = Err(cause);
            }
        }
        outcome
    }

    /// Guards a call that CUDA calls potentially unsafe, such as allocating or waiting.
    pub(super) fn forbid_during_capture(&mut self) -> Result {
        self.forbid(Error::CaptureUnsupported, |capture| {
            match (thread::capture_mode(), capture.mode) {
                (Mode::Relaxed, _) | (_, Mode::Relaxed) => false,
                (Mode::Global, Mode::Global) => true,
                _ => capture.thread == thread::id(),
            }
        })
    }

    /// Guards a wait for the whole device. A GPU would break other threads' captures too, but then
    /// one check's verdict would depend on what runs beside it.
    pub(super) fn forbid_in_own_captures(&mut self) -> Result {
        self.forbid(Error::CaptureUnsupported, |capture| capture.thread == thread::id())
    }

    /// Guards a use of the legacy stream. It too spares the captures of other threads.
    pub(super) fn forbid_beside_blocking_capture(&mut self) -> Result {
        self.forbid(Error::CaptureImplicit, |capture| {
            capture.has_blocking_stream && capture.thread == thread::id()
        })
    }

    /// Guards a call that cannot be recorded.
    pub(super) fn forbid_capturing(&mut self, stream: Handle) -> Result {
        let Some(capture) = self.capture_of(stream) else { return Ok(()) };
        Err(self.invalidate(capture, Error::CaptureUnsupported))
    }

    /// Begins a capture into `graph`, or else into a new one.
    fn begin_capture(
        &mut self,
        stream: Handle,
        graph: Option<Handle>,
        frontier: &[Handle],
        mode: Mode,
    ) -> Result {
        if self.streams.get(stream)?.kind == Kind::Legacy {
            return Err(Error::CaptureUnsupported);
        }
        if self.capture_of(stream).is_some() {
            return Err(Error::IllegalState);
        }
        if let Some(graph) = graph {
            self.require_nodes_of(graph, frontier)?;
        }
        let capture = self.captures.add(Capture {
            graph: graph.unwrap_or_else(|| self.graphs.add(Default::default())),
            owns_graph: graph.is_none(),
            mode,
            thread: thread::id(),
            streams: Vec::new(),
            has_blocking_stream: false,
            is_invalidated: false,
        });
        self.join_capture(stream, Membership { capture, frontier: frontier.to_vec() })
    }

    /// Makes a stream's next node follow those of `other`, and draws the stream into that capture.
    pub(super) fn join_capture(&mut self, stream: Handle, other: Membership) -> Result {
        self.active_capture(other.capture)?;
        let kind = self.streams.get(stream)?.kind;
        match self.capture_of(stream) {
            None if kind == Kind::Legacy => {
                Err(self.invalidate(other.capture, Error::CaptureImplicit))
            }
            None => {
                let capture = self.active_capture(other.capture)?;
                capture.streams.push(stream);
                capture.has_blocking_stream |= kind == Kind::Blocking;
                self.streams.get_mut(stream)?.capture = Some(other);
                Ok(())
            }
            Some(own) if own == other.capture => {
                let frontier = &mut self.membership(stream)?.frontier;
                frontier.extend(other.frontier);
                frontier.sort_unstable();
                frontier.dedup();
                Ok(())
            }
            Some(own) => {
                self.invalidate(own, Error::CaptureMerge);
                Err(self.invalidate(other.capture, Error::CaptureMerge))
            }
        }
    }

    pub(super) fn record(&mut self, stream: Handle, work: Work) -> Result {
        let Membership { capture, frontier } = self.membership(stream)?.clone();
        let graph = self.active_capture(capture)?.graph;
        let node = self.add_node(graph, frontier, Action::Work(work))?;
        self.membership(stream)?.frontier = vec![node];
        Ok(())
    }

    fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let handle = self.membership(stream)?.capture;
        let capture = self.captures.get(handle)?;
        if capture.streams[0] != stream {
            return Err(self.invalidate(handle, Error::CaptureUnmatched));
        }
        let outcome = if capture.mode != Mode::Relaxed && capture.thread != thread::id() {
            Err(Error::CaptureWrongThread)
        } else if capture.is_invalidated {
            Err(Error::CaptureInvalidated)
        } else if !self.is_joined(capture) {
            Err(Error::CaptureUnjoined)
        } else {
            Ok(capture.graph)
        };
        self.close_capture(handle, outcome.is_ok());
        outcome
    }

    /// Whether the first stream has waited for all that the others have recorded.
    fn is_joined(&self, capture: &Capture) -> bool {
        let frontier = |&stream| {
            let membership =
                self.streams.get(stream).ok().and_then(|stream| stream.capture.as_ref());
            membership.map_or(Vec::new(), |membership| membership.frontier.clone())
        };
        let mut loose: BTreeSet<_> = capture.streams[1..].iter().flat_map(frontier).collect();
        let mut unvisited: BTreeSet<_> = frontier(&capture.streams[0]).into_iter().collect();
        // A node follows only older ones, so going from the newest visits each once.
        while !loose.is_empty() {
            let Some(node) = unvisited.pop_last() else { return false };
            loose.remove(&node);
            unvisited.extend(self.nodes.get(node).iter().flat_map(|node| &node.dependencies));
        }
        true
    }

    fn close_capture(&mut self, capture: Handle, keeps_graph: bool) {
        let Ok(capture) = self.captures.remove(capture) else { return };
        for stream in capture.streams {
            if let Ok(stream) = self.streams.get_mut(stream) {
                stream.capture = None;
            }
        }
        if capture.owns_graph && !keeps_graph {
            self.destroy_graph(capture.graph);
        }
    }

    /// Drops the capture that began on `stream`, if one is open.
    pub(super) fn abandon_capture(&mut self, stream: Handle) {
        if let Some(capture) = self.capture_of(stream)
            && self.captures.get(capture).is_ok_and(|capture| capture.streams[0] == stream)
        {
            self.close_capture(capture, false);
        }
    }
}
