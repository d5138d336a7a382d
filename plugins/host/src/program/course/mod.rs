//! Courses: a producer, and the components that read it at every step.

mod actions;
mod attach;
mod bindings;
mod member;

use std::collections::HashMap;
use std::fmt;

use ndarray::ArrayD;
use scrutineer_sdk::Element;

pub use actions::Action;
pub(super) use bindings::Bindings;

use super::{Generation, Gradients, Outputs, Program};
use crate::abi::Looper;
use crate::device::Value;
use crate::error::require;
use crate::params;
use crate::{Buffer, Graph, Result, Stream, Unknown};
use member::Member;

/// A program, and components in the order in which they run.
///
/// A call that is refused changes nothing, so the course stays usable. The setters wait for the
/// course's own stream.
pub struct Course {
    graphs: HashMap<Action, Graph>,
    members: Vec<Member>,
    bindings: Bindings,
    looper: Looper,
    /// The id of the producer that the components were built on.
    producer_id: u64,
    /// The producer's outputs, as the components know them.
    produced: Outputs,
    producer: Program,
}

impl Course {
    /// Has `producer` generate every env at its present epoch, and starts a course on it. For
    /// components that read nothing, a program with no units will do.
    pub fn new(mut producer: Program) -> Result<Self> {
        let stream = producer.stream.clone();
        producer.enqueue(&stream, Generation::REPEAT)?;
        stream.synchronize()?;
        Ok(Self {
            graphs: HashMap::new(),
            members: Vec::new(),
            bindings: Bindings::default(),
            looper: Looper::new(stream.device())?,
            producer_id: producer.id,
            produced: producer.outputs.clone(),
            producer,
        })
    }

    /// The program that makes the envs.
    pub fn producer(&self) -> &Program {
        &self.producer
    }

    /// The program that makes the envs, to set its seeds or parameters. After generating with it,
    /// select those envs in the mask and run [`Action::OnGenerate`].
    pub fn producer_mut(&mut self) -> &mut Program {
        &mut self.producer
    }

    /// The course's own stream, which is the producer's.
    pub fn stream(&self) -> &Stream {
        self.producer.stream()
    }

    /// One `bool` for each env, which every action but a step reads. Device work may write it.
    pub fn mask(&self) -> &Buffer {
        self.producer.mask()
    }

    /// Selects the envs of every action but a step.
    pub fn set_mask(&mut self, mask: &[bool]) -> Result<()> {
        self.producer.set_mask(mask)
    }

    /// The names of the components, in the order in which they run.
    pub fn components(&self) -> impl Iterator<Item = &str> + Clone {
        self.members.iter().map(|member| member.name.as_str())
    }

    /// A component's result, whose buffers never change. Fields that alias its source are
    /// read-only.
    pub fn result(&self, component: &str) -> Result<&Outputs> {
        Ok(&self.member(component)?.result)
    }

    /// A field of a component's result, as [`Outputs::read`] gives it.
    pub fn read<T: Element>(&self, component: &str, field: &str) -> Result<ArrayD<T>> {
        self.result(component)?.read(self.stream(), field)
    }

    /// What a component can read, under the names that it knows.
    pub fn source_of(&self, component: &str) -> Result<&Outputs> {
        Ok(&self.member(component)?.source)
    }

    /// The ports of its source that a component read or asked about while it built.
    pub fn ports_of(&self, component: &str) -> Result<&[String]> {
        Ok(&self.member(component)?.ports)
    }

    /// Every input that the components ask for, with the buffer that they read for it now.
    pub fn inputs(&self) -> Outputs {
        self.bindings.all()
    }

    /// What an input holds until it is given, unless it must be given.
    pub fn fallback(&self, input: &str) -> Result<Option<Value>> {
        self.bindings.fallback(input)
    }

