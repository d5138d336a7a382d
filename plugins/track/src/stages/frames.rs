//! The stage that measures the centerline in plan view.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::*;
use crate::points::EACH_ENV;
use crate::polyline::{curvature, edge, next, previous, real, unit};
use crate::{Points, TRACK};

pub(crate) struct Frames;

#[kernel]
fn orient(thread: Thread, count: &i32, xy: &[Vec2], tangent: &mut Vec2, bend: &mut f32) {
    let (i, n) = (thread.index, real(*count, xy.len()));
    *tangent = if i < n { unit(xy[next(i, n)] - xy[previous(i, n)]) } else { Vec2::NAN };
    *bend = if i < n { curvature(&xy[..n], i) } else { f32::NAN };
}

#[kernel]
fn measure(count: &i32, xy: &[Vec2], arclen: &mut [f32], length: &mut f32, winding: &mut f32) {
    let points = &xy[..real(*count, xy.len())];
    let (mut distance, mut area) = (0.0_f64, 0.0_f64);
    for i in 0..points.len() {
        arclen[i] = distance as f32;
        distance += edge(points, i).length() as f64;
        area += (points[i] - points[0]).cross(edge(points, i)) as f64;
    }
    arclen[points.len()..].fill(f32::NAN);
    *length = distance as f32;
    *winding = ((area > 0.0) as i32 - (area < 0.0) as i32) as f32;
}

impl Stage for Frames {
    fn declare(&self) -> Declaration {
        stage(TRACK, "frames.default", "Tangents, curvature, arc length, lap length and winding")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points @ Points { count, xy } = Points::centerline(b)?;
        let (tangents, bends) =
            (b.output(points.channel(TANGENT))?, b.output(points.channel(CURVATURE))?);
        let arclen = b.output(points.channel(ARCLEN))?;
        let (length, winding) = (b.output(Channel::new(LENGTH))?, b.output(Channel::new(WINDING))?);
        let (per_point, per_loop) = (b.kernel::<orient>()?, b.kernel::<measure>()?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(per_point, points.threads(), (count, xy, tangents, bends))?;
            ctx.launch(per_loop, EACH_ENV, (count, xy, arclen, length, winding))
        }))
    }
}
