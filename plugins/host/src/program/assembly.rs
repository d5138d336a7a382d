//! What the host provides to a plugin while it builds.

use scrutineer_sdk::{CaptureClass, Declaration, ElementType, Kind};

use super::course::Bindings;
use super::pipeline::Seat;
use super::plan::Plan;
use super::unit::find_param;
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
        shape: [usize; 2],
        bytes: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let alloc = || stream.device().alloc(name, element, shape[0], shape[1]);
        let latch = Self { live: alloc()?, in_effect: alloc()? };
        if stream.device().is_planning() {
            return Ok(latch);
        }
        stream.upload_bytes(&latch.live, &bytes()?)?;
        stream.copy(&latch.in_effect, &latch.live, None)?;
        stream.synchronize()?;
        Ok(latch)
    }
}

/// One unit's share of a program.
pub(crate) struct Assembly {
    pub(super) stream: Stream,
    seeds: Buffer,
    values: Vec<f64>,
    samples: Vec<usize>,
    pub(super) declaration: Declaration,
    pub(super) seat: Option<Seat>,
    pub(super) wires: Vec<(String, String)>,
    /// For each parameter, its latch if it is dynamic.
    pub(super) dynamics: Vec<Option<Latch>>,
    pub(super) inputs: Vec<Input>,
    /// For each input, its latch once the plugin has asked for it.
    input_latches: Vec<Option<Latch>>,
    /// The ports that it has named, and the versions that it has read.
    pub(super) ports: Vec<String>,
    pub(super) read: Vec<usize>,
    /// The ports of its bound inputs.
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
        let dynamic = |(param, value): (&scrutineer_sdk::Param, f64)| {
            let (element, bytes) =
                (params::dynamic_element(param), || params::encode(param, &vec![value; envs]));
            param
                .dynamic
                .then(|| Latch::new(stream, &param.name, element, [envs, 1], bytes))
                .transpose()
        };
        for Input { layout, samples: have, .. } in &unit.inputs {
            let (name, want) = (&layout.name, unit.samples());
            require!(*have == want, "input `{name}` has {have} samples, but another has {want}");
        }
        let is_taken = plan.units.iter().any(|earlier| earlier == unit.name());
        plan.units.push(unit.name().to_owned());
        if is_taken {
            return Err(plan.refusal("is in the program twice: give one another name with `named`"));
        }
        let loops = unit.declaration().capture != CaptureClass::Static;
        let mut assembly = Self {
            stream: stream.clone(),
            seeds: seeds.read_only(),
            values: unit.values.clone(),
            samples: samples.to_vec(),
            declaration: unit.declaration().clone(),
            seat: unit.seat.clone(),
            wires: unit.wires.clone(),
            dynamics: unit.params().map(dynamic).collect::<Result<_>>()?,
            inputs: unit.inputs.clone(),
            input_latches: unit.inputs.iter().map(|_| None).collect(),
            ports: Vec::new(),
            read: Vec::new(),
            gradients: Gradients::default(),
            input_ports: Vec::new(),
            plan,
            bindings: Bindings::default(),
            looper: loops.then(|| Looper::new(stream.device())).transpose()?,
        };
        // Which envs were rejected upstream matters to a stage's result, whether or not it reads
        // that.
        let validity = unit.inputs.iter().rfind(|input| input.layout.is_validity);
        if let (Some(validity), Kind::Stage) = (validity, assembly.declaration.kind) {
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
        as_element(self.dynamic_latch(name)?.1, element)
    }

    pub(super) fn dynamic_latch(&self, name: &str) -> Result<(&scrutineer_sdk::Param, &Latch)> {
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
        as_element(self.latch_input(self.find_input(name)?)?, element)
    }

    pub(super) fn find_input(&self, name: &str) -> Result<usize> {
        let names = self.inputs.iter().map(|input| &input.layout.name);
        (names.clone().position(|input| input == name))
            .ok_or_else(|| Unknown::new("input", name, names).into())
    }

    pub(super) fn latch_input(&mut self, index: usize) -> Result<&Latch> {
        let (input, shape) =
            (&self.inputs[index], [self.envs(), self.inputs[index].layout.row_len()]);
        let (name, element, rows) =
            (&input.layout.name, input.layout.element, || Ok(input.rows(&self.samples)));
        Ok(match &mut self.input_latches[index] {
            Some(latch) => latch,
            none => none.insert(Latch::new(&self.stream, name, element, shape, rows)?),
        })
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

fn as_element(latch: &Latch, element: ElementType) -> Result<Buffer> {
    latch.in_effect.require_element(element)?;
    Ok(latch.in_effect.read_only())
}
