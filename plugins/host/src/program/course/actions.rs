//! The hot work of a course.

use super::Course;
use crate::{Generation, Result, Stream};

/// What a course can enqueue. All but a step act on the envs that [`Course::mask`] selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Steps every component, in order.
    Step,
    /// Starts again on the same source: resets the components, in reverse order.
    Reset,
    /// Tells the components, in order, that the producer has generated.
    OnGenerate,
    /// Has the producer generate the next epoch, and then does `OnGenerate` and `Reset`. A graph
    /// skips it all on the device when no env is selected.
    Regenerate,
}

impl Course {
    /// Enqueues an action on `stream`, which may be recording, by running the hot code.
    pub fn enqueue(&mut self, stream: &Stream, action: Action) -> Result<()> {
        self.require_same_producer()?;
        self.producer.require_ours(stream)?;
        let mut members = self.members.iter_mut();
        match action {
            Action::Step => {
                self.bindings.require_complete()?;
                members.try_for_each(|member| member.step(stream))
            }
            Action::Reset => members.rev().try_for_each(|member| member.reset(stream)),
            Action::OnGenerate => members.try_for_each(|member| member.on_generate(stream)),
            Action::Regenerate => {
                self.producer.require_fit(stream)?;
                let any = self.looper.find_any(stream, self.mask())?.clone();
                stream.skip_unless(&any, || {
                    self.producer.enqueue(stream, Generation::ADVANCE.masked())?;
                    self.enqueue(stream, Action::OnGenerate)?;
                    self.enqueue(stream, Action::Reset)
                })
            }
        }
    }

    /// Does an action on the course's own stream and waits. It replays a graph that the first call
    /// records, unless a host-driven producer has to run.
    pub fn run(&mut self, action: Action) -> Result<()> {
        self.require_same_producer()?;
        let stream = &self.stream().clone();
        if !self.graphs.contains_key(&action) {
            if action == Action::Regenerate
                && self.producer.segments().iter().any(|it| it.is_host_driven)
            {
                self.enqueue(stream, action)?;
                return stream.synchronize();
            }
            let graph = stream.capture(|| self.enqueue(stream, action))?;
            self.graphs.insert(action, graph);
        }
        stream.launch_graph(&self.graphs[&action])?;
        stream.synchronize()
    }
}
