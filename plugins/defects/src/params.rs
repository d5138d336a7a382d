//! Plugins that misread a dynamic parameter.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    parameter_without_env_offset with gain(),
    parameter_copied_at_build with gain(),
    parameter_cached_on_first_call with gain(),
    flag_of_the_next_env with Param::flag("mirrored", false).dynamic(),
    one_option_leaves_scratch_unwritten with Param::flag("layered", false),
];

fn gain() -> Param {
    Param::float("gain", 1.0).range(0, 4).dynamic()
}

#[kernel]
fn apply_gain(thread: Thread, env_step: u32, gains: &Whole<f32>, value: &mut f32) {
    *value *= gains.get(thread.env * env_step as usize);
}

fn parameter_without_env_offset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, gains, apply) = (Basics::new(b)?, b.dynamic("gain")?, b.kernel::<apply_gain>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(apply, EACH_VALUE, (u32::from(!faulty), gains, basics.values))
    }))
}

fn parameter_copied_at_build(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, gains) = (Basics::new(b)?, b.dynamic("gain")?);
    let (apply, amplify) = (b.kernel::<apply_gain>()?, b.kernel::<scale>()?);
    let gain = b.stream().read(gains)?[0];
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        match faulty {
            true => ctx.launch(amplify, EACH_VALUE, (gain, basics.values)),
            false => ctx.launch(apply, EACH_VALUE, (1, gains, basics.values)),
        }
    }))
}

#[kernel]
fn mirror(thread: Thread, offset: u32, mirrored: &Whole<bool>, value: &mut f32) {
    if mirrored.get((thread.env + offset as usize) % mirrored.len()) {
        *value = -*value;
    }
}

fn flag_of_the_next_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, mirrored, flip) = (Basics::new(b)?, b.dynamic("mirrored")?, b.kernel::<mirror>()?);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(flip, EACH_VALUE, (u32::from(faulty), mirrored, basics.values))
    }))
}

#[kernel]
fn cache_gain(only_once: bool, gain: &f32, cached: &mut f32) {
    if *cached == 0.0 || !only_once {
        *cached = *gain;
    }
}

fn parameter_cached_on_first_call(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, gains, cached) = (Basics::new(b)?, b.dynamic("gain")?, b.scratch("cached", 1)?);
    let (cache, apply) = (b.kernel::<cache_gain>()?, b.kernel::<apply_gain>()?);
    b.stream().fill(cached, 0.0)?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(cache, EACH_ENV, (faulty, gains, cached))?;
        ctx.launch(apply, EACH_VALUE, (1, cached, basics.values))
    }))
}

fn one_option_leaves_scratch_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (basics, layer, add) = (Basics::new(b)?, b.scratch("layer", LEN)?, b.kernel::<add>()?);
    let is_layered: bool = b.param("layered")?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        if !(faulty && is_layered) {
            ctx.fill(layer, 0.5)?;
        }
        ctx.launch(add, EACH_VALUE, (layer, basics.values))
    }))
}
