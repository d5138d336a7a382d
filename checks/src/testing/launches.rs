//! The work that a closure enqueues, to compare and to inspect.

use std::fmt;

use scrutineer_host::device::Event;
use scrutineer_host::{Buffer, Device, Program};

use crate::probes::breach::foreign_buffer;
use crate::probes::work_diff::changes;

/// The launches, copies, fills and branches that a closure enqueued, with their shapes, buffers and
/// values. It displays one to a line.
///
/// ```
/// # use scrutineer_checks::testing::*;
/// # use scrutineer_host::{Device, Generation, Program, Unit};
/// # let device = Device::cpu();
/// # let maze = Unit::new(&scrutineer_examples::Maze)?;
/// let mut program = Program::builder(&device, &[1, 2, 3]).unit(maze).build()?;
/// let stream = program.stream().clone();
/// let (_, first) = LaunchTrace::of(&device, || program.enqueue(&stream, Generation::REPEAT));
/// let (_, second) = LaunchTrace::of(&device, || program.enqueue(&stream, Generation::REPEAT));
/// first.assert_same(&second);
/// first.assert_owned(&program, &[]);
///
/// let masked = Generation::REPEAT.masked();
/// let (_, other) = LaunchTrace::of(&device, || program.enqueue(&stream, masked));
/// assert!(!first.diff(&other).is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct LaunchTrace(Vec<Event>);

impl LaunchTrace {
    /// Runs `body`, and gives what any thread enqueued on `device` meanwhile. The replay of a graph
    /// enqueues nothing.
    pub fn of<T>(device: &Device, body: impl FnOnce() -> T) -> (T, Self) {
        let (result, mut events) = device.watch(body);
        events.retain(|event| event.call.is_recordable());
        (result, Self(events))
    }

    /// Each operation, in order.
    pub fn events(&self) -> &[Event] {
        &self.0
    }

    /// How `later` differs in kernels, shapes, buffers or values, as `hot_path.topology` says it.
    pub fn diff(&self, later: &Self) -> Vec<String> {
        changes(&self.0, &later.0).map(|change| change.message).collect()
    }

    /// The operations that use a buffer that `owner` did not allocate and that is no part of those
    /// that the caller has `lent` it. A course's buffers belong to its producer.
    pub fn foreign_buffers(&self, owner: &Program, lent: &[Buffer]) -> Vec<String> {
        let is_owned = |buffer: &Buffer| {
            buffer.owner() == Some(owner.id()) || lent.iter().any(|loan| loan.contains(buffer))
        };
        let uses = self.0.iter().filter_map(|event| foreign_buffer(event, is_owned));
        uses.map(|finding| finding.message).collect()
    }

    /// Panics with the [differences](Self::diff), or if nothing was enqueued.
    #[track_caller]
    pub fn assert_same(&self, later: &Self) {
        self.assert_none("the later call differs", &self.diff(later));
    }

    /// Panics with the [foreign buffers](Self::foreign_buffers), or if nothing was enqueued.
    #[track_caller]
    pub fn assert_owned(&self, owner: &Program, lent: &[Buffer]) {
        self.assert_none("not all buffers are the program's", &self.foreign_buffers(owner, lent));
    }

    #[track_caller]
    fn assert_none(&self, problem: &str, faults: &[String]) {
        assert!(faults.is_empty(), "{problem}:\n  {}", faults.join("\n  "));
        assert!(
            !self.0.is_empty(),
            "the traced code enqueued nothing: trace `enqueue`, not a replay"
        );
    }
}

impl fmt::Display for LaunchTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for event in &self.0 {
            writeln!(f, "{event}")?;
        }
        Ok(())
    }
}
