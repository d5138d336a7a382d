//! One instance of a plugin of any kind, for the checks whose rule is the same for all.

use scrutineer_host::{Buffer, Device, Generation, Gradients, Graph, Outputs, Program, Stream};

use super::course::Player;
use super::replay::not_recorded;
use crate::recipe::Recipe;
use crate::{Batch, Finding, Snapshot, Subject};

pub(crate) enum Trial<'s> {
    Program(Generating<'s>),
    Course(Box<Player<'s>>),
}

pub(crate) struct Generating<'s> {
    subject: &'s Subject<'s>,
    graph: Option<Graph>,
    pub(crate) program: Box<Program>,
    pub(crate) batch: Batch,
}

impl Subject<'_> {
    /// A fresh instance on `device`. The recipe's poison is for the caller to apply.
    pub(crate) fn trial(
        &self,
        device: &Device,
        recipe: impl Into<Recipe>,
    ) -> Result<Trial<'_>, Finding> {
        let recipe = recipe.into();
        if self.is_component() {
            return Ok(Trial::Course(Box::new(Player::new(self, device, &recipe)?)));
        }
        Ok(self.trial_of(self.program_for(device, &recipe)?, &recipe.batch))
    }

    pub(crate) fn trial_of(&self, program: Program, batch: &Batch) -> Trial<'_> {
        let (program, batch) = (Box::new(program), batch.clone());
        Trial::Program(Generating { subject: self, graph: None, program, batch })
    }

    /// The device memory that an instance for `batch` takes.
    pub(crate) fn footprint(&self, batch: &Batch) -> Result<usize, Finding> {
        let device = self.blocking_device()?;
        self.trial(&device, batch).map(|_held| device.allocated())
    }
}

impl Trial<'_> {
    /// Generates its batch, or takes it through the usual steps from the start. A backward pass
    /// follows, so that it is held to the rules of memory and the hot path too.
    pub(crate) fn play(&mut self) -> Result<Snapshot, Finding> {
        let result = self.forward()?;
        if !self.gradients()?.is_empty() {
            self.backward()?;
        }
        Ok(result)
    }

    /// Drops the instance, and gives any failure of that.
    pub(crate) fn close(self) -> Result<(), Finding> {
        Ok(match self {
            Self::Program(it) => it.program.close(),
            Self::Course(player) => player.course.close(),
        }?)
    }

    fn forward(&mut self) -> Result<Snapshot, Finding> {
        match self {
            Self::Program(Generating { graph: Some(graph), program, batch, .. }) => {
                program.stream().launch_graph(graph)?;
                Snapshot::take(program, batch)
            }
            Self::Program(it) => it.subject.step(&mut it.program, &it.batch, Generation::REPEAT),
            Self::Course(player) => player.play(&player.usual_script()),
        }
    }

    /// One half of a play. A generation is all in the second.
    pub(crate) fn play_half(&mut self, half: usize) -> Result<Option<Snapshot>, Finding> {
        match self {
            Self::Course(player) => player.play(&player.usual_script().halves()[half]).map(Some),
            Self::Program(_) => (half == 1).then(|| self.play()).transpose(),
        }
    }

    /// Later plays replay graphs that are recorded now.
    pub(crate) fn record(&mut self) -> Result<(), Finding> {
        match self {
            Self::Program(Generating { graph, program, .. }) => {
                let stream = &program.stream().clone();
                let recorded = stream.capture(|| program.enqueue(stream, Generation::REPEAT));
                *graph = Some(recorded.map_err(not_recorded)?);
                Ok(())
            }
            Self::Course(player) => player.record(&player.usual_script()).map(drop),
        }
    }

    pub(crate) fn stream(&self) -> &Stream {
        match self {
            Self::Program(it) => it.program.stream(),
            Self::Course(player) => player.course.stream(),
        }
    }

    pub(crate) fn outputs(&self) -> Result<&Outputs, Finding> {
        match self {
            Self::Program(it) => Ok(it.program.outputs()),
            Self::Course(player) => player.result(),
        }
    }

    /// What a stage reads, or a component's bound inputs.
    pub(crate) fn inputs(&self) -> Result<Outputs, Finding> {
        match self {
            Self::Program(it) => Ok(it.program.inputs_in_effect(it.subject.unit().name())?),
            Self::Course(player) => Ok(player.course.inputs()),
        }
    }

    /// Sets each env's value of a dynamic parameter, for all of the next play.
    pub(crate) fn set_param(&mut self, name: &str, values: &[f64]) -> Result<(), Finding> {
        match self {
            Self::Program(it) => {
                Ok(it.program.set_param(it.subject.unit().name(), name, values)?)
            }
            Self::Course(player) => player.set_param(name, values),
        }
    }

    pub(crate) fn param_in_effect(&self, name: &str) -> Result<Buffer, Finding> {
        Ok(match self {
            Self::Program(it) => it.program.param_in_effect(it.subject.unit().name(), name),
            Self::Course(player) => player.course.param_in_effect(player.name(), name),
        }?)
    }

    pub(crate) fn gradients(&self) -> Result<Gradients, Finding> {
        let gradients = match self {
            Self::Program(it) => it.program.gradients(it.subject.unit().name()),
            Self::Course(player) => player.course.gradients(player.name()),
        };
        Ok(gradients?.clone())
    }

    pub(crate) fn backward(&mut self) -> Result<(), Finding> {
        let stream = &self.stream().clone();
        match self {
            Self::Program(it) => it.program.enqueue_backward(stream, it.subject.unit().name()),
            Self::Course(player) => player.course.enqueue_backward(stream, player.name()),
        }?;
        Ok(stream.device().synchronize()?)
    }
}
