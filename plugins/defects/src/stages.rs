//! Mistakes of stages in the track and gate pipelines.

use scrutineer_sdk::prelude::*;
use scrutineer_track::channels::*;
use scrutineer_track::{GATES, Points, TRACK};

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Stage, relaxes_in_place).declaring(after_relax),
    defect!(Stage, writes_outside_its_slot).declaring(after_relax),
    defect!(Stage, collapses_the_loop).declaring(relax_slot),
    defect!(Stage, altitudes_of_another_length).declaring(elevation_slot),
    defect!(Stage, blends_with_its_last_output).declaring(elevation_slot),
    defect!(Stage, width_dips_below_zero).declaring(width_slot),
    defect!(Stage, width_under_the_floor).declaring(width_slot),
    defect!(Stage, width_is_nan_in_places).declaring(width_slot),
    defect!(Stage, width_looks_past_the_count).declaring(width_slot),
    defect!(Stage, skips_the_envs_that_pass).declaring(validity_slot),
    defect!(Stage, clears_earlier_fail_bits).declaring(validity_slot),
    defect!(Stage, sets_a_built_in_fail_bit).declaring(validity_slot),
    defect!(Stage, order_counts_from_one).declaring(order_slot),
    defect!(Stage, order_keeps_three_gates).declaring(order_slot),
];

fn after_relax(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.after_slot(TRACK, "relax")
}

fn relax_slot(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(TRACK, "relax")
}

fn elevation_slot(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(TRACK, "elevation")
}

fn width_slot(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(TRACK, "width")
}

fn validity_slot(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(TRACK, "validity")
}

fn order_slot(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.slot(GATES, "order")
}

#[kernel]
fn shift(point: &mut Vec2) {
    point.x += 0.25;
}

fn relaxes_in_place(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let shift = b.kernel::<shift>()?;
    let relaxed = b.output(points.channel(XY))?;
    let shifted = if faulty { points.xy } else { relaxed };
    Ok(Instance::new(move |ctx| {
        ctx.copy(relaxed, points.xy)?;
        ctx.launch(shift, points.threads(), (shifted,)) // Blamed
    }))
}

fn writes_outside_its_slot(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let widths = b.read::<f32>(HALF_WIDTH)?;
    let channel = if faulty { HALF_WIDTH } else { "cl.acme.width" };
    let copy = b.output(points.channel(channel))?; // Blamed
    Ok(Instance::new(move |ctx| ctx.copy(copy, widths)))
}

#[kernel]
fn shrink(thread: Thread, factor: f32, points: &[Vec2], point: &mut Vec2) {
    *point = points[thread.index] * factor;
}

/// The mended twin is too mild to make a default track valid, which is no defect.
fn collapses_the_loop(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let shrunk = b.output(points.channel(XY))?;
    let shrink = b.kernel::<shrink>()?;
    let factor = if faulty { 0.0 } else { 0.9 };
    Ok(one_launch(shrink, points.threads(), (factor, points.xy, shrunk)))
}

fn altitudes_of_another_length(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let len = if faulty { 4 } else { Points::centerline(b)?.capacity() };
    let altitudes = b.output(Channel::new(Z).shape([len]))?; // Blamed
    Ok(Instance::new(move |ctx| ctx.fill(altitudes, 1.0_f32)))
}

/// Writes `base`, plus a wave along the loop, plus `old_weight` times the value that was there.
#[kernel]
fn wave(
    thread: Thread,
    base: f32,
    height: f32,
    old_weight: f32,
    count: &i32,
    points: &[Vec2],
    value: &mut f32,
) {
    let old = if (*value).is_nan() { 0.0 } else { *value };
    let new = base + height * math::sin(9.0 * points[thread.index].x) + old_weight * old;
    *value = if thread.index < *count as usize { new } else { f32::NAN };
}

/// The settings of the kernel `wave`.
struct Wave {
    base: f32,
    height: f32,
    old_weight: f32,
}

impl Wave {
    /// Builds an instance that writes the wave to `channel`.
    fn build(self, b: &Builder, channel: &str) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let values = b.output(points.channel(channel))?;
        let wave = b.kernel::<wave>()?;
        let args = (self.base, self.height, self.old_weight, points.count, points.xy, values);
        Ok(one_launch(wave, points.threads(), args))
    }
}

fn blends_with_its_last_output(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let old_weight = if faulty { 0.5 } else { 0.0 };
    Wave { base: 0.0, height: 0.1, old_weight }.build(b, Z)
}

/// Narrows the road where the next point lies to the west. `min` hides that it may be padding.
#[kernel]
fn narrow_westwards(thread: Thread, faulty: bool, count: &i32, points: &[Vec2], width: &mut f32) {
    let end = if faulty { points.len() } else { (*count as usize).max(1) };
    let step = points[(thread.index + 1) % end].x - points[thread.index].x;
    let narrowed = 0.04 + 0.01 * math::min(step, 0.0);
    *width = if thread.index < *count as usize { narrowed } else { f32::NAN };
}

