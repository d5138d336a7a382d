//! One instance of a plugin of any kind, for the checks whose rule is the same for all.

use scrutineer_host::{Buffer, Device, Generation, Gradients, Graph, Outputs, Program, Stream};

use super::Subject;
use super::batch::Batch;
use super::config::RunConfig;
use super::course::player::Player;
use super::run::{build, run_generation, unit_for};
use super::snapshot::Snapshot;
use crate::registry::Finding;

/// An instance of a generator or a stage in a program, or of a component on a course.
pub(crate) enum Trial<'s> {
    Program(ProgramTrial<'s>),
    Course(Box<Player<'s>>),
}

/// An instance of a generator or a stage.
pub(crate) struct ProgramTrial<'s> {
    subject: &'s Subject<'s>,
    /// It comes before the program, so that it is dropped first.
    graph: Option<Graph>,
    pub(super) program: Box<Program>,
    batch: Batch,
}

impl<'s> ProgramTrial<'s> {
    fn name(&self) -> &'s str {
        self.subject.unit().name()
    }

    fn generate(&mut self) -> Result<Snapshot, Finding> {
        let Some(graph) = &self.graph else {
            return run_generation(
                self.subject,
                &mut self.program,
                &self.batch,
                Generation::REPEAT,
            );
        };
        self.program.stream().launch_graph(graph)?;
        Snapshot::take(&self.program, &self.batch)
    }

    fn record(&mut self) -> Result<(), Finding> {
        let stream = self.program.stream().clone();
        let recorded = stream.capture(|| self.program.enqueue(&stream, Generation::REPEAT));
        self.graph = Some(recorded.map_err(Finding::not_recorded)?);
        Ok(())
    }
}

impl<'s> Trial<'s> {
    /// A fresh instance on `device`. The config's poison is for the caller to apply.
    pub(crate) fn new(
        subject: &'s Subject<'s>,
        device: &Device,
        config: impl Into<RunConfig>,
    ) -> Result<Self, Finding> {
        let config = config.into();
        if subject.is_component() {
            return Ok(Self::Course(Box::new(Player::new(subject, device, &config)?)));
        }
        let program = build(unit_for(subject, &config)?, device, &config.batch)?;
        Ok(Self::of_program(subject, program, &config.batch))
    }

    /// Takes over a program that was built for `batch`.
    pub(crate) fn of_program(subject: &'s Subject<'s>, program: Program, batch: &Batch) -> Self {
        let program = Box::new(program);
        Self::Program(ProgramTrial { subject, graph: None, program, batch: batch.clone() })
    }

    /// Generates its batch, or takes it through the usual steps from the start. A backward pass
    /// follows, so that it is held to the rules of memory and the hot path too.
    pub(crate) fn play(&mut self) -> Result<Snapshot, Finding> {
        let result = match self {
            Self::Program(instance) => instance.generate()?,
            Self::Course(player) => player.play(&player.usual_script())?,
        };
        if !self.gradients()?.is_empty() {
            self.backward()?;
        }
        Ok(result)
    }

    /// Makes half 0 or half 1 of a play. A generation is all in half 1.
    pub(crate) fn play_half(&mut self, half: usize) -> Result<Option<Snapshot>, Finding> {
        match self {
            Self::Course(player) => player.play(&player.usual_script().halves()[half]).map(Some),
            Self::Program(_) if half == 0 => Ok(None),
            Self::Program(_) => self.play().map(Some),
        }
    }

    /// Records graphs, which later plays replay.
    pub(crate) fn record(&mut self) -> Result<(), Finding> {
        match self {
            Self::Program(instance) => instance.record(),
            Self::Course(player) => player.record(&player.usual_script()).map(drop),
        }
    }

    /// Drops the instance, and gives any failure of that.
    pub(crate) fn close(self) -> Result<(), Finding> {
        match self {
            Self::Program(instance) => Ok(instance.program.close()?),
            Self::Course(player) => Ok(player.course.close()?),
        }
    }

    pub(crate) fn stream(&self) -> &Stream {
        match self {
            Self::Program(instance) => instance.program.stream(),
            Self::Course(player) => player.course.stream(),
        }
    }

    pub(crate) fn outputs(&self) -> Result<&Outputs, Finding> {
        match self {
            Self::Program(instance) => Ok(instance.program.outputs()),
            Self::Course(player) => player.result(),
        }
    }

    /// What a stage reads, or a component's bound inputs.
    pub(crate) fn inputs(&self) -> Result<Outputs, Finding> {
        match self {
            Self::Program(instance) => Ok(instance.program.inputs_in_effect(instance.name())?),
            Self::Course(player) => Ok(player.course.inputs()),
        }
    }

    /// Sets each env's value of a dynamic parameter, for all of the next play.
    pub(crate) fn set_param(&mut self, name: &str, values: &[f64]) -> Result<(), Finding> {
        match self {
            Self::Program(instance) => {
                let unit = instance.name();
                Ok(instance.program.set_param(unit, name, values)?)
            }
            Self::Course(player) => player.set_param(name, values),
        }
    }

    /// The buffer from which kernels read a dynamic parameter.
    pub(crate) fn param_in_effect(&self, name: &str) -> Result<Buffer, Finding> {
        match self {
            Self::Program(instance) => {
                Ok(instance.program.param_in_effect(instance.name(), name)?)
            }
            Self::Course(player) => Ok(player.course.param_in_effect(player.name(), name)?),
        }
    }

    pub(crate) fn gradients(&self) -> Result<Gradients, Finding> {
        let gradients = match self {
            Self::Program(instance) => instance.program.gradients(instance.name())?,
            Self::Course(player) => player.course.gradients(player.name())?,
        };
        Ok(gradients.clone())
    }

    /// Runs a backward pass, and waits for it.
    pub(crate) fn backward(&mut self) -> Result<(), Finding> {
        let stream = self.stream().clone();
        match self {
            Self::Program(instance) => {
                let unit = instance.name();
                instance.program.enqueue_backward(&stream, unit)?;
            }
            Self::Course(player) => player.course.enqueue_backward(&stream, player.name())?,
        }
        Ok(stream.device().synchronize()?)
    }
}
