//! The cross-sections that an agent must pass in order.

use scrutineer_sdk::prelude::*;

use super::{component, flat, validity};
use crate::channels::VALID;
use crate::points::{EACH_ENV, per_point};
use crate::polyline::{next, raised, real, to_the_left, unit};
use crate::{GATES, TRACK};

const LEAST: i32 = 3;

/// `checkpoints`: evenly spaced cross-sections of a track, of unlimited height.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoints;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn count_sections(
    capacity: i32,
    selected: &bool,
    valid: &bool,
    points: &i32,
    length: &f32,
    spacing: &f32,
    count: &mut i32,
    truncated: &mut bool,
) {
    if *selected {
        let wanted = if *valid && *points > 0 {
            ((*length / *spacing).round() as i32).max(LEAST)
        } else {
            0
        };
        *count = wanted.min(capacity);
        *truncated = wanted > capacity;
    }
}

/// The last point that is no further along than `distance`.
#[device]
fn point_before(arclen: &[f32], distance: f32) -> usize {
    let (mut low, mut high) = (0, arclen.len());
    while high - low > 1 {
        let middle = (low + high) / 2;
        if arclen[middle] <= distance {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn cut_section(
    thread: Thread,
    selected: &bool,
    count: &i32,
    points: &i32,
    length: &f32,
    arclen: &[f32],
    inner: &[Vec3],
    outer: &[Vec3],
    position: &mut Vec3,
    left: &mut Vec3,
    right: &mut Vec3,
    tangent: &mut Vec3,
    up_half: &mut f32,
) {
    if !*selected {
        return;
    }
    if thread.index >= *count as usize {
        *position = Vec3::NAN;
        *left = Vec3::NAN;
        *right = Vec3::NAN;
        *tangent = Vec3::NAN;
        *up_half = f32::NAN;
        return;
    }
    let (n, distance) =
        (real(*points, arclen.len()), *length * thread.index as f32 / *count as f32);
    let from = point_before(&arclen[..n], distance);
    let (to, span) =
        (next(from, n), if from + 1 == n { *length } else { arclen[from + 1] } - arclen[from]);
    let along = if span > 0.0 { (distance - arclen[from]) / span } else { 0.0 };
    let (one, other) = (inner[from].lerp(inner[to], along), outer[from].lerp(outer[to], along));
    let travel = flat(inner[to] + outer[to] - inner[from] - outer[from]);
    let inner_is_left = travel.cross(flat(one - other)) > 0.0;
    *left = if inner_is_left { one } else { other };
    *right = if inner_is_left { other } else { one };
    *position = one.lerp(other, 0.5);
    *tangent = raised(to_the_left(unit(flat(*right - *left))), 0.0);
    *up_half = f32::INFINITY;
}

impl Component for Checkpoints {
    fn declare(&self) -> Declaration {
        component("checkpoints", "Evenly spaced cross-sections of a track")
            .made_for(TRACK)
            .requires(&["count", "length", "arclen", "inner", "outer"])
            .optional(&[VALID])
            .param(
                Param::float("spacing", 0.25)
                    .at_least(1e-6)
                    .dynamic()
                    .doc("Their distance, from the next regeneration"),
            )
            .param(
                Param::int("capacity", 128)
                    .range(LEAST, 65_536)
                    .capacity()
                    .doc("The most in one env"),
            )
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (capacity, spacing, valid) =
            (b.param::<i32>("capacity")?, b.dynamic("spacing")?, validity(b)?);
        let (points, length, arclen) = (b.read("count")?, b.read("length")?, b.read("arclen")?);
        let (inner, outer) = (b.read("inner")?, b.read("outer")?);
        let (count, truncated) =
            (b.output(Channel::new("count"))?, b.output(Channel::new("truncated"))?);
        let vector = |name| b.output(per_point(Channel::new(name), count, capacity as usize));
        let (position, left, right, tangent) =
            (vector("position")?, vector("left")?, vector("right")?, vector("tangent")?);
        let up_half = b.output(per_point(
            Channel::new("up_half").allow_non_finite(),
            count,
            capacity as usize,
        ))?;
        let (size, cut) = (b.kernel::<count_sections>()?, b.kernel::<cut_section>()?);
        Ok(Instance::new(|_| Ok(())).with_on_generate(move |ctx, mask| {
            ctx.launch(
                size,
                EACH_ENV,
                (capacity, mask, valid, points, length, spacing, count, truncated),
            )?;
            let args = (
                mask, count, points, length, arclen, inner, outer, position, left, right, tangent,
                up_half,
            );
            ctx.launch(cut, Threads::per_env(capacity as usize), args)
        }))
    }
}

/// `checkpoints.gates`: the gates themselves, under the names of [`Checkpoints`] and without a
/// copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct GateCheckpoints;

/// Each field, and the gates' that it stands for.
const ALIASES: [(&str, &str); 6] = [
    ("count", "count"),
    ("position", "position"),
    ("left", "left"),
    ("right", "right"),
    ("tangent", "forward"),
    ("up_half", "half_size"),
];

impl Component for GateCheckpoints {
    fn declare(&self) -> Declaration {
        component("checkpoints.gates", "The gates as checkpoints, without a copy")
            .made_for(GATES)
            .requires(&ALIASES.map(|(_, field)| field))
            .any_topology()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        ALIASES.iter().try_for_each(|(name, field)| b.alias(name, field))?;
        Ok(Instance::new(|_| Ok(())))
    }
}
