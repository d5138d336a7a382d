//! Hot code that uses the heap or the system, and heap that is never given back.

use std::hint::black_box;
use std::time::Duration;

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    leaks_its_config,
    formats_a_label_each_call,
    collects_in_a_heap_free_kernel => |it, _| it.heap_free(),
    sleeps_each_call,
    opens_a_file_on_first_call,
    registers_a_kernel_on_first_call,
];

/// An instance that runs `before` in each call, and then draws its values.
fn drawing_after(b: &Builder, mut before: impl FnMut() + Send + 'static) -> Result<Instance> {
    let basics = Basics::new(b)?;
    Ok(Instance::new(move |ctx| {
        before();
        basics.draw_into(ctx, basics.values)
    }))
}

fn leaks_its_config(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let config = black_box(Box::new([1_u8; 4096])); // Blamed
    let owner = if faulty { Err(&*Box::leak(config)) } else { Ok(config) };
    drawing_after(b, move || _ = black_box(&owner))
}

fn formats_a_label_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let envs = b.envs();
    drawing_after(b, move || _ = black_box(faulty.then(|| format!("{envs} envs")))) // Blamed
}

fn collects_in_a_heap_free_kernel(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(b, move |seed| match faulty {
        true => black_box(vec![seed])[0], // Blamed
        false => seed,
    })
}

fn sleeps_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let pause = Duration::from_nanos(1);
    drawing_after(b, move || _ = black_box(faulty.then(|| std::thread::sleep(pause)))) // Blamed
}

fn opens_a_file_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let open = || black_box(std::fs::File::open("/dev/null").is_ok()); // Blamed
    let mut has_log = (!faulty).then(open);
    drawing_after(b, move || _ = has_log.get_or_insert_with(open))
}

fn registers_a_kernel_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let mut kernel = (!faulty).then_some(draw);
    Ok(Instance::new(move |ctx| {
        let known = kernel.map_or_else(|| ctx.device().kernel::<crate::common::draw>(), Ok)?; // Blamed
        ctx.launch(*kernel.insert(known), EACH_VALUE, (seeds, values))
    }))
}
