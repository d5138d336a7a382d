//! The cross-sections that an agent must pass in order.

use scrutineer_sdk::prelude::*;

use super::{component, read_validity};
use crate::channels::VALID;
use crate::names::{GATES, TRACK};
use crate::points::{EACH_ENV, per_point};
use crate::polyline::{flat, next, raised, real_count, to_the_left, unit};

const MIN_CHECKPOINTS: i32 = 3;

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
            ((*length / *spacing).round() as i32).max(MIN_CHECKPOINTS)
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
    let mut low = 0;
    let mut high = arclen.len();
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
    let n = real_count(*points, arclen.len());
    let distance = *length * thread.index as f32 / *count as f32;
    let from = point_before(&arclen[..n], distance);
    let to = next(from, n);
    let edge_end = if from + 1 == n { *length } else { arclen[from + 1] };
    let edge_length = edge_end - arclen[from];
    let along = if edge_length > 0.0 { (distance - arclen[from]) / edge_length } else { 0.0 };
    let on_inner = inner[from].lerp(inner[to], along);
    let on_outer = outer[from].lerp(outer[to], along);
    let travel = flat(inner[to] + outer[to] - inner[from] - outer[from]);
    let inner_is_left = travel.cross(flat(on_inner - on_outer)) > 0.0;
    *left = if inner_is_left { on_inner } else { on_outer };
    *right = if inner_is_left { on_outer } else { on_inner };
    *position = on_inner.lerp(on_outer, 0.5);
    *tangent = raised(to_the_left(unit(flat(*right - *left))), 0.0);
    *up_half = f32::INFINITY;
}

impl Component for Checkpoints {
    fn declare(&self) -> Declaration {
        let spacing = Param::float("spacing", 0.25).at_least(1e-6).dynamic();
        let capacity = Param::int("capacity", 128).range(MIN_CHECKPOINTS, 65_536).capacity();
        component("checkpoints", "Evenly spaced cross-sections of a track")
            .made_for(TRACK)
            .requires(&["count", "length", "arclen", "inner", "outer"])
            .optional(&[VALID])
            .param(spacing.doc("Their distance, from the next regeneration"))
            .param(capacity.doc("The most in one env"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let capacity = b.param::<usize>("capacity")?;
        let spacing = b.dynamic("spacing")?;
        let valid = read_validity(b)?;
        let points = b.read("count")?;
        let length = b.read("length")?;
        let arclen = b.read("arclen")?;
        let inner = b.read("inner")?;
        let outer = b.read("outer")?;

        let count = b.output(Channel::new("count"))?;
        let truncated = b.output(Channel::new("truncated"))?;
        let position = b.output(per_point(Channel::new("position"), count, capacity))?;
        let left = b.output(per_point(Channel::new("left"), count, capacity))?;
        let right = b.output(per_point(Channel::new("right"), count, capacity))?;
        let tangent = b.output(per_point(Channel::new("tangent"), count, capacity))?;
        let up_half_channel = Channel::new("up_half").allow_non_finite();
        let up_half = b.output(per_point(up_half_channel, count, capacity))?;

        let count_kernel = b.kernel::<count_sections>()?;
        let cut_kernel = b.kernel::<cut_section>()?;
        // The checkpoints change only with the track, so a step has nothing to do.
        let instance = Instance::new(|_| Ok(()));
        Ok(instance.with_on_generate(move |ctx, mask| {
            let count_args =
                (capacity as i32, mask, valid, points, length, spacing, count, truncated);
            ctx.launch(count_kernel, EACH_ENV, count_args)?;
            let cut_args = (
                mask, count, points, length, arclen, inner, outer, position, left, right, tangent,
                up_half,
            );
            ctx.launch(cut_kernel, Threads::per_env(capacity), cut_args)
        }))
    }
}

/// `checkpoints.gates`: the gates themselves, under the names of [`Checkpoints`] and without a
/// copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct GateCheckpoints;

/// A field of the checkpoints that shares the buffer of a field of the gates.
struct Alias {
    field: &'static str,
    gate_field: &'static str,
}

const ALIASES: [Alias; 6] = [
    Alias { field: "count", gate_field: "count" },
    Alias { field: "position", gate_field: "position" },
    Alias { field: "left", gate_field: "left" },
    Alias { field: "right", gate_field: "right" },
    Alias { field: "tangent", gate_field: "forward" },
    Alias { field: "up_half", gate_field: "half_size" },
];

impl Component for GateCheckpoints {
    fn declare(&self) -> Declaration {
        component("checkpoints.gates", "The gates as checkpoints, without a copy")
            .made_for(GATES)
            .requires(&ALIASES.map(|alias| alias.gate_field))
            .any_topology()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        for alias in ALIASES {
            b.alias(alias.field, alias.gate_field)?;
        }
        Ok(Instance::new(|_| Ok(())))
    }
}
