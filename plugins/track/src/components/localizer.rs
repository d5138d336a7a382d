//! Finds where an agent is along the centerline.

use scrutineer_sdk::prelude::*;

use super::{component, nan_if_absent, nearest_fraction, read_validity};
use crate::channels::VALID;
use crate::inputs::POSITION;
use crate::names::TRACK;
use crate::points::EACH_ENV;
use crate::polyline::{flat, next, raised, real_count, to_the_left, unit};

/// `localizer`: the agent's arc length, and its offset from the nearest segment of the centerline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Localizer;

/// Where a position stands against a segment.
#[device]
#[derive(Clone, Copy)]
struct Projection {
    /// The share of the way along the segment at which it is nearest to the position.
    along: f32,
    /// The offset from the segment's nearest point to the position.
    offset: Vec3,
}

#[device]
#[inline]
fn project(from: Vec3, to: Vec3, position: Vec3) -> Projection {
    let edge = to - from;
    let from_start = position - from;
    let along = nearest_fraction(from_start.dot(edge), edge.dot(edge));
    Projection { along, offset: from_start - edge * along }
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn find_segment(
    window: u32,
    is_open: bool,
    generation: &u64,
    valid: &bool,
    count: &i32,
    center: &[Vec3],
    position: &Vec3,
    seen: &mut u64,
    segment: &mut i32,
) {
    let n = if *valid { real_count(*count, center.len()) } else { 0 };
    let window = window as usize;
    // The window is centred on the last answer, which must be for this very track.
    let uses_window = window > 0 && 2 * window < n && *segment >= 0 && *seen == *generation;
    let candidates = if uses_window { 2 * window + 1 } else { n };
    let mut i = if uses_window { (*segment as usize + n - window) % n } else { 0 };
    let mut min_squared_distance = f32::INFINITY;
    *seen = *generation;
    *segment = -1;
    for _ in 0..candidates {
        let offset = project(center[i], center[next(i, n)], *position).offset;
        let is_missing_edge = is_open && i + 1 == n;
        if offset.dot(offset) < min_squared_distance && !is_missing_edge {
            min_squared_distance = offset.dot(offset);
            *segment = i as i32;
        }
        i = next(i, n);
    }
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn measure_offsets(
    count: &i32,
    center: &[Vec3],
    arclen: &[f32],
    position: &Vec3,
    segment: &i32,
    s: &mut f32,
    n: &mut f32,
    n_up: &mut f32,
) {
    if *segment < 0 {
        *s = f32::NAN;
        *n = f32::NAN;
        *n_up = f32::NAN;
        return;
    }
    let i = *segment as usize;
    let from = center[i];
    let to = center[next(i, real_count(*count, center.len()))];
    let Projection { along, offset } = project(from, to, *position);
    let edge = to - from;
    let level = unit(flat(edge));
    let slope = unit(vec2(flat(edge).length(), edge.z));
    let up = raised(level * -slope.y, slope.x);
    *s = arclen[i] + along * edge.length();
    *n = -flat(offset).dot(to_the_left(level));
    *n_up = offset.dot(up);
}

#[kernel]
fn forget(
    selected: &bool,
    generation: &u64,
    seen: &mut u64,
    segment: &mut i32,
    s: &mut f32,
    n: &mut f32,
    n_up: &mut f32,
) {
    if *selected {
        *seen = *generation;
        *segment = -1;
        *s = f32::NAN;
        *n = f32::NAN;
        *n_up = f32::NAN;
    }
}

impl Component for Localizer {
    fn declare(&self) -> Declaration {
        let window = Param::int("window", 0).range(0, 65_536);
        component("localizer", "The agent's place along the centerline, and its offset from it")
            .made_for(TRACK)
            .requires(&["count", "center", "arclen", GENERATION])
            .optional(&[VALID])
            .any_topology()
            .stateful()
            .param(window.doc("Segments to search on each side of the last answer; 0 for all"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let generation = b.read(GENERATION)?;
        let valid = read_validity(b)?;
        let count = b.read("count")?;
        let center = b.read("center")?;
        let arclen = b.read("arclen")?;
        let window = b.param("window")?;
        let is_open = b.channel("center")?.is_some_and(|channel| channel.is_open());
        let position = b.bound_input(nan_if_absent(POSITION))?;
        let seen = b.scratch("seen", 1)?;

        let segment = b.output(Channel::new("segment"))?;
        let s = b.output(nan_if_absent("s"))?;
        let n = b.output(nan_if_absent("n"))?;
        let n_up = b.output(nan_if_absent("n_up"))?;

        let find_kernel = b.kernel::<find_segment>()?;
        let measure_kernel = b.kernel::<measure_offsets>()?;
        let forget_kernel = b.kernel::<forget>()?;
        let find_args =
            (window, is_open, generation, valid, count, center, position, seen, segment);
        let measure_args = (count, center, arclen, position, segment, s, n, n_up);
        let instance = Instance::new(move |ctx| {
            ctx.launch(find_kernel, EACH_ENV, find_args)?;
            ctx.launch(measure_kernel, EACH_ENV, measure_args)
        });
        Ok(instance.with_reset(move |ctx, mask| {
            ctx.launch(forget_kernel, EACH_ENV, (mask, generation, seen, segment, s, n, n_up))
        }))
    }
}
