//! Counts the checkpoints and laps that an agent has passed.

use scrutineer_sdk::prelude::*;

use super::{component, nan_if_absent, read_validity};
use crate::channels::VALID;
use crate::inputs::POSITION;
use crate::points::EACH_ENV;
use crate::polyline::{next, real_count};

// A kernel takes at most 12 arguments, so the three events of a move share one array.
/// The index of the event that counts the checkpoints that a move passed in order.
const PASSES: usize = 0;
/// The index of the event that is 1 if a move crossed a checkpoint backwards.
const BACKWARDS: usize = 1;
/// The index of the event that names the first checkpoint that a move crossed out of turn, or -1.
const OUT_OF_TURN: usize = 2;

/// `progress`: which checkpoints each move passed. It resets itself after a regeneration.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress;

/// How far along the move from `from` to `to` it goes through an opening: from 0 to 1 forwards,
/// from -1 to 0 backwards, and NaN if it does not. To land on the plane is to have passed it.
#[device]
#[inline]
fn crossing(from: Vec3, to: Vec3, left: Vec3, right: Vec3, tangent: Vec3, up_half: f32) -> f32 {
    let centre = left.lerp(right, 0.5);
    let before = (from - centre).dot(tangent);
    let after = (to - centre).dot(tangent);
    if (before < 0.0) == (after < 0.0) {
        return f32::NAN;
    }
    let along = before / (before - after);
    let offset = from.lerp(to, along) - centre;
    let bar = right - left;
    let across = offset.dot(bar) / bar.dot(bar);
    let is_inside = across.abs() <= 0.5 && (offset - bar * across).length() <= up_half;
    if is_inside { along.copysign(after - before) } else { f32::NAN }
}

/// Records in `events` what the move from `previous` to `position` crossed.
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
    let n = if *valid && *generation == *seen { real_count(*count, left.len()) } else { 0 };
    let mut passed = 0;
    let mut backwards = false;
    let mut out_of_turn = -1;
    // A checkpoint is passed in order only if the move meets it after the one before it.
    let mut reached = 0.0;
    let mut i = real_count(*target, n.saturating_sub(1));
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
    events[PASSES] = passed as i32;
    events[BACKWARDS] = backwards as i32;
    events[OUT_OF_TURN] = out_of_turn;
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
    let passes = events[PASSES];
    let n = (*count).max(1);
    *progress = if *generation == *seen { *progress + passes } else { 0 };
    *seen = *generation;
    *laps = *progress / n;
    *target = *progress % n;
    *passed = passes > 0;
    *checkpoint_passed = if passes > 0 { (*progress - 1) % n } else { -1 };
    *wrong_way = events[BACKWARDS] != 0;
    *wrong_checkpoint = events[OUT_OF_TURN];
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
    let has_target = *valid && (*target as usize) < real_count(*count, centres.len());
    *distance = if has_target { (centres[*target as usize] - *position).length() } else { 0.0 };
}

/// Resets the selected envs. It forgets the previous position, so the next step crosses nothing.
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
        let generation = b.read(GENERATION)?;
        let valid = read_validity(b)?;
        let count = b.read("count")?;
        let centres = b.read("position")?;
        let left = b.read("left")?;
        let right = b.read("right")?;
        let tangent = b.read("tangent")?;
        let up_half = b.read("up_half")?;
        let position = b.bound_input(nan_if_absent(POSITION))?;

        let seen = b.scratch("seen", 1)?;
        let previous = b.scratch("previous", 1)?;
        let events = b.scratch("events", 1)?;

        let progress = b.output(Channel::new("progress"))?;
        let laps = b.output(Channel::new("laps"))?;
        let target = b.output(Channel::new("next_checkpoint"))?;
        let passed = b.output(Channel::new("passed"))?;
        let checkpoint_passed = b.output(Channel::new("checkpoint_passed"))?;
        let wrong_way = b.output(Channel::new("wrong_way"))?;
        let wrong_checkpoint = b.output(Channel::new("wrong_checkpoint"))?;
        let distance = b.output(nan_if_absent("dist_to_next"))?;

        let find_kernel = b.kernel::<find_crossings>()?;
        let tally_kernel = b.kernel::<tally>()?;
        let measure_kernel = b.kernel::<measure_to_next>()?;
        let restart_kernel = b.kernel::<restart>()?;
        let find_args = (
            generation, seen, valid, count, left, right, tangent, up_half, position, target,
            previous, events,
        );
        let tally_args = (
            generation,
            count,
            events,
            seen,
            progress,
            laps,
            target,
            passed,
            checkpoint_passed,
            wrong_way,
            wrong_checkpoint,
        );
        let measure_args = (valid, count, centres, position, target, distance);
        let instance = Instance::new(move |ctx| {
            ctx.launch(find_kernel, EACH_ENV, find_args)?;
            ctx.launch(tally_kernel, EACH_ENV, tally_args)?;
            ctx.launch(measure_kernel, EACH_ENV, measure_args)
        });
        Ok(instance.with_reset(move |ctx, mask| {
            let args = (
                mask,
                generation,
                seen,
                previous,
                progress,
                laps,
                target,
                passed,
                checkpoint_passed,
                wrong_way,
                wrong_checkpoint,
                distance,
            );
            ctx.launch(restart_kernel, EACH_ENV, args)
        }))
    }
}
