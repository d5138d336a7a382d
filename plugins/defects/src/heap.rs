//! Hot code that uses the heap or the system, and heap that is never given back.
//!
//! `black_box` keeps the optimiser from removing the mistakes.

use std::fs::File;
use std::hint::black_box;
use std::time::Duration;

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, leaks_its_config),
    defect!(Generator, formats_a_label_each_call),
    defect!(Generator, collects_in_a_heap_free_kernel).declaring(heap_free),
    defect!(Generator, sleeps_each_call),
    defect!(Generator, opens_a_file_on_first_call),
    defect!(Generator, registers_a_kernel_on_first_call),
];

fn heap_free(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.heap_free()
}

/// Builds an instance that runs `host_code` in each call, and then draws its values.
fn draw_after(b: &Builder, mut host_code: impl FnMut() + Send + 'static) -> Result<Instance> {
    let basics = Basics::new(b)?;
    Ok(Instance::new(move |ctx| {
        host_code();
        basics.draw_into(ctx, basics.values)
    }))
}

fn leaks_its_config(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let config = black_box(Box::new([1_u8; 4096])); // Blamed
    if faulty {
        let leaked = Box::leak(config);
        return draw_after(b, move || {
            black_box(&leaked);
        });
    }
    draw_after(b, move || {
        black_box(&config);
    })
}

fn formats_a_label_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let envs = b.envs();
    draw_after(b, move || {
        if faulty {
            black_box(format!("{envs} envs")); // Blamed
        }
    })
}

fn collects_in_a_heap_free_kernel(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_key(b, move |seed| {
        if faulty {
            let collected = black_box(vec![seed]); // Blamed
            collected[0]
        } else {
            seed
        }
    })
}

fn sleeps_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_after(b, move || {
        if faulty {
            std::thread::sleep(Duration::from_nanos(1)); // Blamed
        }
    })
}

fn open_log() {
    black_box(File::open("/dev/null").is_ok()); // Blamed
}

fn opens_a_file_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let mut has_opened = false;
    if !faulty {
        open_log();
        has_opened = true;
    }
    draw_after(b, move || {
        if !has_opened {
            open_log();
            has_opened = true;
        }
    })
}

fn registers_a_kernel_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let mut registered = if faulty { None } else { Some(basics.draw) };
    Ok(Instance::new(move |ctx| {
        let kernel = match registered {
            Some(kernel) => kernel,
            None => ctx.device().kernel::<draw>()?, // Blamed
        };
        registered = Some(kernel);
        ctx.launch(kernel, EACH_VALUE, (basics.seeds, basics.values))
    }))
}
