//! Mistakes with the lifetime of device memory.

use std::sync::Mutex;

use scrutineer_sdk::Owned;
use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, reads_scratch_before_writing),
    defect!(Generator, shared_table_grows),
    defect!(Generator, frees_two_of_three),
];

fn reads_scratch_before_writing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let bias = b.scratch("bias", LEN)?;
    let add = b.kernel::<add>()?;
    if !faulty {
        b.stream().fill(bias, 0.0)?;
    }
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (bias, basics.values)) // Blamed
    }))
}

/// All faulty instances read one table, which each new instance replaces with one of its own size.
fn shared_table_grows(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static SHARED_TABLE: Mutex<Option<Owned<f32>>> = Mutex::new(None);
    let basics = Basics::new(b)?;
    let add = b.kernel::<add>()?;
    let new_table = b.device().alloc("table", 1, LEN * b.envs())?;
    b.stream().fill(*new_table, 1.0)?;
    let own_table = if faulty {
        *SHARED_TABLE.lock().unwrap() = Some(new_table);
        None
    } else {
        Some(new_table)
    };
    Ok(Instance::new(move |ctx| {
        let table = match own_table.as_deref() {
            Some(table) => *table,
            None => *SHARED_TABLE.lock().unwrap().as_deref().expect("`build` stored a table"),
        };
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (table, basics.values)) // Blamed
    }))
}

fn frees_two_of_three(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let allocate = |name| b.device().alloc::<f32>(name, b.envs(), LEN); // Blamed
    let mut owners = vec![allocate("first")?, allocate("second")?, allocate("third")?];
    let first = *owners[0];
    let second = *owners[1];
    let third = *owners[2];
    if faulty {
        std::mem::forget(owners.pop());
    }
    Ok(Instance::new(move |ctx| {
        // Naming the owners moves them into the instance.
        let _kept = &owners;
        basics.draw_into(ctx, first)?;
        ctx.copy(second, first)?;
        ctx.copy(third, second)?;
        ctx.copy(basics.values, third)
    }))
}
