//! Plugins whose hot code a graph could not record, or could not replay.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use scrutineer_sdk::Owned;
use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    reads_back_to_log,
    waits_between_launches,
    uploads_every_call,
    allocates_every_call,
    allocates_on_first_call,
    remembers_first_stream,
    launches_on_own_stream,
    replays_own_graph,
    swaps_buffers_each_call,
    launch_size_from_data,
    sets_up_on_first_call,
    scratch_in_a_static,
];

fn reads_back_to_log(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty {
            let values = ctx.read(basics.values)?; // Blamed
            assert!(values.iter().all(|value| value.is_finite()));
        }
        Ok(())
    }))
}

fn waits_between_launches(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, amplify, device) = (Basics::new(b)?, b.kernel::<scale>()?, b.device());
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty {
            let wait = move || device.synchronize(); // Blamed
            std::thread::spawn(wait).join().expect("waiting does not panic")?;
        }
        ctx.launch(amplify, EACH_VALUE, (2.0, basics.values))
    }))
}

fn uploads_every_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, sum) = (Basics::new(b)?, b.kernel::<add>()?);
    let offsets = b.device().alloc("offsets", 1, LEN)?;
    b.stream().upload(*offsets, &[0.25; LEN])?;
    Ok(Instance::new(move |ctx| {
        if faulty {
            ctx.upload(*offsets, &[0.25; LEN])?; // Blamed
        }
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(sum, EACH_VALUE, (*offsets, basics.values))
    }))
}

fn via(ctx: &Context, basics: Basics, scratch: Buffer<f32>) -> Result<()> {
    basics.draw_into(ctx, scratch)?;
    ctx.copy(basics.values, scratch)
}

fn allocates_every_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, scratch) = (Basics::new(b)?, b.scratch("scratch", LEN)?);
    Ok(Instance::new(move |ctx| match faulty {
        true => via(ctx, basics, *ctx.device().alloc("temporary", ctx.envs(), LEN)?), // Blamed
        false => via(ctx, basics, scratch),
    }))
}

fn allocates_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let mut scratch = (!faulty).then(|| b.device().alloc("scratch", b.envs(), LEN)).transpose()?;
    Ok(Instance::new(move |ctx| {
        let scratch = match &mut scratch {
            Some(scratch) => scratch,
            empty => empty.insert(ctx.device().alloc("scratch", ctx.envs(), LEN)?), // Blamed
        };
        via(ctx, basics, **scratch)
    }))
}

fn remembers_first_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let mut remembered = None;
    Ok(Instance::new(move |ctx| {
        let stream = if faulty { *remembered.get_or_insert(ctx.stream()) } else { ctx.stream() };
        stream.launch(draw, EACH_VALUE, (seeds, values)) // Blamed
    }))
}

fn launches_on_own_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let own = b.device().new_stream()?;
    Ok(Instance::new(move |ctx| {
        let stream = if faulty { own } else { ctx.stream() };
        stream.launch(draw, EACH_VALUE, (seeds, values)) // Blamed
    }))
}

fn replays_own_graph(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let graph = b.stream().capture(|ctx| basics.draw_into(ctx, basics.values))?;
    Ok(Instance::new(move |ctx| match faulty {
        true => ctx.launch_graph(graph), // Blamed
        false => basics.draw_into(ctx, basics.values),
    }))
}

fn swaps_buffers_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let (mut front, mut back) = (b.scratch("front", LEN)?, b.scratch("back", LEN)?);
    Ok(Instance::new(move |ctx| {
        ctx.launch(draw, EACH_VALUE, (seeds, front))?; // Blamed
        ctx.copy(values, front)?;
        if faulty {
            (front, back) = (back, front);
        }
        Ok(())
    }))
}

#[kernel]
fn halve_head(thread: Thread, seed: &u64, values: &Whole<f32>) {
    if thread.index <= (*seed % LEN as u64) as usize {
        let at = thread.env * values.row_len() + thread.index;
        values.set(at, 0.5 * values.get(at));
    }
}

fn launch_size_from_data(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, halve) = (Basics::new(b)?, b.kernel::<halve_head>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        let longest = |seeds: Vec<u64>| seeds.iter().map(|seed| *seed as usize % LEN + 1).max();
        let needed = if faulty { longest(ctx.read(basics.seeds)?) } else { None };
        let threads = Threads::per_env(needed.unwrap_or(LEN));
        ctx.launch(halve, threads, (basics.seeds, basics.values)) // Blamed
    }))
}

fn sets_up_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, offsets, sum) = (Basics::new(b)?, b.scratch("offsets", LEN)?, b.kernel::<add>()?);
    let mut is_set_up = !faulty;
    if is_set_up {
        b.stream().fill(offsets, 0.25)?;
    }
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if !std::mem::replace(&mut is_set_up, true) {
            ctx.fill(offsets, 0.25)?; // Blamed
        }
        ctx.launch(sum, EACH_VALUE, (offsets, basics.values))
    }))
}

fn scratch_in_a_static(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static POOL: Mutex<BTreeMap<usize, Arc<Owned<f32>>>> = Mutex::new(BTreeMap::new());
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let mut scratch = Arc::new(b.device().alloc("scratch", b.envs(), LEN)?);
    if faulty {
        scratch = Arc::clone(POOL.lock().map_err(Error::fail)?.entry(b.envs()).or_insert(scratch));
    }
    Ok(Instance::new(move |ctx| {
        ctx.launch(draw, EACH_VALUE, (seeds, **scratch))?; // Blamed
        ctx.copy(values, **scratch)
    }))
}
