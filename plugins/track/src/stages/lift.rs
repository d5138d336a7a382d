//! The stage that turns the plan view and the altitudes into a road in space.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::*;
use crate::points::EACH_ENV;
use crate::polyline::{heading, next, raised, real, to_the_left};
use crate::{Points, TRACK};

/// What it writes, each under `track.`.
pub(crate) const LIFTED: [&str; 7] =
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
    let (i, n) = (thread.index, real(*count, xy.len()));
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
    let (n, mut distance) = (real(*count, center.len()), 0.0_f64);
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
        let points @ Points { count, xy } = Points::centerline(b)?;
        let (winding, z, widths, directions) =
            (b.read(WINDING)?, b.read(Z)?, b.read(HALF_WIDTH)?, b.read(TANGENT)?);
        let [vectors @ .., arclen, length] = LIFTED.map(|field| format!("track.{field}"));
        let [center, outer, inner, tangent, normal] =
            vectors.map(|name| b.output(points.channel(&name)));
        let center = center?;
        let sections =
            (count, winding, xy, z, widths, directions, center, outer?, inner?, tangent?, normal?);
        let measures =
            (count, center, b.output(points.channel(&arclen))?, b.output(Channel::new(length))?);
        let (per_point, per_loop) = (b.kernel::<cross_section>()?, b.kernel::<measure>()?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(per_point, points.threads(), sections)?;
            ctx.launch(per_loop, EACH_ENV, measures)
        }))
    }
}