    /// Has the components read these inputs from your buffers. Afterwards no input without a
    /// fallback may be missing. A graph that you recorded earlier keeps the old buffers.
    pub fn bind<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, &'a Buffer)>,
    ) -> Result<()> {
        let stream = self.stream().clone();
        let mut bindings = self.bindings.clone();
        for (name, buffer) in inputs {
            bindings.bind(name, buffer, stream.device())?;
        }
        bindings.require_complete()?;
        stream.synchronize()?;
        if let Err(refusal) = bind_all(&mut self.members, &stream, &bindings) {
            // The components before the one that refused must go back to the old buffers.
            bind_all(&mut self.members, &stream, &self.bindings)?;
            return Err(refusal);
        }
        self.bindings = bindings;
        self.graphs.clear();
        stream.device().synchronize()
    }

    /// Copies `values`, env after env, to an input. Unless one is bound, it has a buffer of the
    /// course's own.
    pub fn set_input<T: Element>(&mut self, name: &str, values: &[T]) -> Result<()> {
        let stream = self.producer.stream();
        self.bindings.fill(name, |buffer| {
            require!(
                buffer.element() == T::TYPE && values.len() == buffer.rows() * buffer.row_len(),
                "`{name}` needs {} rows of {} {}, but got {} {} in all",
                buffer.rows(),
                buffer.row_len(),
                buffer.element(),
                values.len(),
                T::TYPE
            );
            stream.upload(buffer, values)?;
            stream.synchronize()
        })
    }

    /// Sets each env's value of a component's dynamic parameter, from its next call on.
    pub fn set_param(&mut self, component: &str, param: &str, values: &[f64]) -> Result<()> {
        self.producer.require_one_per_env(values.len())?;
        let (param, latch) = self.member(component)?.assembly.dynamic_latch(param)?;
        self.stream().upload_bytes(&latch.in_effect, &params::encode(param, values)?)?;
        self.stream().synchronize()
    }

    /// The values of a component's dynamic parameter, as its kernels see them.
    pub fn param_in_effect(&self, component: &str, param: &str) -> Result<Buffer> {
        let (_, latch) = self.member(component)?.assembly.dynamic_latch(param)?;
        Ok(latch.in_effect.read_only())
    }

    /// Whether a component takes part in [`Action::Save`] and [`Action::Restore`].
    pub fn can_save(&self, component: &str) -> Result<bool> {
        Ok(self.member(component)?.can_save())
    }

    /// The buffers of a component's backward pass. They are empty if it has none.
    pub fn gradients(&self, component: &str) -> Result<&Gradients> {
        Ok(&self.member(component)?.assembly.gradients)
    }

    /// Enqueues a component's backward pass, for the last step. The state before that step counts
    /// as fixed.
    pub fn enqueue_backward(&mut self, stream: &Stream, component: &str) -> Result<()> {
        self.producer.require_ours(stream)?;
        self.member_mut(component)?.backward(stream)
    }

    /// Enqueues [`Action::Reset`] for one component alone.
    pub fn enqueue_reset(&mut self, stream: &Stream, component: &str) -> Result<()> {
        self.producer.require_ours(stream)?;
        self.member_mut(component)?.reset(stream)
    }

    /// Drops the course, and reports what a plain drop would not: a failure of its last work, or of
    /// an instance's own drop.
    pub fn close(mut self) -> Result<()> {
        // Everything is closed, and the first error is kept.
        let mut outcome = Ok(());
        for member in self.members.iter_mut().rev() {
            let closed = member.close();
            outcome = outcome.and(closed);
        }
        let closed = self.producer.close();
        outcome.and(closed)
    }

    fn member(&self, name: &str) -> Result<&Member> {
        Ok(&self.members[self.find(name)?])
    }

    fn member_mut(&mut self, name: &str) -> Result<&mut Member> {
        let index = self.find(name)?;
        Ok(&mut self.members[index])
    }

    fn find(&self, name: &str) -> Result<usize> {
        let found = self.components().position(|known| known == name);
        found.ok_or_else(|| Unknown::new("component", name, self.components()).into())
    }

    fn require_same_producer(&self) -> Result<()> {
        require!(
            self.producer_id == self.producer.id && self.produced == self.producer.outputs,
            "the producer's outputs have changed under the components: set them before `Course::new`"
        );
        Ok(())
    }
}

fn bind_all(members: &mut [Member], stream: &Stream, bindings: &Bindings) -> Result<()> {
    for member in members {
        member.bind(stream, bindings)?;
    }
    Ok(())
}

impl fmt::Debug for Course {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let components: Vec<&str> = self.components().collect();
        f.debug_tuple("Course").field(&components).finish()
    }
}
