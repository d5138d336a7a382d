//! The stage that stands the gates up in space.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::names::GATES;
use crate::points::Points;
use crate::polyline::{flat, heading, raised, real_count, to_the_left};
use crate::stages::stage;

pub(crate) struct Pose;

/// The quaternion that turns by `yaw` about z, and then lifts the nose by `pitch` about the new y.
#[device]
#[inline]
fn quaternion(yaw: f32, pitch: f32) -> [f32; 4] {
    let yaw_sin = math::sin(0.5 * yaw);
    let yaw_cos = math::cos(0.5 * yaw);
    let pitch_sin = math::sin(-0.5 * pitch);
    let pitch_cos = math::cos(0.5 * pitch);
    [-yaw_sin * pitch_sin, yaw_cos * pitch_sin, yaw_sin * pitch_cos, yaw_cos * pitch_cos]
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn stand(
    thread: Thread,
    pitched: bool,
    count: &i32,
    xy: &[Vec2],
    z: &[f32],
    half_sizes: &[f32],
    position: &mut Vec3,
    tangent: &mut Vec3,
    forward: &mut Vec3,
    left: &mut Vec3,
    right: &mut Vec3,
    orientation: &mut [f32; 4],
) {
    let i = thread.index;
    let n = real_count(*count, xy.len());
    // In a padded slot, NaN spreads from the position and the tangent to every other output.
    *position = if i < n { raised(xy[i], z[i]) } else { Vec3::NAN };
    *tangent = if i < n { heading(&xy[..n], z, i) } else { Vec3::NAN };
    let course = *tangent;
    let yaw = math::atan2(course.y, course.x);
    let pitch_gain: f32 = if pitched { 1.0 } else { 0.0 };
    let pitch = math::atan2(course.z * pitch_gain, flat(course).length());
    let level = vec2(math::cos(yaw), math::sin(yaw));
    let bar = raised(to_the_left(level) * half_sizes[i], 0.0);
    *forward = raised(level * math::cos(pitch), math::sin(pitch));
    *left = *position + bar;
    *right = *position - bar;
    *orientation = quaternion(yaw, pitch);
}

impl Stage for Pose {
    fn declare(&self) -> Declaration {
        stage(GATES, "pose.default", "Turns each gate to face along the course")
            .param(Param::flag("pitched", false).doc("Tilts gates with the course's slope"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let gates = Points::gates(b)?;
        let kernel = b.kernel::<stand>()?;
        let args = (
            b.param("pitched")?,
            gates.count,
            gates.xy,
            b.read(GATE_Z)?,
            b.read(GATE_HALF_SIZE)?,
            b.output(gates.channel(GATE_POSITION))?,
            b.output(gates.channel(GATE_TANGENT))?,
            b.output(gates.channel(GATE_FORWARD))?,
            b.output(gates.channel(GATE_LEFT))?,
            b.output(gates.channel(GATE_RIGHT))?,
            b.output(gates.channel(GATE_ORIENTATION))?,
        );
        Ok(Instance::new(move |ctx| ctx.launch(kernel, gates.threads(), args)))
    }
}
