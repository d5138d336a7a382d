//! One instance of a plugin of any kind, for the checks whose rule is the same for all.

use scrutineer_host::{Buffer, Device, Generation, Outputs, Program};

use super::course::Player;
use crate::recipe::Recipe;
use crate::{Batch, Finding, Snapshot, Subject};

pub(crate) enum Trial<'s> {
    Program(&'s Subject<'s>, Box<Program>, Batch),
    Course(Box<Player<'s>>),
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
        Ok(Trial::Program(self, Box::new(self.program_for(device, &recipe)?), recipe.batch))
    }
}

impl Trial<'_> {
    /// Generates its batch, or takes it through the usual steps from the start.
    pub(crate) fn play(&mut self) -> Result<Snapshot, Finding> {
        match self {
            Self::Program(subject, program, batch) => {
                subject.step(program, batch, Generation::REPEAT)
            }
            Self::Course(player) => player.play(&player.usual_script()),
        }
    }

    pub(crate) fn outputs(&self) -> Result<&Outputs, Finding> {
        match self {
            Self::Program(_, program, _) => Ok(program.outputs()),
            Self::Course(player) => player.result(),
        }
    }

    /// Sets each env's value of a dynamic parameter, for all of the next play.
    pub(crate) fn set_param(&mut self, name: &str, values: &[f64]) -> Result<(), Finding> {
        match self {
            Self::Program(subject, program, _) => {
                Ok(program.set_param(subject.unit().name(), name, values)?)
            }
            Self::Course(player) => player.set_param(name, values),
        }
    }

    pub(crate) fn param_in_effect(&self, name: &str) -> Result<Buffer, Finding> {
        Ok(match self {
            Self::Program(subject, program, _) => {
                program.param_in_effect(subject.unit().name(), name)
            }
            Self::Course(player) => player.course.param_in_effect(player.name(), name),
        }?)
    }

    pub(crate) fn read(&self, buffer: &Buffer) -> Result<Vec<u8>, Finding> {
        Ok(match self {
            Self::Program(_, program, _) => program.stream().read_bytes(buffer),
            Self::Course(player) => player.course.stream().read_bytes(buffer),
        }?)
    }
}
