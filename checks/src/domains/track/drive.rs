//! Drives a body along a track or through gates.

use rand::RngExt;
use scrutineer_sdk::{Vec2, Vec3, math, vec2, vec3};
use scrutineer_track::inputs::{BOX_POSITION, HALF_EXTENTS, ORIENTATION, POSITION};

use crate::subject::course::drive::DrivenEnv;

/// Fewer than a default run has, so that a clean driver completes a lap.
const STEPS_PER_LAP: f32 = 24.0;
/// In half-widths of the road.
const BOX: Vec2 = vec2(0.3, 0.15);

struct Pose {
    centre: Vec3,
    heading: Vec3,
    /// How far the road or the opening extends to each side.
    reach: f32,
}

/// Writes the usual inputs, if the source is a track or has gates. A quarter of the envs drive
/// cleanly. The others now and then leave the road, go backwards, and switch off a box.
pub(crate) fn along_the_course(env: &mut DrivenEnv<'_>) {
    let (mut rng, is_clean) = (env.rng("course"), env.seed().is_multiple_of(4));
    let mut sometimes = |odds| rng.random_ratio(1, odds) && !is_clean;
    let (backwards, strays, drops_a_box) = (sometimes(8), sometimes(5), sometimes(4));
    let step = env.step().saturating_sub(if backwards { 2 } else { 0 });
    let Some(Pose { centre, heading, reach }) = on_track(env, step).or_else(|| at_gate(env, step))
    else {
        return;
    };
    let yaw = math::atan2(heading.y, heading.x);
    let (ahead, left) =
        (vec3(math::cos(yaw), math::sin(yaw), 0.0), vec3(-math::sin(yaw), math::cos(yaw), 0.0));
    let position =
        centre + left * (reach * rng.random_range(-1.0..1.0) * if strays { 2.5 } else { 0.3 });
    env.offer(POSITION, |_, _| position);
    env.offer(BOX_POSITION, |slot, may_be_nan| match may_be_nan && drops_a_box && slot % 4 == 3 {
        true => Vec3::NAN,
        false => {
            position + (ahead * (slot % 2) as f32 + left * (slot / 2 % 2) as f32) * (0.5 * reach)
        }
    });
    env.offer(ORIENTATION, |_, _| [0.0, 0.0, math::sin(0.5 * yaw), math::cos(0.5 * yaw)]);
    env.offer(HALF_EXTENTS, |_, _| BOX * reach);
}

/// A rejected env may have no points. Its inputs are still finite, as a simulator's would be.
const AT_REST: Pose = Pose { centre: Vec3::ZERO, heading: vec3(1.0, 0.0, 0.0), reach: 0.1 };

fn usable(pose: Option<Pose>) -> Pose {
    pose.filter(|it| it.centre.is_finite() && it.heading.is_finite() && it.reach.is_finite())
        .unwrap_or(AT_REST)
}

/// It starts half a step before the line.
fn on_track(env: &DrivenEnv<'_>, step: usize) -> Option<Pose> {
    let (points, widths) =
        (env.source::<Vec3>("center").ok()?, env.source("half_width").unwrap_or_default());
    let place = ((step as f32 - 0.5) / STEPS_PER_LAP).rem_euclid(1.0) * points.len() as f32;
    let index = place as usize;
    Some(usable(points.get(index).map(|&from| {
        let heading = points[(index + 1) % points.len()] - from;
        let reach = widths.get(index).copied().unwrap_or(heading.length());
        Pose { centre: from + heading * place.fract(), heading, reach }
    })))
}

/// Just before a gate on even steps, and just behind it on odd ones.
fn at_gate(env: &DrivenEnv<'_>, step: usize) -> Option<Pose> {
    let (centres, forwards) =
        (env.source::<Vec3>("position").ok()?, env.source::<Vec3>("forward").ok()?);
    let mut gates =
        centres.into_iter().zip(forwards).zip(env.source::<f32>("half_size").ok()?).cycle();
    Some(usable(gates.nth(step / 2).map(|((centre, heading), reach)| {
        let side = if step.is_multiple_of(2) { -0.25 } else { 0.25 };
        Pose { centre: centre + heading * (side * reach), heading, reach }
    })))
}
