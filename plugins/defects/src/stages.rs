//! Mistakes of stages in the track and gate pipelines.

use scrutineer_sdk::prelude::*;
use scrutineer_track::channels::*;
use scrutineer_track::{GATES, Points, TRACK};

use crate::common::*;

crate::defects![Stage:
    relaxes_in_place => |it, _| it.after_slot(TRACK, "relax"),
    writes_outside_its_slot => |it, _| it.after_slot(TRACK, "relax"),
    collapses_the_loop => |it, _| it.slot(TRACK, "relax"),
    altitudes_of_another_length => |it, _| it.slot(TRACK, "elevation"),
    blends_with_its_last_output => |it, _| it.slot(TRACK, "elevation"),
    width_dips_below_zero => |it, _| it.slot(TRACK, "width"),
    width_under_the_floor => |it, _| it.slot(TRACK, "width"),
    width_is_nan_in_places => |it, _| it.slot(TRACK, "width"),
    skips_the_envs_that_pass => |it, _| it.slot(TRACK, "validity"),
    clears_earlier_fail_bits => |it, _| it.slot(TRACK, "validity"),
    sets_a_built_in_fail_bit => |it, _| it.slot(TRACK, "validity"),
    order_counts_from_one => |it, _| it.slot(GATES, "order"),
    order_keeps_three_gates => |it, _| it.slot(GATES, "order"),
];

#[kernel]
fn shift(point: &mut Vec2) {
    point.x += 0.25;
}

fn relaxes_in_place(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (points, nudge) = (Points::centerline(b)?, b.kernel::<shift>()?);
    let relaxed = b.output(points.channel(XY))?;
    Ok(Instance::new(move |ctx| {
        ctx.copy(relaxed, points.xy)?;
        ctx.launch(nudge, points.threads(), (if faulty { points.xy } else { relaxed },)) // Blamed
    }))
}

fn writes_outside_its_slot(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (points, widths) = (Points::centerline(b)?, b.read::<f32>(HALF_WIDTH)?);
    let copy = b.output(points.channel(if faulty { HALF_WIDTH } else { "cl.acme.width" }))?; // Blamed
    Ok(Instance::new(move |ctx| ctx.copy(copy, widths)))
}

#[kernel]
fn shrink(thread: Thread, factor: f32, points: &[Vec2], point: &mut Vec2) {
    *point = points[thread.index] * factor;
}

/// The mended twin is too mild to make a default track valid, which is no defect.
fn collapses_the_loop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let args = (if faulty { 0.0 } else { 0.9 }, points.xy, b.output(points.channel(XY))?);
    launching(b.kernel::<shrink>()?, points.threads(), args)
}

fn altitudes_of_another_length(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let len = if faulty { 4 } else { Points::centerline(b)?.capacity() };
    let z = b.output(Channel::new(Z).shape([len]))?; // Blamed
    Ok(Instance::new(move |ctx| ctx.fill(z, 1.0_f32)))
}

/// `base` plus a wave along the loop, and `memory` times what was there.
#[kernel]
fn wave(
    thread: Thread,
    [base, height, memory]: [f32; 3],
    count: &i32,
    points: &[Vec2],
    value: &mut f32,
) {
    let old = if (*value).is_nan() { 0.0 } else { *value };
    let new = base + height * math::sin(9.0 * points[thread.index].x) + memory * old;
    *value = if thread.index < *count as usize { new } else { f32::NAN };
}

fn waves(b: &Builder, channel: &str, terms: [f32; 3]) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let values = b.output(points.channel(channel))?;
    launching(b.kernel::<wave>()?, points.threads(), (terms, points.count, points.xy, values))
}

fn blends_with_its_last_output(b: &mut Builder, faulty: bool) -> Result<Instance> {
    waves(b, Z, [0.0, 0.1, if faulty { 0.5 } else { 0.0 }])
}

fn width_dips_below_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    waves(b, HALF_WIDTH, [0.04, if faulty { 0.0401 } else { 0.01 }, 0.0])
}

fn width_under_the_floor(b: &mut Builder, faulty: bool) -> Result<Instance> {
    waves(b, HALF_WIDTH, [if faulty { 0.0001 } else { 0.1 }, 0.0, 0.0])
}

#[kernel]
fn root(value: &mut f32) {
    *value = 0.3 * (*value).sqrt();
}

fn width_is_nan_in_places(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (points, (wave, root)) =
        (Points::centerline(b)?, (b.kernel::<wave>()?, b.kernel::<root>()?));
    let widths = b.output(points.channel(HALF_WIDTH))?;
    let args = ([0.04, if faulty { 0.05 } else { 0.01 }, 0.0], points.count, points.xy, widths);
    Ok(Instance::new(move |ctx| {
        ctx.launch(wave, points.threads(), args)?;
        ctx.launch(root, points.threads(), (widths,))
    }))
}

#[kernel]
fn flag_long_laps(bit: u32, writes_all: bool, length: &f32, incoming: &u32, fail: &mut u32) {
    if *length > 5.0 || writes_all {
        *fail = *incoming | if *length > 5.0 { bit } else { 0 };
    }
}

fn skips_the_envs_that_pass(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let (bit, length, incoming) = (b.fail_bit("acme.long")?, b.read(LENGTH)?, b.read(FAIL)?);
    let args = (bit, !faulty, length, incoming, b.output(Channel::new(FAIL))?);
    launching(b.kernel::<flag_long_laps>()?, EACH_ENV, args)
}

#[kernel]
fn reject_long_laps(bit: u32, kept: u32, length: &f32, incoming: &u32, fail: &mut u32) {
    *fail = *incoming & kept | if *length > 4.5 { bit } else { 0 };
}

fn rejecting(b: &Builder, extra: u32, kept: u32) -> Result<Instance> {
    let (bit, length, incoming) =
        (b.fail_bit("acme.long")? | extra, b.read(LENGTH)?, b.read(FAIL)?);
    launching(
        b.kernel::<reject_long_laps>()?,
        EACH_ENV,
        (bit, kept, length, incoming, b.output(Channel::new(FAIL))?),
    )
}

fn clears_earlier_fail_bits(b: &mut Builder, faulty: bool) -> Result<Instance> {
    rejecting(b, 0, if faulty { 0 } else { u32::MAX })
}

fn sets_a_built_in_fail_bit(b: &mut Builder, faulty: bool) -> Result<Instance> {
    rejecting(b, faulty.into(), u32::MAX)
}

#[kernel]
fn reverse(most: i32, first: i32, anchors: &i32, count: &mut i32, sources: &mut [i32]) {
    *count = (*anchors).min(most);
    for i in 0..sources.len() {
        sources[i] = first + *anchors - 1 - i as i32;
    }
}

fn reversing(b: &Builder, most: i32, first: i32) -> Result<Instance> {
    let (anchors, count) = (Points::anchors(b)?, b.output(Channel::new(GATE_COUNT))?);
    let sources =
        b.output(Channel::new(GATE_SOURCE).shape([anchors.capacity()]).counted_by(count, ..))?;
    launching(b.kernel::<reverse>()?, EACH_ENV, (most, first, anchors.count, count, sources))
}

fn order_counts_from_one(b: &mut Builder, faulty: bool) -> Result<Instance> {
    reversing(b, i32::MAX, faulty.into())
}

fn order_keeps_three_gates(b: &mut Builder, faulty: bool) -> Result<Instance> {
    reversing(b, if faulty { 3 } else { i32::MAX }, 0)
}
