//! Finds where an agent is along the centerline.

use scrutineer_sdk::prelude::*;

use super::{component, flat, measured, nearest_fraction, validity};
use crate::TRACK;
use crate::channels::VALID;
use crate::inputs::POSITION;
use crate::points::EACH_ENV;
use crate::polyline::{next, raised, real, to_the_left, unit};

/// `localizer`: the agent's arc length, and its offset from the nearest segment of the centerline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Localizer;

/// How far along a segment its nearest point to `position` is, and the offset from there.
#[device]
#[inline]
fn project(from: Vec3, to: Vec3, position: Vec3) -> (f32, Vec3) {
    let (edge, offset) = (to - from, position - from);
    let along = nearest_fraction(offset.dot(edge), edge.dot(edge));
    (along, offset - edge * along)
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
    let (n, window) = (if *valid { real(*count, center.len()) } else { 0 }, window as usize);
    let is_warm = window > 0 && 2 * window < n && *segment >= 0 && *seen == *generation;
    let mut i = if is_warm { (*segment as usize + n - window) % n } else { 0 };
    let mut least = f32::INFINITY;
    *seen = *generation;
    *segment = -1;
    for _ in 0..if is_warm { 2 * window + 1 } else { n } {
        let (_, offset) = project(center[i], center[next(i, n)], *position);
        if offset.dot(offset) < least && !(is_open && i + 1 == n) {
            least = offset.dot(offset);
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
    let (from, to) = (center[i], center[next(i, real(*count, center.len()))]);
    let ((along, offset), edge) = (project(from, to, *position), to - from);
    let (level, slope) = (unit(flat(edge)), unit(vec2(flat(edge).length(), edge.z)));
    *s = arclen[i] + along * edge.length();
    *n = -flat(offset).dot(to_the_left(level));
    *n_up = offset.dot(raised(level * -slope.y, slope.x));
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
        let (generation, valid, count) = (b.read(GENERATION)?, validity(b)?, b.read("count")?);
        let (center, arclen) = (b.read("center")?, b.read("arclen")?);
        let (window, is_open) =
            (b.param("window")?, b.channel("center")?.is_some_and(|it| it.is_open()));
        let (position, seen) = (b.bound_input(measured(POSITION))?, b.scratch("seen", 1)?);
        let segment = b.output(Channel::new("segment"))?;
        let (s, n, n_up) =
            (b.output(measured("s"))?, b.output(measured("n"))?, b.output(measured("n_up"))?);
        let (find, measure, clear) =
            (b.kernel::<find_segment>()?, b.kernel::<measure_offsets>()?, b.kernel::<forget>()?);
        let step = Instance::new(move |ctx| {
            ctx.launch(
                find,
                EACH_ENV,
                (window, is_open, generation, valid, count, center, position, seen, segment),
            )?;
            ctx.launch(measure, EACH_ENV, (count, center, arclen, position, segment, s, n, n_up))
        });
        Ok(step.with_reset(move |ctx, mask| {
            ctx.launch(clear, EACH_ENV, (mask, generation, seen, segment, s, n, n_up))
        }))
    }
}
