//! Plugins that misread a dynamic parameter.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, parameter_without_env_offset).declaring(dynamic_gain),
    defect!(Generator, parameter_copied_at_build).declaring(dynamic_gain),
    defect!(Generator, parameter_cached_on_first_call).declaring(dynamic_gain),
    defect!(Generator, flag_of_the_next_env).declaring(mirrored_flag),
    defect!(Generator, one_option_leaves_scratch_unwritten).declaring(layered_flag),
];

fn mirrored_flag(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::flag("mirrored", false).dynamic())
}

fn layered_flag(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::flag("layered", false))
}

#[kernel]
fn apply_gain(thread: Thread, env_step: u32, gains: &Whole<f32>, value: &mut f32) {
    *value *= gains.get(thread.env * env_step as usize);
}

fn parameter_without_env_offset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let gains = b.dynamic("gain")?;
    let apply_gain = b.kernel::<apply_gain>()?;
    let env_step = if faulty { 0 } else { 1 };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(apply_gain, EACH_VALUE, (env_step, gains, basics.values))
    }))
}

fn parameter_copied_at_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let gains = b.dynamic("gain")?;
    let apply_gain = b.kernel::<apply_gain>()?;
    let scale = b.kernel::<scale>()?;
    let gain_at_build = b.stream().read(gains)?[0];
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if faulty {
            ctx.launch(scale, EACH_VALUE, (gain_at_build, basics.values))
        } else {
            ctx.launch(apply_gain, EACH_VALUE, (1, gains, basics.values))
        }
    }))
}

#[kernel]
fn cache_gain(only_once: bool, gain: &f32, cached: &mut f32) {
    if *cached == 0.0 || !only_once {
        *cached = *gain;
    }
}

fn parameter_cached_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let gains = b.dynamic("gain")?;
    let cached = b.scratch("cached", 1)?;
    let cache_gain = b.kernel::<cache_gain>()?;
    let apply_gain = b.kernel::<apply_gain>()?;
    let only_once = faulty;
    b.stream().fill(cached, 0.0)?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(cache_gain, EACH_ENV, (only_once, gains, cached))?;
        ctx.launch(apply_gain, EACH_VALUE, (1, cached, basics.values))
    }))
}

#[kernel]
fn mirror(thread: Thread, offset: u32, mirrored: &Whole<bool>, value: &mut f32) {
    let env = (thread.env + offset as usize) % mirrored.len();
    if mirrored.get(env) {
        *value = -*value;
    }
}

fn flag_of_the_next_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let mirrored = b.dynamic("mirrored")?;
    let mirror = b.kernel::<mirror>()?;
    let offset = if faulty { 1 } else { 0 };
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(mirror, EACH_VALUE, (offset, mirrored, basics.values))
    }))
}

fn one_option_leaves_scratch_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let layer = b.scratch("layer", LEN)?;
    let add = b.kernel::<add>()?;
    let is_layered: bool = b.param("layered")?;
    let skips_the_fill = faulty && is_layered;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if !skips_the_fill {
            ctx.fill(layer, 0.5)?;
        }
        ctx.launch(add, EACH_VALUE, (layer, basics.values))
    }))
}
