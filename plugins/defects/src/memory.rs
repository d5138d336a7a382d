//! Mistakes with the life of device memory.

use std::sync::Mutex;

use scrutineer_sdk::Owned;
use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![reads_scratch_before_writing, shared_table_grows, frees_two_of_three];

fn reads_scratch_before_writing(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, bias, add) = (Basics::new(b)?, b.scratch("bias", LEN)?, b.kernel::<add>()?);
    if !faulty {
        b.stream().fill(bias, 0.0)?;
    }
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (bias, basics.values)) // Blamed
    }))
}

/// Each instance makes sure that one table, which all of them read, is large enough for it.
fn shared_table_grows(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static SHARED: Mutex<Option<Owned<f32>>> = Mutex::new(None);
    let (basics, add) = (Basics::new(b)?, b.kernel::<add>()?);
    let mut table = Some(b.device().alloc("table", 1, LEN * b.envs())?);
    table.iter().try_for_each(|table| b.stream().fill(**table, 1.0))?;
    if faulty {
        *SHARED.lock().unwrap() = table.take();
    }
    Ok(Instance::new(move |ctx| {
        let table =
            table.as_deref().copied().or_else(|| SHARED.lock().unwrap().as_deref().copied());
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (table.unwrap(), basics.values)) // Blamed
    }))
}

fn frees_two_of_three(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, alloc) = (Basics::new(b)?, |name| b.device().alloc::<f32>(name, b.envs(), LEN)); // Blamed
    let mut stages = vec![alloc("first")?, alloc("second")?, alloc("third")?];
    let [first, second, third] = [0, 1, 2].map(|i| *stages[i]);
    if faulty {
        std::mem::forget(stages.pop());
    }
    Ok(Instance::new(move |ctx| {
        let _held = &stages;
        basics.draw_into(ctx, first)?;
        [(second, first), (third, second), (basics.values, third)]
            .into_iter()
            .try_for_each(|(to, from)| ctx.copy(to, from))
    }))
}
