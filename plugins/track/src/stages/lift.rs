//! The stage that turns the plan view and the altitudes into a road in space.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::*;
use crate::names::TRACK;
use crate::points::{EACH_ENV, Points};
use crate::polyline::{heading, next, raised, real_count, to_the_left};

/// The fields that [`Lift`] writes, each to the channel `track.<field>`.
pub(crate) const LIFTED_FIELDS: [&str; 7] =
    ["center", "outer", "inner", "tangent", "normal", "arclen", "length"];

pub(crate) struct Lift;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn cross_section(
    thread: Thread,
    count: &i32,
    winding: &f32,
    xy: &[Vec2],
    z: &[f32],
    widths: &[f32],
    directions: &[Vec2],
    center: &mut Vec3,
    outer: &mut Vec3,
    inner: &mut Vec3,
    tangent: &mut Vec3,
    normal: &mut Vec3,
) {
    let i = thread.index;
    let n = real_count(*count, xy.len());
    if i >= n {
        *center = Vec3::NAN;
        *outer = Vec3::NAN;
        *inner = Vec3::NAN;
        *tangent = Vec3::NAN;
        *normal = Vec3::NAN;
        return;
    }
    let left = to_the_left(directions[i]);
    let inwards = left * widths[i].copysign(*winding);
    *center = raised(xy[i], z[i]);
    *outer = raised(xy[i] - inwards, z[i]);
    *inner = raised(xy[i] + inwards, z[i]);
    *tangent = heading(&xy[..n], z, i);
    *normal = raised(left, 0.0);
}

#[kernel]
fn measure(count: &i32, center: &[Vec3], arclen: &mut [f32], length: &mut f32) {
    let n = real_count(*count, center.len());
    let mut distance = 0.0_f64;
    for i in 0..n {
        arclen[i] = distance as f32;
        distance += (center[next(i, n)] - center[i]).length() as f64;
    }
    arclen[n..].fill(f32::NAN);
    *length = distance as f32;
}

impl Stage for Lift {
    fn declare(&self) -> Declaration {
        stage(TRACK, "lift.default", "The centerline, borders and frames in three dimensions")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let Points { count, xy } = points;
        let winding = b.read(WINDING)?;
        let z = b.read(Z)?;
        let widths = b.read(HALF_WIDTH)?;
        let directions = b.read(TANGENT)?;

        let center = b.output(points.channel("track.center"))?;
        let outer = b.output(points.channel("track.outer"))?;
        let inner = b.output(points.channel("track.inner"))?;
        let tangent = b.output(points.channel("track.tangent"))?;
        let normal = b.output(points.channel("track.normal"))?;
        let arclen = b.output(points.channel("track.arclen"))?;
        let length = b.output(Channel::new("track.length"))?;

        let section_kernel = b.kernel::<cross_section>()?;
        let measure_kernel = b.kernel::<measure>()?;
        let section_args =
            (count, winding, xy, z, widths, directions, center, outer, inner, tangent, normal);
        Ok(Instance::new(move |ctx| {
            ctx.launch(section_kernel, points.threads(), section_args)?;
            ctx.launch(measure_kernel, EACH_ENV, (count, center, arclen, length))
        }))
    }
}
