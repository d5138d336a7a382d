//! The work that waits on each stream, and the order in which it runs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Result;
use super::capture::Membership;
use super::state::{Driver, Handle};
use super::thread::{self, ThreadId};
use super::work::{self, HostCall, Outcome, Work};
use crate::control::Finding;

/// Which streams a stream waits for without being asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// One thread's share of the legacy stream. The shares wait for each other, and so act as one
    /// stream, but a finding in one drops no other thread's work.
    Legacy,
    Blocking,
    NonBlocking,
}

impl Kind {
    fn waits_for(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Legacy, Self::Legacy | Self::Blocking) | (Self::Blocking, Self::Legacy)
        )
    }
}

/// The moment when a stream has run its first `position` pieces of work.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) stream: Handle,
    pub(super) position: u64,
}

/// Where a piece of work stands in its stream, and who put it there.
#[derive(Clone, Copy)]
struct Ticket {
    position: u64,
    thread: ThreadId,
}

/// A finding that no call has returned yet.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) finding: Arc<Finding>,
    ticket: Ticket,
}

impl Failure {
    pub(super) fn is_of_this_thread(&self) -> bool {
        self.ticket.thread == thread::id()
    }
}

pub(super) struct Stream {
    pub(super) kind: Kind,
    pub(super) capture: Option<Membership>,
    pub(super) failure: Option<Failure>,
    /// The position that was last said not to be ready.
    pub(super) queried: u64,
    /// The position of the host function that some thread is calling.
    pub(super) in_host_function: Option<u64>,
    enqueued: u64,
    pending: VecDeque<(Ticket, Work)>,
}

impl Stream {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            capture: None,
            failure: None,
            queried: 0,
            in_host_function: None,
            enqueued: 0,
            pending: VecDeque::new(),
        }
    }

    pub(super) fn has_reached(&self, position: u64) -> bool {
        let first_pending = self.pending.front().map(|(ticket, _)| ticket.position);
        self.in_host_function.or(first_pending).is_none_or(|next| next > position)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.has_reached(self.enqueued) && self.failure.is_none()
    }

    pub(super) fn has_work_of(&self, thread: ThreadId) -> bool {
        self.pending.iter().any(|(ticket, _)| ticket.thread == thread)
    }

    fn push(&mut self, work: Work) {
        self.enqueued += 1;
        self.pending.push_back((Ticket { position: self.enqueued, thread: thread::id() }, work));
    }

    /// Drops the pending work. Waits stay, to pass the finding on, and so do frees.
    fn fail(&mut self, finding: Arc<Finding>, ticket: Ticket) {
        self.failure.get_or_insert(Failure { finding, ticket });
        self.pending.retain(|(_, work)| {
            matches!(work, Work::Wait(_) | Work::ImplicitWait(_) | Work::Free(_))
        });
    }
}

/// Why [`Driver::advance`] has stopped.
pub(super) enum Pause {
    Arrived,
    /// The caller must make this call for this stream, without the lock.
    HostCall(Handle, HostCall),
    /// Another thread is in a host function that must return first.
    Blocked,
}

impl Driver {
    /// Adds work to a stream, or to the graph that it is capturing.
    pub(super) fn submit(&mut self, stream: Handle, work: Work) -> Result {
        if self.capture_of(stream).is_some() {
            return self.record(stream, work);
        }
        self.add_implicit_waits(stream)?;
        self.push(stream, work)
    }

    /// The point after all that a stream holds or waits for so far.
    pub(super) fn end_of(&mut self, stream: Handle) -> Result<Point> {
        self.add_implicit_waits(stream)?;
        Ok(Point { stream, position: self.streams.get(stream)?.enqueued })
    }

    /// The end of each busy stream that is `wanted`.
    pub(super) fn busy_ends(&self, wanted: impl Fn(&Stream) -> bool) -> Vec<Point> {
        let end = |&handle| {
            let stream = self.streams.get(handle).ok().filter(|stream| wanted(stream))?;
            Some(Point { stream: handle, position: stream.enqueued })
        };
        self.busy_streams.iter().filter_map(end).collect()
    }

    fn push(&mut self, stream: Handle, work: Work) -> Result {
        self.streams.get_mut(stream)?.push(work);
        self.busy_streams.insert(stream);
        Ok(())
    }

