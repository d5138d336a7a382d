//! Drives a body along a track or through gates.

use rand::RngExt;
use scrutineer_sdk::{Vec2, Vec3, math, vec2, vec3};
use scrutineer_track::inputs::{BOX_POSITION, HALF_EXTENTS, ORIENTATION, POSITION};

use crate::subject::course::drive::DrivenEnv;

/// Fewer than a default run has, so that a clean driver completes a lap.
const STEPS_PER_LAP: f32 = 24.0;
/// The half-extents of each box, in half-widths of the road.
const BOX_HALF_EXTENTS: Vec2 = vec2(0.3, 0.15);

/// A place on the course, and the direction of travel there.
struct Pose {
    centre: Vec3,
    heading: Vec3,
    /// How far the road or the opening extends to each side.
    reach: f32,
}

impl Pose {
    /// A rejected env may have no points. Its inputs are still finite, as a simulator's would be.
    const AT_REST: Self = Self { centre: Vec3::ZERO, heading: vec3(1.0, 0.0, 0.0), reach: 0.1 };

    fn finite_or_at_rest(self) -> Self {
        let is_finite =
            self.centre.is_finite() && self.heading.is_finite() && self.reach.is_finite();
        if is_finite { self } else { Self::AT_REST }
    }
}

/// Writes the usual inputs, if the source is a track or has gates. A quarter of the envs drive
/// cleanly. The others now and then leave the road, go backwards, and switch off a box.
pub(crate) fn along_the_course(env: &mut DrivenEnv<'_>) {
    let mut rng = env.rng("course");
    let is_clean = env.seed().is_multiple_of(4);
    let goes_backwards = rng.random_ratio(1, 8) && !is_clean;
    let leaves_the_road = rng.random_ratio(1, 5) && !is_clean;
    let drops_a_box = rng.random_ratio(1, 4) && !is_clean;

    let step = if goes_backwards { env.step().saturating_sub(2) } else { env.step() };
    let Some(pose) = on_track(env, step).or_else(|| at_gate(env, step)) else { return };
    let Pose { centre, heading, reach } = pose.finite_or_at_rest();
    let yaw = math::atan2(heading.y, heading.x);
    let ahead = vec3(math::cos(yaw), math::sin(yaw), 0.0);
    let left = vec3(-math::sin(yaw), math::cos(yaw), 0.0);
    let spread = if leaves_the_road { 2.5 } else { 0.3 };
    let position = centre + left * (reach * rng.random_range(-1.0..1.0) * spread);

    env.offer(POSITION, |_, _| position);
    env.offer(BOX_POSITION, |slot, may_be_nan| {
        if may_be_nan && drops_a_box && slot % 4 == 3 {
            return Vec3::NAN;
        }
        // The boxes stand at the corners of a square.
        let corner = ahead * (slot % 2) as f32 + left * (slot / 2 % 2) as f32;
        position + corner * (0.5 * reach)
    });
    env.offer(ORIENTATION, |_, _| [0.0, 0.0, math::sin(0.5 * yaw), math::cos(0.5 * yaw)]);
    env.offer(HALF_EXTENTS, |_, _| BOX_HALF_EXTENTS * reach);
}

/// The pose at `step`, if the source is a track. Step 0 is half a step before the start line.
fn on_track(env: &DrivenEnv<'_>, step: usize) -> Option<Pose> {
    let points = env.source::<Vec3>("center").ok()?;
    let half_widths = env.source::<f32>("half_width").unwrap_or_default();
    let share_of_lap = ((step as f32 - 0.5) / STEPS_PER_LAP).rem_euclid(1.0);
    let place = share_of_lap * points.len() as f32;
    let index = place as usize;
    let Some(&from) = points.get(index) else { return Some(Pose::AT_REST) };
    let heading = points[(index + 1) % points.len()] - from;
    let reach = half_widths.get(index).copied().unwrap_or(heading.length());
    Some(Pose { centre: from + heading * place.fract(), heading, reach })
}

/// The pose at `step`, if the source has gates. It is just before a gate on even steps, and just
/// behind it on odd ones.
fn at_gate(env: &DrivenEnv<'_>, step: usize) -> Option<Pose> {
    let centres = env.source::<Vec3>("position").ok()?;
    let headings = env.source::<Vec3>("forward").ok()?;
    let half_sizes = env.source::<f32>("half_size").ok()?;
    let gates = centres.len().min(headings.len()).min(half_sizes.len());
    if gates == 0 {
        return Some(Pose::AT_REST);
    }
    let gate = step / 2 % gates;
    let heading = headings[gate];
    let reach = half_sizes[gate];
    let side = if step.is_multiple_of(2) { -0.25 } else { 0.25 };
    Some(Pose { centre: centres[gate] + heading * (side * reach), heading, reach })
}
