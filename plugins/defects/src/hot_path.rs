//! Plugins whose hot code a graph could not record, or could not replay.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use scrutineer_sdk::Owned;
use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, reads_back_to_log),
    defect!(Generator, waits_between_launches),
    defect!(Generator, uploads_every_call),
    defect!(Generator, allocates_every_call),
    defect!(Generator, allocates_on_first_call),
    defect!(Generator, remembers_first_stream),
    defect!(Generator, launches_on_own_stream),
    defect!(Generator, replays_own_graph),
    defect!(Generator, swaps_buffers_each_call),
    defect!(Generator, launch_size_from_data),
    defect!(Generator, sets_up_on_first_call),
    defect!(Generator, scratch_in_a_static),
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
    let basics = Basics::new(b)?;
    let scale = b.kernel::<scale>()?;
    let device = b.device();
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty {
            let wait = move || device.synchronize(); // Blamed
            std::thread::spawn(wait).join().expect("waiting does not panic")?;
        }
        ctx.launch(scale, EACH_VALUE, (2.0, basics.values))
    }))
}

fn uploads_every_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let add = b.kernel::<add>()?;
    let offsets = b.device().alloc("offsets", 1, LEN)?;
    b.stream().upload(*offsets, &[0.25; LEN])?;
    Ok(Instance::new(move |ctx| {
        if faulty {
            ctx.upload(*offsets, &[0.25; LEN])?; // Blamed
        }
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(add, EACH_VALUE, (*offsets, basics.values))
    }))
}

/// Draws values into `scratch`, and copies them to the output.
fn draw_through(ctx: &Context, basics: Basics, scratch: Buffer<f32>) -> Result<()> {
    basics.draw_into(ctx, scratch)?;
    ctx.copy(basics.values, scratch)
}

fn allocates_every_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let scratch = b.scratch("scratch", LEN)?;
    Ok(Instance::new(move |ctx| {
        if faulty {
            let temporary = ctx.device().alloc("temporary", ctx.envs(), LEN)?; // Blamed
            draw_through(ctx, basics, *temporary)
        } else {
            draw_through(ctx, basics, scratch)
        }
    }))
}

fn allocates_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let mut allocation = None;
    if !faulty {
        allocation = Some(b.device().alloc("scratch", b.envs(), LEN)?);
    }
    Ok(Instance::new(move |ctx| {
        let scratch = match &mut allocation {
            Some(scratch) => scratch,
            None => allocation.insert(ctx.device().alloc("scratch", ctx.envs(), LEN)?), // Blamed
        };
        draw_through(ctx, basics, **scratch)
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
    let own_stream = b.device().new_stream()?;
    Ok(Instance::new(move |ctx| {
        let stream = if faulty { own_stream } else { ctx.stream() };
        stream.launch(draw, EACH_VALUE, (seeds, values)) // Blamed
    }))
}

fn replays_own_graph(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let graph = b.stream().capture(|ctx| basics.draw_into(ctx, basics.values))?;
    Ok(Instance::new(move |ctx| {
        if faulty {
            ctx.launch_graph(graph) // Blamed
        } else {
            basics.draw_into(ctx, basics.values)
        }
    }))
}

fn swaps_buffers_each_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let mut front = b.scratch("front", LEN)?;
    let mut back = b.scratch("back", LEN)?;
    Ok(Instance::new(move |ctx| {
        ctx.launch(draw, EACH_VALUE, (seeds, front))?; // Blamed
        ctx.copy(values, front)?;
        if faulty {
            std::mem::swap(&mut front, &mut back);
        }
        Ok(())
    }))
}

/// Returns how many of an env's first values `halve_head` changes.
#[device]
fn head_len(seed: u64) -> usize {
    (seed % LEN as u64) as usize + 1
}

#[kernel]
fn halve_head(thread: Thread, seed: &u64, values: &Whole<f32>) {
    if thread.index < head_len(*seed) {
        let index = thread.env * values.row_len() + thread.index;
        values.set(index, 0.5 * values.get(index));
    }
}

fn launch_size_from_data(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let halve_head = b.kernel::<halve_head>()?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        let threads = if faulty {
            let seeds = ctx.read(basics.seeds)?;
            let longest_head = seeds.into_iter().map(head_len).max();
            Threads::per_env(longest_head.unwrap_or(LEN))
        } else {
            EACH_VALUE
        };
        ctx.launch(halve_head, threads, (basics.seeds, basics.values)) // Blamed
    }))
}

fn sets_up_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let offsets = b.scratch("offsets", LEN)?;
    let add = b.kernel::<add>()?;
    let mut is_set_up = false;
    if !faulty {
        is_set_up = true;
        b.stream().fill(offsets, 0.25)?;
    }
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if !is_set_up {
            is_set_up = true;
            ctx.fill(offsets, 0.25)?; // Blamed
        }
        ctx.launch(add, EACH_VALUE, (offsets, basics.values))
    }))
}

/// All faulty instances with the same number of envs share the first one's scratch.
fn scratch_in_a_static(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static POOL: Mutex<BTreeMap<usize, Arc<Owned<f32>>>> = Mutex::new(BTreeMap::new());
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let mut scratch = Arc::new(b.device().alloc("scratch", b.envs(), LEN)?);
    if faulty {
        let mut pool = POOL.lock().map_err(Error::fail)?;
        let shared = pool.entry(b.envs()).or_insert(scratch);
        scratch = Arc::clone(shared);
    }
    Ok(Instance::new(move |ctx| {
        ctx.launch(draw, EACH_VALUE, (seeds, **scratch))?; // Blamed
        ctx.copy(values, **scratch)
    }))
}
