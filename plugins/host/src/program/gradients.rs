//! The buffers of a backward pass.

use scrutineer_sdk::Instance;

use super::{Assembly, Outputs, Program};
use crate::device::Purpose;
use crate::error::require;
use crate::scope::Phase;
use crate::{Buffer, ChannelLayout, Error, Result, Stream};

/// The gradients of a loss in what a unit writes and reads, under the names of those.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gradients {
    /// In its outputs. Fill these before a backward pass.
    pub outputs: Outputs,
    /// In the channels that a stage reads, or the bound inputs of a component. The pass writes
    /// these.
    pub inputs: Outputs,
    /// In its dynamic parameters. The pass writes these too.
    pub params: Outputs,
}

impl Gradients {
    /// Whether the unit has no backward pass.
    pub fn is_empty(&self) -> bool {
        self.outputs.iter().next().is_none()
    }
}

impl Assembly {
    pub(crate) fn gradient(&mut self, of: &Buffer) -> Result<Buffer> {
        let (label, element, unit) = (of.label(), of.element(), self.plan.building());
        require!(element.scalar().is_float(), "`{label}` holds {element}, which has no gradient");
        let version = self.plan.versions.iter().find(|it| it.buffer == *of);
        let is_stage = self.declaration.kind == scrutineer_sdk::Kind::Stage;
        let (bound, gradients) = (self.bindings.all(), &mut self.gradients);
        let (layout, list, is_output) = match (version, bound.iter().find(|(_, it)| *it == of)) {
            (Some(it), _) if it.unit == unit && !it.is_input => {
                (it.layout.clone(), &mut gradients.outputs, true)
            }
            (Some(it), _) if is_stage => (it.layout.clone(), &mut gradients.inputs, false),
            (_, Some((layout, _))) => (layout.clone(), &mut gradients.inputs, false),
            _ if self.dynamics.iter().flatten().any(|latch| latch.in_effect == *of) => {
                (ChannelLayout::new(label, element, &[]), &mut gradients.params, false)
            }
            _ => {
                return Err(Error::Invalid(format!(
                    "`{label}` is no output, dynamic parameter, channel that a stage reads, or bound input"
                )));
            }
        };
        require!(list.get(&layout.name).is_err(), "the gradient of `{label}` was asked for before");
        let label = format!("gradient of {label}");
        let buffer = self.stream.device().alloc_unwritten(
            &label,
            element,
            of.rows(),
            of.row_len(),
            Purpose::Scratch,
        )?;
        list.push(layout, buffer.clone());
        Ok(if is_output { buffer.read_only() } else { buffer })
    }
}

impl Program {
    /// The buffers of a unit's backward pass. They are empty if it has none.
    pub fn gradients(&self, unit: &str) -> Result<&Gradients> {
        Ok(&self.assembly(unit)?.gradients)
    }

    /// Enqueues that pass, for the last generation. To chain units, copy each one's input gradients
    /// to the output gradients of the one before.
    pub fn enqueue_backward(&mut self, stream: &Stream, unit: &str) -> Result<()> {
        self.require_ours(stream)?;
        let index = self.find_unit(unit)?;
        self.units[index].0.call(Phase::Hot, &"`backward`", "backward", stream, Instance::backward)
    }
}
