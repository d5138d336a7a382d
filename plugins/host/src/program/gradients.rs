//! The buffers of a backward pass.

use scrutineer_sdk::{Instance, Kind};

use super::{Assembly, Outputs, Program};
use crate::device::Purpose;
use crate::error::require;
use crate::scope::Phase;
use crate::{Buffer, ChannelLayout, Error, Result, Stream};

/// The gradients of a loss in what a unit writes and reads, under the names of those.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gradients {
    /// The gradients in the unit's outputs. Fill these before a backward pass.
    pub outputs: Outputs,
    /// The gradients in the channels that a stage reads, or in the bound inputs of a component. The
    /// pass writes these.
    pub inputs: Outputs,
    /// The gradients in the unit's dynamic parameters. The pass writes these.
    pub params: Outputs,
}

impl Gradients {
    /// Whether the unit has no backward pass.
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }
}

/// What a buffer is to the unit that asks for its gradient.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Output,
    Input,
    Param,
}

impl Assembly {
    pub(crate) fn gradient(&mut self, of: &Buffer) -> Result<Buffer> {
        let label = of.label();
        let element = of.element();
        require!(element.scalar().is_float(), "`{label}` holds {element}, which has no gradient");
        let Some((role, layout)) = self.role_of(of) else {
            return Err(Error::Invalid(format!(
                "`{label}` is no output, dynamic parameter, channel that a stage reads, or bound input"
            )));
        };
        let gradients = match role {
            Role::Output => &mut self.gradients.outputs,
            Role::Input => &mut self.gradients.inputs,
            Role::Param => &mut self.gradients.params,
        };
        require!(
            !gradients.contains(&layout.name),
            "the gradient of `{label}` was asked for before"
        );
        let buffer = self.stream.device().alloc_unwritten(
            &format!("gradient of {label}"),
            element,
            of.rows(),
            of.row_len(),
            Purpose::Scratch,
        )?;
        gradients.push(layout, buffer.clone());
        Ok(if role == Role::Output { buffer.read_only() } else { buffer })
    }

    /// The role and layout of a buffer, if it is one that can have a gradient.
    fn role_of(&self, buffer: &Buffer) -> Option<(Role, ChannelLayout)> {
        if let Some(version) = self.plan.versions.iter().find(|version| version.buffer == *buffer) {
            if version.is_written_by(self.plan.building()) {
                return Some((Role::Output, version.layout.clone()));
            }
            if self.declaration.kind == Kind::Stage {
                return Some((Role::Input, version.layout.clone()));
            }
        }
        if let Some((layout, _)) = self.bindings.all().iter().find(|(_, bound)| *bound == buffer) {
            return Some((Role::Input, layout.clone()));
        }
        if self.dynamics.iter().flatten().any(|latch| latch.in_effect == *buffer) {
            return Some((Role::Param, ChannelLayout::new(buffer.label(), buffer.element(), &[])));
        }
        None
    }
}

impl Program {
    /// The buffers of a unit's backward pass. They are empty if it has none.
    pub fn gradients(&self, unit: &str) -> Result<&Gradients> {
        Ok(&self.assembly(unit)?.gradients)
    }

    /// Enqueues a unit's backward pass, for the last generation. To chain units, copy each one's
    /// input gradients to the output gradients of the one before.
    pub fn enqueue_backward(&mut self, stream: &Stream, unit: &str) -> Result<()> {
        self.require_ours(stream)?;
        let index = self.find_unit(unit)?;
        let running = &mut self.units[index].running;
        running.call(Phase::Hot, &"`backward`", "backward", stream, Instance::backward)
    }
}
