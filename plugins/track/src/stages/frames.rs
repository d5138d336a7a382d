//! The stage that measures the centerline in plan view.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::*;
use crate::names::TRACK;
use crate::points::{EACH_ENV, Points};
use crate::polyline::{curvature, edge, next, previous, real_count, unit};

pub(crate) struct Frames;

#[kernel]
fn orient(thread: Thread, count: &i32, xy: &[Vec2], tangent: &mut Vec2, bend: &mut f32) {
    let i = thread.index;
    let n = real_count(*count, xy.len());
    if i < n {
        *tangent = unit(xy[next(i, n)] - xy[previous(i, n)]);
        *bend = curvature(&xy[..n], i);
    } else {
        *tangent = Vec2::NAN;
        *bend = f32::NAN;
    }
}

#[kernel]
fn measure(count: &i32, xy: &[Vec2], arclen: &mut [f32], length: &mut f32, winding: &mut f32) {
    let points = &xy[..real_count(*count, xy.len())];
    let mut distance = 0.0_f64;
    let mut area = 0.0_f64;
    for i in 0..points.len() {
        arclen[i] = distance as f32;
        distance += edge(points, i).length() as f64;
        area += (points[i] - points[0]).cross(edge(points, i)) as f64;
    }
    arclen[points.len()..].fill(f32::NAN);
    *length = distance as f32;
    *winding = if area > 0.0 {
        1.0
    } else if area < 0.0 {
        -1.0
    } else {
        0.0
    };
}

impl Stage for Frames {
    fn declare(&self) -> Declaration {
        stage(TRACK, "frames.default", "Tangents, curvature, arc length, lap length and winding")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let Points { count, xy } = points;
        let tangents = b.output(points.channel(TANGENT))?;
        let curvatures = b.output(points.channel(CURVATURE))?;
        let arclen = b.output(points.channel(ARCLEN))?;
        let length = b.output(Channel::new(LENGTH))?;
        let winding = b.output(Channel::new(WINDING))?;
        let orient_kernel = b.kernel::<orient>()?;
        let measure_kernel = b.kernel::<measure>()?;
        Ok(Instance::new(move |ctx| {
            ctx.launch(orient_kernel, points.threads(), (count, xy, tangents, curvatures))?;
            ctx.launch(measure_kernel, EACH_ENV, (count, xy, arclen, length, winding))
        }))
    }
}
