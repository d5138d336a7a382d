//! What the host provides to a plugin while it builds.

use std::ops::Range;

use scrutineer_sdk::{CaptureClass, Declaration, ElementType, Kind, Param};

use super::course::Bindings;
use super::pipeline::Placement;
use super::plan::Plan;
use super::unit::{Wire, find_param};
use super::{Gradients, Unit};
use crate::abi::Looper;
use crate::error::require;
use crate::inputs::Input;
use crate::{Buffer, Error, Result, Stream, Unknown, params};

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
        envs: usize,
        row_len: usize,
        bytes_of: impl Fn(Range<usize>) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let device = stream.device();
        let live = device.alloc(name, element, envs, row_len)?;
        let in_effect = device.alloc(name, element, envs, row_len)?;
        let latch = Self { live, in_effect };
        for envs in device.running_envs(envs) {
            stream.upload_bytes(&latch.live.view(envs.clone())?, &bytes_of(envs)?)?;
        }
        stream.copy(&latch.in_effect, &latch.live, None)?;
        stream.synchronize()?;
        Ok(latch)
    }

    /// The latch of a dynamic parameter, with `value` for every env.
    fn of_param(stream: &Stream, param: &Param, value: f64, envs: usize) -> Result<Self> {
        let element = params::dynamic_element(param);
        Self::new(stream, &param.name, element, envs, 1, |envs| {
            params::encode(param, &vec![value; envs.len()])
        })
    }

    /// A read-only handle to the copy that kernels read, which must hold `element`.
    fn read_as(&self, element: ElementType) -> Result<Buffer> {
        self.in_effect.require_element(element)?;
        Ok(self.in_effect.read_only())
    }
}

/// One unit's share of a program.
pub(crate) struct Assembly {
    pub(super) stream: Stream,
    seeds: Buffer,
    values: Vec<f64>,
    samples: Vec<usize>,
    pub(super) declaration: Declaration,
    pub(super) placement: Option<Placement>,
    pub(super) wires: Vec<Wire>,
    /// For each parameter, its latch if it is dynamic.
    pub(super) dynamics: Vec<Option<Latch>>,
    pub(super) inputs: Vec<Input>,
    /// For each input, its latch once the plugin has asked for it.
    input_latches: Vec<Option<Latch>>,
    /// The ports that the unit has named.
    pub(super) ports: Vec<String>,
    /// The versions that the unit has read.
    pub(super) versions_read: Vec<usize>,
    /// The ports of a component's bound inputs.
    pub(super) input_ports: Vec<String>,
    /// The program's plan, while this unit builds.
    pub(super) plan: Plan,
    /// The course's inputs, while a component builds.
    pub(super) bindings: Bindings,
    pub(super) gradients: Gradients,
    pub(crate) looper: Option<Looper>,
}

impl Assembly {
    pub(super) fn new(
        unit: &Unit<'_>,
        stream: &Stream,
        seeds: &Buffer,
        samples: &[usize],
        mut plan: Plan,
    ) -> Result<Self> {
        let envs = seeds.rows();
        unit.require_equal_sample_counts()?;
        plan.start_unit(unit.name())?;
        let mut dynamics = Vec::new();
        for (param, value) in unit.params() {
            let latch = if param.dynamic {
                Some(Latch::of_param(stream, param, value, envs)?)
            } else {
                None
            };
            dynamics.push(latch);
        }
        let may_loop = unit.declaration().capture != CaptureClass::Static;
        let looper = if may_loop { Some(Looper::new(stream.device())?) } else { None };
        let mut assembly = Self {
            stream: stream.clone(),
            seeds: seeds.read_only(),
            values: unit.values.clone(),
            samples: samples.to_vec(),
            declaration: unit.declaration().clone(),
            placement: unit.placement.clone(),
            wires: unit.wires.clone(),
            dynamics,
            inputs: unit.inputs.clone(),
            input_latches: unit.inputs.iter().map(|_| None).collect(),
            ports: Vec::new(),
            versions_read: Vec::new(),
            gradients: Gradients::default(),
            input_ports: Vec::new(),
            plan,
            bindings: Bindings::default(),
            looper,
        };
        // Which envs were rejected upstream matters to a stage's result, whether or not it reads
        // that.
        if assembly.declaration.kind == Kind::Stage
            && let Some(validity) = unit.inputs.iter().rfind(|input| input.layout.is_validity)
        {
            assembly.find_or_stand_in(&validity.layout.name)?;
        }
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
        let (_, latch) = self.dynamic_latch(name)?;
        latch.read_as(element)
    }

    pub(super) fn dynamic_latch(&self, name: &str) -> Result<(&Param, &Latch)> {
        let index = find_param(&self.declaration, name)?;
        let latch = self.dynamics[index].as_ref().ok_or_else(|| {
            Error::Invalid(format!("`{name}` is static: it has one value, which is fixed at build"))
        })?;
        Ok((&self.declaration.params[index], latch))
    }

    pub(crate) fn input(&mut self, name: &str, element: ElementType) -> Result<Buffer> {
        require!(
            self.declaration.kind != Kind::Component,
            "a component asks for `{name}` with `bound_input`"
        );
        let index = self.find_input(name)?;
        self.latch_input(index)?.read_as(element)
    }

    pub(super) fn find_input(&self, name: &str) -> Result<usize> {
        let names = self.inputs.iter().map(|input| &input.layout.name);
        let found = names.clone().position(|known| known == name);
        found.ok_or_else(|| Unknown::new("input", name, names).into())
    }

    /// The latch of the input at `index`, which the first call allocates.
    pub(super) fn latch_input(&mut self, index: usize) -> Result<&Latch> {
        let envs = self.envs();
        match &mut self.input_latches[index] {
            Some(latch) => Ok(latch),
            vacant => {
                let input = &self.inputs[index];
                let layout = &input.layout;
                let rows = |envs: Range<usize>| Ok(input.rows(&self.samples[envs]));
                let latch = Latch::new(
                    &self.stream,
                    &layout.name,
                    layout.element,
                    envs,
                    layout.row_len(),
                    rows,
                )?;
                Ok(vacant.insert(latch))
            }
        }
    }

    /// The inputs that the plugin uses.
    pub(super) fn latched_inputs(&self) -> impl Iterator<Item = (&Input, &Latch)> {
        let latches = self.inputs.iter().zip(&self.input_latches);
        latches.filter_map(|(input, latch)| Some((input, latch.as_ref()?)))
    }

    pub(super) fn latches(&self) -> impl Iterator<Item = &Latch> {
        self.dynamics.iter().chain(&self.input_latches).flatten()
    }
}
