//! What the host provides to a plugin while it builds.

use scrutineer_sdk::{Declaration, ElementType};

use super::inputs::Input;
use super::unit::find_param;
use super::{ChannelLayout, Outputs, Unit, params};
use crate::error::require;
use crate::{Buffer, Error, Result, Stream, Unknown};

/// Per-env values that the user may change at any time, and the copy that kernels read. An env's
/// copy is refreshed only when that env is regenerated.
pub(super) struct Latch {
    pub(super) live: Buffer,
    pub(super) in_effect: Buffer,
}

impl Latch {
    /// Both buffers are filled at once, since a plugin may read them as it builds.
    fn new(
        stream: &Stream,
        name: &str,
        element: ElementType,
        shape: [usize; 2],
        bytes: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let alloc = || stream.device().alloc(name, element, shape[0], shape[1]);
        let latch = Self { live: alloc()?, in_effect: alloc()? };
        stream.upload_bytes(&latch.live, &bytes()?)?;
        stream.copy(&latch.in_effect, &latch.live, None)?;
        Ok(latch)
    }
}

/// One unit's share of a program.
pub(crate) struct Assembly {
    stream: Stream,
    seeds: Buffer,
    values: Vec<f64>,
    pub(super) declaration: Declaration,
    /// For each parameter, its latch if it is dynamic.
    pub(super) dynamics: Vec<Option<Latch>>,
    pub(super) inputs: Vec<(Input, Latch)>,
    /// The buffers that plugins write: those of earlier units, then this one's.
    pub(super) staging: Outputs,
}

impl Assembly {
    pub(super) fn new(
        unit: &Unit<'_>,
        stream: &Stream,
        seeds: &Buffer,
        samples: &[usize],
        staging: Outputs,
    ) -> Result<Self> {
        let envs = seeds.rows();
        let dynamic = |(param, value): (&scrutineer_sdk::Param, f64)| {
            let (element, bytes) =
                (params::dynamic_element(param), || params::encode(param, &vec![value; envs]));
            param
                .dynamic
                .then(|| Latch::new(stream, &param.name, element, [envs, 1], bytes))
                .transpose()
        };
        let input = |input: &Input| {
            let (name, have, want) = (&input.name, input.samples, unit.samples());
            require!(have == want, "input `{name}` has {have} samples, but another has {want}");
            let shape = [envs, input.row_len()];
            Ok((
                input.clone(),
                Latch::new(stream, name, input.element, shape, || Ok(input.rows(samples)))?,
            ))
        };
        let assembly = Self {
            stream: stream.clone(),
            seeds: seeds.read_only(),
            values: unit.values.clone(),
            declaration: unit.declaration().clone(),
            dynamics: unit.params().map(dynamic).collect::<Result<_>>()?,
            inputs: unit.inputs.iter().map(input).collect::<Result<_>>()?,
            staging,
        };
        stream.synchronize()?;
        Ok(assembly)
    }

    pub(crate) fn envs(&self) -> usize {
        self.seeds.rows()
    }

    pub(crate) fn seeds(&self) -> Buffer {
        self.seeds.clone()
    }

    pub(crate) fn param(&self, name: &str) -> Result<f64> {
        let index = find_param(&self.declaration, name)?;
        require!(
            self.dynamics[index].is_none(),
            "`{name}` is dynamic: take its buffer from `dynamic`"
        );
        Ok(self.values[index])
    }

    pub(crate) fn dynamic(&self, name: &str, element: ElementType) -> Result<Buffer> {
        as_element(self.dynamic_latch(name)?.1, element)
    }

    pub(super) fn dynamic_latch(&self, name: &str) -> Result<(&scrutineer_sdk::Param, &Latch)> {
        let index = find_param(&self.declaration, name)?;
        let latch = self.dynamics[index].as_ref().ok_or_else(|| {
            Error::Invalid(format!("`{name}` is static: it has one value, which is fixed at build"))
        })?;
        Ok((&self.declaration.params[index], latch))
    }

    pub(crate) fn input(&self, name: &str, element: ElementType) -> Result<Buffer> {
        let names = || self.inputs.iter().map(|(input, _)| &input.name);
        let found = self.inputs.iter().find(|(input, _)| input.name == name);
        as_element(&found.ok_or_else(|| Unknown::new("input", name, names()))?.1, element)
    }

    pub(crate) fn output(&mut self, layout: ChannelLayout) -> Result<Buffer> {
        layout.validate(&self.staging.iter().map(|(layout, _)| layout).collect::<Vec<_>>())?;
        let buffer = self.stream.device().alloc(
            &layout.name,
            layout.element,
            self.envs(),
            layout.row_len(),
        )?;
        self.staging.push(layout, buffer.clone());
        Ok(buffer)
    }

    pub(crate) fn output_name(&self, buffer: &Buffer) -> Result<String> {
        let found = self.staging.iter().find(|(_, output)| *output == buffer);
        let not_output = || {
            Error::Invalid(format!("a count must be an output, and `{}` is not", buffer.label()))
        };
        found.map(|(layout, _)| layout.name.clone()).ok_or_else(not_output)
    }

    pub(super) fn latches(&self) -> impl Iterator<Item = &Latch> {
        self.dynamics.iter().flatten().chain(self.inputs.iter().map(|(_, latch)| latch))
    }
}

fn as_element(latch: &Latch, element: ElementType) -> Result<Buffer> {
    latch.in_effect.require_element(element)?;
    Ok(latch.in_effect.read_only())
}
