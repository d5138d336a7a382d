//! Counts the checkpoints and laps that an agent has passed.

use scrutineer_sdk::prelude::*;

use super::{component, measured, validity};
use crate::channels::VALID;
use crate::inputs::POSITION;
use crate::points::EACH_ENV;
use crate::polyline::{next, real};

/// `progress`: which checkpoints each move passed. It resets itself after a regeneration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress;

/// How far along the move from `from` to `to` it goes through an opening: from 0 to 1 forwards,
/// from -1 to 0 backwards, and NaN if it does not. To land on the plane is to have passed it.
#[device]
#[inline]
fn crossing(from: Vec3, to: Vec3, left: Vec3, right: Vec3, tangent: Vec3, up_half: f32) -> f32 {
    let centre = left.lerp(right, 0.5);
    let (before, after) = ((from - centre).dot(tangent), (to - centre).dot(tangent));
    if (before < 0.0) == (after < 0.0) {
        return f32::NAN;
    }
    let along = before / (before - after);
    let (offset, bar) = (from.lerp(to, along) - centre, right - left);
    let across = offset.dot(bar) / bar.dot(bar);
    let is_inside = across.abs() <= 0.5 && (offset - bar * across).length() <= up_half;
    if is_inside { along.copysign(after - before) } else { f32::NAN }
}

/// `events` is how many were passed in order, whether one was crossed backwards, and the first that
/// was crossed out of turn.
#[kernel]
#[expect(clippy::too_many_arguments)]
fn find_crossings(
    generation: &u64,
    seen: &u64,
    valid: &bool,
    count: &i32,
    left: &[Vec3],
    right: &[Vec3],
    tangent: &[Vec3],
    up_half: &[f32],
    position: &Vec3,
    target: &i32,
    previous: &mut Vec3,
    events: &mut [i32; 3],
) {
    let n = if *valid && *generation == *seen { real(*count, left.len()) } else { 0 };
    let (mut passed, mut backwards, mut out_of_turn, mut reached) = (0, false, -1, 0.0);
    let mut i = real(*target, n.saturating_sub(1));
    for ahead in 0..n {
        let along = crossing(*previous, *position, left[i], right[i], tangent[i], up_half[i]);
        if along.is_sign_negative() {
            backwards |= !along.is_nan();
        } else if ahead == passed && along >= reached {
            passed += 1;
            reached = along;
        } else if out_of_turn < 0 && !along.is_nan() {
            out_of_turn = i as i32;
        }
        i = next(i, n);
    }
    *previous = *position;
    *events = [passed as i32, backwards as i32, out_of_turn];
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn tally(
    generation: &u64,
    count: &i32,
    events: &[i32; 3],
    seen: &mut u64,
    progress: &mut i32,
    laps: &mut i32,
    target: &mut i32,
    passed: &mut bool,
    checkpoint_passed: &mut i32,
    wrong_way: &mut bool,
    wrong_checkpoint: &mut i32,
) {
    let ([passes, backwards, out_of_turn], n) = (*events, (*count).max(1));
    *progress = if *generation == *seen { *progress + passes } else { 0 };
    *seen = *generation;
    *laps = *progress / n;
    *target = *progress % n;
    *passed = passes > 0;
    *checkpoint_passed = if passes > 0 { (*progress - 1) % n } else { -1 };
    *wrong_way = backwards != 0;
    *wrong_checkpoint = out_of_turn;
}

#[kernel]
fn measure_to_next(
    valid: &bool,
    count: &i32,
    centres: &[Vec3],
    position: &Vec3,
    target: &i32,
    distance: &mut f32,
) {
    let has_target = *valid && (*target as usize) < real(*count, centres.len());
    *distance = if has_target { (centres[*target as usize] - *position).length() } else { 0.0 };
}

/// With no previous position, the next step crosses nothing.
#[kernel]
#[expect(clippy::too_many_arguments)]
fn restart(
    selected: &bool,
    generation: &u64,
    seen: &mut u64,
    previous: &mut Vec3,
    progress: &mut i32,
    laps: &mut i32,
    target: &mut i32,
    passed: &mut bool,
    checkpoint_passed: &mut i32,
    wrong_way: &mut bool,
    wrong_checkpoint: &mut i32,
    distance: &mut f32,
) {
    if *selected {
        *seen = *generation;
        *previous = Vec3::NAN;
        *progress = 0;
        *distance = 0.0;
        *laps = 0;
        *target = 0;
        *passed = false;
        *checkpoint_passed = -1;
        *wrong_way = false;
        *wrong_checkpoint = -1;
    }
}

impl Component for Progress {
    fn declare(&self) -> Declaration {
        component("progress", "The checkpoints and laps that the agent has passed")
            .source("checkpoints")
            .requires(&["count", "position", "left", "right", "tangent", "up_half", GENERATION])
            .optional(&[VALID])
            .stateful()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (generation, valid, count) = (b.read(GENERATION)?, validity(b)?, b.read("count")?);
        let (centres, left, right) = (b.read("position")?, b.read("left")?, b.read("right")?);
        let (tangent, up_half) = (b.read("tangent")?, b.read("up_half")?);
        let position = b.bound_input(measured(POSITION))?;
        let (seen, previous, events) =
            (b.scratch("seen", 1)?, b.scratch("previous", 1)?, b.scratch("events", 1)?);
        let (number, flag) =
            (|name| b.output(Channel::new(name)), |name| b.output(Channel::new(name)));
        let (progress, laps, target) =
            (number("progress")?, number("laps")?, number("next_checkpoint")?);
        let (passed, last) = (flag("passed")?, number("checkpoint_passed")?);
        let (wrong_way, wrong) = (flag("wrong_way")?, number("wrong_checkpoint")?);
        let distance = b.output(measured("dist_to_next"))?;
        let (find, add) = (b.kernel::<find_crossings>()?, b.kernel::<tally>()?);
        let (measure, clear) = (b.kernel::<measure_to_next>()?, b.kernel::<restart>()?);
        let step = Instance::new(move |ctx| {
            let args = (
                generation, seen, valid, count, left, right, tangent, up_half, position, target,
                previous, events,
            );
            ctx.launch(find, EACH_ENV, args)?;
            let args = (
                generation, count, events, seen, progress, laps, target, passed, last, wrong_way,
                wrong,
            );
            ctx.launch(add, EACH_ENV, args)?;
            ctx.launch(measure, EACH_ENV, (valid, count, centres, position, target, distance))
        });
        Ok(step.with_reset(move |ctx, mask| {
            let args = (
                mask, generation, seen, previous, progress, laps, target, passed, last, wrong_way,
                wrong, distance,
            );
            ctx.launch(clear, EACH_ENV, args)
        }))
    }
}
