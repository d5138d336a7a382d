//! Mistakes in reading a source, which here is a course of gates.

use scrutineer_sdk::Stream;
use scrutineer_sdk::prelude::*;
use scrutineer_track::GATES;

use super::cart::Cart;
use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, reads_an_undeclared_field).declaring(valid_if_mended),
    defect!(Component, needs_an_optional_field).declaring(valid_as_optional),
    defect!(Component, cannot_take_an_open_path).declaring(any_topology_if_faulty),
    defect!(Component, ignores_validity).declaring(on_gates),
    defect!(Component, derives_only_at_build).declaring(on_gates),
    defect!(Component, on_generate_clears_every_env).declaring(stateful_on_gates),
    defect!(Component, count_passes_the_capacity).declaring(capacity_on_gates),
    defect!(Component, spills_into_the_next_env).declaring(capacity_on_gates),
    defect!(Component, truncation_goes_unreported).declaring(capacity_on_gates),
];

fn on_gates(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.made_for(GATES).requires(&["count", "position", "valid"])
}

fn valid_if_mended(declaration: Declaration, faulty: bool) -> Declaration {
    if faulty {
        declaration.made_for(GATES).requires(&["count", "position"])
    } else {
        on_gates(declaration, faulty)
    }
}

fn valid_as_optional(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.made_for(GATES).requires(&["count", "position"]).optional(&["valid"])
}

fn any_topology_if_faulty(declaration: Declaration, faulty: bool) -> Declaration {
    let declaration = on_gates(declaration, faulty);
    if faulty { declaration.any_topology() } else { declaration }
}

fn stateful_on_gates(declaration: Declaration, faulty: bool) -> Declaration {
    on_gates(declaration, faulty).stateful()
}

fn capacity_on_gates(declaration: Declaration, faulty: bool) -> Declaration {
    on_gates(declaration, faulty).param(Param::int("capacity", 32).range(2, 64).capacity())
}

#[kernel]
fn measure(valid: &bool, count: &i32, gates: &[Vec3], length: &mut f32) {
    *length = 0.0;
    if *valid {
        for i in 1..*count as usize {
            *length += (gates[i] - gates[i - 1]).length();
        }
    }
}

/// Declares the field `length`, and returns a function that enqueues measuring the course into it.
fn length_field(
    b: &Builder,
    valid: Buffer<bool>,
) -> Result<impl Fn(&Stream) -> Result<()> + Copy + use<>> {
    let count = b.read("count")?;
    let gates = b.read("position")?;
    let length = b.output(Channel::new("length"))?;
    let measure = b.kernel::<measure>()?;
    Ok(move |stream: &Stream| stream.launch(measure, EACH_ENV, (valid, count, gates, length)))
}

fn measure_at_each_step(b: &Builder, valid: Buffer<bool>) -> Result<Instance> {
    let update_length = length_field(b, valid)?;
    Ok(Instance::new(move |ctx| update_length(ctx)))
}

/// The twins differ only in their declarations.
fn reads_an_undeclared_field(b: &mut Builder, _faulty: bool) -> Result<Instance> {
    let valid = b.read("valid")?; // Blamed
    measure_at_each_step(b, valid)
}

fn needs_an_optional_field(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let valid = if faulty || b.channel("valid")?.is_some() {
        b.read("valid")? // Blamed
    } else {
        b.table("all valid", &[true])?
    };
    measure_at_each_step(b, valid)
}

/// The twins differ only in their declarations.
fn cannot_take_an_open_path(b: &mut Builder, _faulty: bool) -> Result<Instance> {
    let is_open = b.channel("position")?.is_some_and(|path| path.is_open());
    assert!(!is_open, "the last gate must lead to the first"); // Blamed
    let valid = b.read("valid")?;
    measure_at_each_step(b, valid)
}

fn ignores_validity(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let valid = if faulty { b.table("all valid", &[true])? } else { b.read("valid")? };
    measure_at_each_step(b, valid)
}

fn derives_only_at_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cached_length = b.scratch("lengths", 1)?;
    let length = b.output(Channel::new("length"))?;
    let valid = b.read("valid")?;
    let count = b.read("count")?;
    let gates = b.read("position")?;
    let measure = b.kernel::<measure>()?;
    let args = (valid, count, gates, cached_length);
    b.stream().launch(measure, EACH_ENV, args)?;
    let instance = Instance::new(move |ctx| ctx.copy(length, cached_length));
    Ok(instance.with_on_generate(move |ctx, _mask| {
        if !faulty {
            ctx.launch(measure, EACH_ENV, args)?;
        }
        Ok(())
    }))
}

fn on_generate_clears_every_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cart = Cart::new(b)?;
    let valid = b.read("valid")?;
    let update_length = length_field(b, valid)?;
    let instance = cart.with_step(move |ctx| cart.step(ctx));
    Ok(instance.with_on_generate(move |ctx, _mask| {
        if faulty {
            ctx.fill(cart.position, 0.0)?; // Blamed
        }
        update_length(ctx)
    }))
}

/// Lists the x of each gate. The three flags say how it treats more gates than the list can hold.
#[kernel]
fn list_gates(
    thread: Thread,
    clamps_count: bool,
    clamps_writes: bool,
    reports_truncation: bool,
    valid: &bool,
    gates: &i32,
    centres: &[Vec3],
    count: &mut i32,
    truncated: &mut bool,
    list: &Whole<f32>,
) {
    let capacity = list.row_len();
    let wanted = if *valid { *gates as usize } else { 0 };
    let clamped = wanted.min(capacity); // Fault
    *count = if clamps_count { clamped as i32 } else { wanted as i32 };
    *truncated = reports_truncation && wanted > capacity;
    let written = if clamps_writes { clamped } else { wanted };
    for i in 0..written {
        list.set(thread.env * capacity + i, centres[i].x);
    }
}

/// The flags of the kernel `list_gates`.
struct GateList {
    clamps_count: bool,
    clamps_writes: bool,
    reports_truncation: bool,
}

impl GateList {
    const CORRECT: Self =
        Self { clamps_count: true, clamps_writes: true, reports_truncation: true };

    fn build(self, b: &Builder) -> Result<Instance> {
        let count = b.output(Channel::new("count"))?;
        let truncated = b.output(Channel::new("truncated"))?;
        let capacity = b.param("capacity")?;
        let list = b.output(Channel::new("x").shape([capacity]).counted_by(count, ..))?;
        let valid = b.read("valid")?;
        let gates = b.read("count")?;
        let centres = b.read("position")?;
        let list_gates = b.kernel::<list_gates>()?;
        let args = (
            self.clamps_count,
            self.clamps_writes,
            self.reports_truncation,
            valid,
            gates,
            centres,
            count,
            truncated,
            list,
        );
        Ok(one_launch(list_gates, EACH_ENV, args))
    }
}

fn count_passes_the_capacity(b: &mut Builder, faulty: bool) -> Result<Instance> {
    GateList { clamps_count: !faulty, ..GateList::CORRECT }.build(b)
}

fn spills_into_the_next_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    GateList { clamps_writes: !faulty, ..GateList::CORRECT }.build(b)
}

fn truncation_goes_unreported(b: &mut Builder, faulty: bool) -> Result<Instance> {
    GateList { reports_truncation: !faulty, ..GateList::CORRECT }.build(b)
}
