//! The stage that stands the gates up in space.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::polyline::{heading, raised, real, to_the_left};
use crate::stages::stage;
use crate::{GATES, Points};

pub(crate) struct Pose;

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
    let (i, n) = (thread.index, real(*count, xy.len()));
    // NaN spreads from these two to all that a padded slot holds.
    *position = if i < n { raised(xy[i], z[i]) } else { Vec3::NAN };
    *tangent = if i < n { heading(&xy[..n], z, i) } else { Vec3::NAN };
    let course = *tangent;
    let yaw = math::atan2(course.y, course.x);
    let pitch = math::atan2(course.z * pitched as u32 as f32, vec2(course.x, course.y).length());
    let level = vec2(math::cos(yaw), math::sin(yaw));
    let bar = raised(to_the_left(level) * half_sizes[i], 0.0);
    *forward = raised(level * math::cos(pitch), math::sin(pitch));
    *left = *position + bar;
    *right = *position - bar;
    // A turn by the yaw about z, then one about the new y that lifts the nose.
    let (yaw_sin, yaw_cos) = (math::sin(0.5 * yaw), math::cos(0.5 * yaw));
    let (pitch_sin, pitch_cos) = (math::sin(-0.5 * pitch), math::cos(0.5 * pitch));
    *orientation =
        [-yaw_sin * pitch_sin, yaw_cos * pitch_sin, yaw_sin * pitch_cos, yaw_cos * pitch_cos];
}

impl Stage for Pose {
    fn declare(&self) -> Declaration {
        stage(GATES, "pose.default", "Turns each gate to face along the course")
            .param(Param::flag("pitched", false).doc("Tilts gates with the course's slope"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (gates, place) = (Points::gates(b)?, b.kernel::<stand>()?);
        let vectors = [GATE_POSITION, GATE_TANGENT, GATE_FORWARD, GATE_LEFT, GATE_RIGHT];
        let [position, tangent, forward, left, right] =
            vectors.map(|name| b.output(gates.channel(name)));
        let (z, sizes, orientation) =
            (b.read(GATE_Z)?, b.read(GATE_HALF_SIZE)?, b.output(gates.channel(GATE_ORIENTATION))?);
        let args = (
            b.param("pitched")?,
            gates.count,
            gates.xy,
            z,
            sizes,
            position?,
            tangent?,
            forward?,
            left?,
            right?,
            orientation,
        );
        Ok(Instance::new(move |ctx| ctx.launch(place, gates.threads(), args)))
    }
}