fn width_looks_past_the_count(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let widths = b.output(points.channel(HALF_WIDTH))?;
    let narrow = b.kernel::<narrow_westwards>()?;
    Ok(one_launch(narrow, points.threads(), (faulty, points.count, points.xy, widths)))
}

fn width_dips_below_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let height = if faulty { 0.0401 } else { 0.01 };
    Wave { base: 0.04, height, old_weight: 0.0 }.build(b, HALF_WIDTH)
}

fn width_under_the_floor(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let base = if faulty { 0.0001 } else { 0.1 };
    Wave { base, height: 0.0, old_weight: 0.0 }.build(b, HALF_WIDTH)
}

#[kernel]
fn root(value: &mut f32) {
    *value = 0.3 * (*value).sqrt();
}

/// The faulty twin's wave dips below zero before its square root is taken.
fn width_is_nan_in_places(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = Points::centerline(b)?;
    let wave = b.kernel::<wave>()?;
    let root = b.kernel::<root>()?;
    let widths = b.output(points.channel(HALF_WIDTH))?;
    let base = 0.04;
    let height = if faulty { 0.05 } else { 0.01 };
    Ok(Instance::new(move |ctx| {
        ctx.launch(wave, points.threads(), (base, height, 0.0, points.count, points.xy, widths))?;
        ctx.launch(root, points.threads(), (widths,))
    }))
}

#[kernel]
fn flag_long_laps(bit: u32, writes_all: bool, length: &f32, incoming: &u32, fail: &mut u32) {
    if *length > 5.0 {
        *fail = *incoming | bit;
    } else if writes_all {
        *fail = *incoming; // Fault
    }
}

fn skips_the_envs_that_pass(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let bit = b.fail_bit("acme.long")?;
    let length = b.read(LENGTH)?;
    let incoming = b.read(FAIL)?;
    let fail = b.output(Channel::new(FAIL))?;
    let flag_long_laps = b.kernel::<flag_long_laps>()?;
    let writes_all = !faulty;
    Ok(one_launch(flag_long_laps, EACH_ENV, (bit, writes_all, length, incoming, fail)))
}

#[kernel]
fn reject_long_laps(bit: u32, kept: u32, length: &f32, incoming: &u32, fail: &mut u32) {
    let added = if *length > 4.5 { bit } else { 0 };
    *fail = (*incoming & kept) | added; // Fault
}

/// Builds a stage that rejects long laps with its own fail bit and `extra_bits`. Of the fail bits
/// that earlier stages set, it passes on only `kept_bits`.
fn long_lap_rule(b: &Builder, extra_bits: u32, kept_bits: u32) -> Result<Instance> {
    let bits = b.fail_bit("acme.long")? | extra_bits;
    let length = b.read(LENGTH)?;
    let incoming = b.read(FAIL)?;
    let reject_long_laps = b.kernel::<reject_long_laps>()?;
    let fail = b.output(Channel::new(FAIL))?;
    Ok(one_launch(reject_long_laps, EACH_ENV, (bits, kept_bits, length, incoming, fail)))
}

fn clears_earlier_fail_bits(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let kept_bits = if faulty { 0 } else { u32::MAX };
    long_lap_rule(b, 0, kept_bits)
}

fn sets_a_built_in_fail_bit(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let extra_bits = if faulty { 1 } else { 0 };
    long_lap_rule(b, extra_bits, u32::MAX)
}

#[kernel]
fn reverse(max_gates: i32, first_index: i32, anchors: &i32, count: &mut i32, sources: &mut [i32]) {
    *count = (*anchors).min(max_gates);
    for i in 0..sources.len() {
        sources[i] = first_index + *anchors - 1 - i as i32;
    }
}

/// Builds a stage that puts up to `max_gates` anchors in reverse order, counting them from
/// `first_index`.
fn reverse_order(b: &Builder, max_gates: i32, first_index: i32) -> Result<Instance> {
    let anchors = Points::anchors(b)?;
    let count = b.output(Channel::new(GATE_COUNT))?;
    let sources = Channel::new(GATE_SOURCE).shape([anchors.capacity()]).counted_by(count, ..);
    let sources = b.output(sources)?;
    let reverse = b.kernel::<reverse>()?;
    Ok(one_launch(reverse, EACH_ENV, (max_gates, first_index, anchors.count, count, sources)))
}

fn order_counts_from_one(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let first_index = if faulty { 1 } else { 0 };
    reverse_order(b, i32::MAX, first_index)
}

fn order_keeps_three_gates(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let max_gates = if faulty { 3 } else { i32::MAX };
    reverse_order(b, max_gates, 0)
}