    fn add_implicit_waits(&mut self, stream: Handle) -> Result {
        let kind = self.streams.get(stream)?.kind;
        match kind {
            Kind::NonBlocking => return Ok(()),
            Kind::Legacy => self.forbid_beside_blocking_capture()?,
            Kind::Blocking => {}
        }
        for point in self.busy_ends(|other| kind.waits_for(other.kind)) {
            if point.stream != stream {
                self.push(stream, Work::ImplicitWait(point))?;
            }
        }
        Ok(())
    }

    /// A stream that is gone has run all of its work.
    pub(super) fn has_reached(&self, point: Point) -> bool {
        self.streams.get(point.stream).map_or(true, |stream| stream.has_reached(point.position))
    }

    pub(super) fn failure_before(&self, point: Point) -> Option<Failure> {
        let failure = self.streams.get(point.stream).ok()?.failure.as_ref()?;
        (failure.ticket.position <= point.position).then(|| failure.clone())
    }

    /// Runs the work that `goal` needs, and no other.
    pub(super) fn advance(&mut self, goal: Point) -> Pause {
        let mut goal = goal;
        let mut later_goals = Vec::new();
        loop {
            let stream = self.streams.get(goal.stream).ok();
            let Some(stream) = stream.filter(|stream| !stream.has_reached(goal.position)) else {
                let Some(later) = later_goals.pop() else { return Pause::Arrived };
                goal = later;
                continue;
            };
            if stream.in_host_function.is_some() {
                return Pause::Blocked;
            }
            if let Some(&(_, Work::Wait(point) | Work::ImplicitWait(point))) =
                stream.pending.front()
                && !self.has_reached(point)
            {
                later_goals.push(goal);
                goal = point;
            } else if let Some(call) = self.run_first(goal.stream) {
                return Pause::HostCall(goal.stream, call);
            }
        }
    }

    /// Runs the first piece of a stream's work, or gives it back if it is a host function.
    fn run_first(&mut self, handle: Handle) -> Option<HostCall> {
        let stream = self.streams.get_mut(handle).ok()?;
        let (ticket, work) = stream.pending.pop_front()?;
        let memory = &mut self.heap.memory;
        let outcome: Outcome = match work {
            Work::Nothing | Work::GraphAllocation | Work::GraphFree { .. } => Ok(()),
            Work::Kernel(call) => call.run(memory, self.note_progress),
            Work::Copy(transfer) => transfer.run(memory),
            Work::Upload { to, staged } => work::upload(memory, to, &staged),
            Work::Fill(fill) => fill.run(memory),
            Work::If { condition, body } => work::is_set(memory, condition).map(|is_set| {
                if is_set {
                    stream.pending.push_front((ticket, body.start()));
                }
            }),
            Work::Program { program, next } => {
                if let Some(step) = program.steps.get(next).cloned() {
                    stream.pending.push_front((ticket, Work::Program { program, next: next + 1 }));
                    stream.pending.push_front((ticket, step));
                }
                Ok(())
            }
            Work::Free(address) => {
                self.heap.free(address);
                Ok(())
            }
            Work::Host(call) => {
                stream.in_host_function = Some(ticket.position);
                return Some(call);
            }
            Work::Wait(point) => {
                let failure = self.failure_before(point)?;
                self.streams.get_mut(handle).ok()?.fail(failure.finding, ticket);
                return None;
            }
            // Threads that share only the legacy stream do not get each other's findings.
            Work::ImplicitWait(point) => {
                let failure = self.failure_before(point)?;
                if failure.ticket.thread == ticket.thread {
                    self.streams.get_mut(handle).ok()?.fail(failure.finding, ticket);
                }
                return None;
            }
        };
        if let Err(finding) = outcome {
            stream.fail(finding.into(), ticket);
        }
        None
    }

    /// Gives the finding of a stream that is going to those that wait for it. Says if any does.
    pub(super) fn bequeath_failure(&mut self, gone: Handle, failure: &Failure) -> bool {
        let follows_failure = |work: &Work| {
            matches!(work, Work::Wait(point)
                if point.stream == gone && point.position >= failure.ticket.position)
        };
        let mut has_heir = false;
        for stream in self.streams.values_mut() {
            if let Some(&(ticket, _)) =
                stream.pending.iter().find(|(_, work)| follows_failure(work))
            {
                stream.fail(Arc::clone(&failure.finding), ticket);
                has_heir = true;
            }
        }
        has_heir
    }
}
