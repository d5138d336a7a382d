//! Mistakes in reading a source, here a course of gates.

use scrutineer_sdk::Stream;
use scrutineer_sdk::prelude::*;
use scrutineer_track::GATES;

use super::Cart;
use crate::common::*;

crate::defects![Component:
    reads_an_undeclared_field => |it, faulty| if faulty { it.made_for(GATES).requires(&["count", "position"]) } else { on_gates(it, faulty) },
    needs_an_optional_field => |it, _| it.made_for(GATES).requires(&["count", "position"]).optional(&["valid"]),
    cannot_take_an_open_path => |it, faulty| if faulty { on_gates(it, faulty).any_topology() } else { on_gates(it, faulty) },
    ignores_validity => on_gates,
    derives_only_at_build => on_gates,
    on_generate_clears_every_env => |it, faulty| on_gates(it, faulty).stateful(),
    count_passes_the_capacity with capacity() => on_gates,
    spills_into_the_next_env with capacity() => on_gates,
    truncation_goes_unreported with capacity() => on_gates,
];

fn on_gates(declaration: Declaration, _: bool) -> Declaration {
    declaration.made_for(GATES).requires(&["count", "position", "valid"])
}

fn capacity() -> Param {
    Param::int("capacity", 32).range(2, 64).capacity()
}

#[kernel]
fn measure(valid: &bool, count: &i32, gates: &[Vec3], length: &mut f32) {
    *length = 0.0;
    for i in 1..if *valid { *count as usize } else { 0 } {
        *length += (gates[i] - gates[i - 1]).length();
    }
}

/// Enqueues measuring the course's length into a field.
fn measuring(
    b: &Builder,
    valid: Buffer<bool>,
) -> Result<impl Fn(&Stream) -> Result<()> + Copy + use<>> {
    let args = (valid, b.read("count")?, b.read("position")?, b.output(Channel::new("length"))?);
    let kernel = b.kernel::<measure>()?;
    Ok(move |stream: &Stream| stream.launch(kernel, EACH_ENV, args))
}

fn measured_at_each_step(b: &Builder, valid: Buffer<bool>) -> Result<Instance> {
    let measure = measuring(b, valid)?;
    Ok(Instance::new(move |ctx| measure(ctx)))
}

fn reads_an_undeclared_field(b: &mut Builder, _: bool) -> Result<Instance> {
    measured_at_each_step(b, b.read("valid")?) // Blamed
}

fn needs_an_optional_field(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let valid = match faulty || b.channel("valid")?.is_some() {
        true => b.read("valid")?, // Blamed
        false => b.table("all valid", &[true])?,
    };
    measured_at_each_step(b, valid)
}

fn cannot_take_an_open_path(b: &mut Builder, _: bool) -> Result<Instance> {
    let is_open = b.channel("position")?.is_some_and(|path| path.is_open());
    assert!(!is_open, "the last gate must lead to the first"); // Blamed
    measured_at_each_step(b, b.read("valid")?)
}

fn ignores_validity(b: &mut Builder, faulty: bool) -> Result<Instance> {
    measured_at_each_step(b, if faulty { b.table("all valid", &[true])? } else { b.read("valid")? })
}

fn derives_only_at_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (lengths, length) = (b.scratch("lengths", 1)?, b.output(Channel::new("length"))?);
    let (args, kernel) = (
        (b.read("valid")?, b.read("count")?, b.read("position")?, lengths),
        b.kernel::<measure>()?,
    );
    b.stream().launch(kernel, EACH_ENV, args)?;
    let step = Instance::new(move |ctx| ctx.copy(length, lengths));
    Ok(step.with_on_generate(
        move |ctx, _| if faulty { Ok(()) } else { ctx.launch(kernel, EACH_ENV, args) },
    ))
}

fn on_generate_clears_every_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (cart, measure) = (Cart::new(b)?, measuring(b, b.read("valid")?)?);
    Ok(cart.stepping(move |ctx| cart.step(ctx)).with_on_generate(move |ctx, _| {
        if faulty {
            ctx.fill(cart.position, 0.0)?; // Blamed
        }
        measure(ctx)
    }))
}

/// The three flags say whether it clamps the count, clamps its writes, and reports doing so.
#[kernel]
#[expect(clippy::too_many_arguments)]
fn list_gates(
    thread: Thread,
    [clamps_count, clamps_writes, reports]: [u8; 3],
    valid: &bool,
    gates: &i32,
    centres: &[Vec3],
    count: &mut i32,
    truncated: &mut bool,
    list: &Whole<f32>,
) {
    let (room, gates) = (list.row_len(), if *valid { *gates as usize } else { 0 });
    *count = if clamps_count == 1 { gates.min(room) } else { gates } as i32;
    *truncated = reports == 1 && gates > room;
    for i in 0..if clamps_writes == 1 { gates.min(room) } else { gates } {
        list.set(thread.env * room + i, centres[i].x);
    }
}

fn listing(b: &Builder, care: [bool; 3]) -> Result<Instance> {
    let (count, truncated) =
        (b.output(Channel::new("count"))?, b.output(Channel::new("truncated"))?);
    let list = b.output(Channel::new("x").shape([b.param("capacity")?]).counted_by(count, ..))?;
    let args = (
        care.map(u8::from),
        b.read("valid")?,
        b.read("count")?,
        b.read("position")?,
        count,
        truncated,
        list,
    );
    launching(b.kernel::<list_gates>()?, EACH_ENV, args)
}

fn count_passes_the_capacity(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, [!faulty, true, true])
}

fn spills_into_the_next_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, [true, !faulty, true])
}

fn truncation_goes_unreported(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, [true, true, !faulty])
}
