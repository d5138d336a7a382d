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
    /// Has each component that [can](Course::can_save) keep a copy of its state and its result.
    Save,
    /// Gives those components the copies that they last kept.
    Restore,
}

impl Course {
    /// Enqueues an action on `stream`, which may be recording, by running the hot code.
    pub fn enqueue(&mut self, stream: &Stream, action: Action) -> Result<()> {
        self.require_same_producer()?;
        self.producer.require_ours(stream)?;
        match action {
            Action::Step => {
                self.bindings.require_complete()?;
                for member in &mut self.members {
                    member.step(stream)?;
                }
            }
            Action::Reset => {
                for member in self.members.iter_mut().rev() {
                    member.reset(stream)?;
                }
            }
            Action::OnGenerate => {
                for member in &mut self.members {
                    member.on_generate(stream)?;
                }
            }
            Action::Regenerate => self.enqueue_regenerate(stream)?,
            Action::Save => {
                for member in self.members.iter_mut().filter(|member| member.can_save()) {
                    member.save(stream)?;
                }
            }
            Action::Restore => {
                for member in self.members.iter_mut().filter(|member| member.can_save()) {
                    member.restore(stream)?;
                }
            }
        }
        Ok(())
    }

    fn enqueue_regenerate(&mut self, stream: &Stream) -> Result<()> {
        self.producer.require_can_enqueue(stream)?;
        let any_selected = self.looper.find_any(stream, self.mask())?.clone();
        stream.skip_unless(&any_selected, || {
            self.producer.enqueue(stream, Generation::ADVANCE.masked())?;
            self.enqueue(stream, Action::OnGenerate)?;
            self.enqueue(stream, Action::Reset)
        })
    }

    /// Does an action on the course's own stream and waits. It replays a graph that the first call
    /// records, unless a host-driven producer has to run.
    pub fn run(&mut self, action: Action) -> Result<()> {
        self.require_same_producer()?;
        let stream = &self.stream().clone();
        if !self.graphs.contains_key(&action) {
            if action == Action::Regenerate
                && self.producer.segments().iter().any(|segment| segment.is_host_driven)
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
