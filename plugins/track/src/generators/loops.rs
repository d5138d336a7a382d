//! Turns knots into a smooth, evenly sampled loop.

use scrutineer_sdk::prelude::*;

use crate::TARGET_EXTENT;
use crate::channels::RAW_XY;
use crate::crossing::{boxes_for, crosses_itself};
use crate::points::EACH_ENV;
use crate::polyline::{Walker, edge, next, perimeter, previous};

/// The spline's samples between two knots.
const SAMPLES: usize = 30;

/// Samples a closed uniform Catmull-Rom spline. Each thread takes the segment after its knot.
#[kernel]
pub(super) fn catmull_rom(thread: Thread, count: &i32, knots: &[Vec2], samples: &mut [Vec2]) {
    let (i, n) = (thread.index, *count as usize);
    if i < n {
        let (before, from) = (knots[previous(i, n)], knots[i]);
        let (to, after) = (knots[next(i, n)], knots[next(next(i, n), n)]);
        sample_cubic(from, (to - before) * 0.5, to, (after - from) * 0.5, samples);
    }
}

/// The cubic between two points that has these derivatives there, without its last point.
#[device]
pub(super) fn sample_cubic(
    from: Vec2,
    leaving: Vec2,
    to: Vec2,
    arriving: Vec2,
    samples: &mut [Vec2],
) {
    let square = (to - from) * 3.0 - leaving * 2.0 - arriving;
    let cube = (from - to) * 2.0 + leaving + arriving;
    for k in 0..samples.len() {
        let t = k as f32 / SAMPLES as f32;
        samples[k] = from + (leaving + (square + cube * t) * t) * t;
    }
}

/// Replaces a spline that crosses itself by the polygon of its knots, which relaxing will round.
#[kernel]
fn untangle(count: &i32, knots: &[Vec2], boxes: &mut [[f32; 4]], spline: &mut [Vec2]) {
    let n = *count as usize;
    if crosses_itself(&spline[..n * SAMPLES], boxes) {
        for i in 0..n {
            let side = edge(&knots[..n], i);
            sample_cubic(
                knots[i],
                side,
                knots[i] + side,
                side,
                &mut spline[i * SAMPLES..(i + 1) * SAMPLES],
            );
        }
    }
}

#[kernel]
fn space_evenly(count: &i32, spline: &[Vec2], points: &mut [Vec2]) {
    let dense = &spline[..*count as usize * SAMPLES];
    let (step, mut walker) = (perimeter(dense) / points.len() as f64, Walker::new(dense));
    for k in 0..points.len() {
        let along = walker.advance(dense, k as f64 * step);
        points[k] = dense[walker.edge] + edge(dense, walker.edge) * along;
    }
}

/// Centres the bounding box, and scales its longer side to `TARGET_EXTENT * scale * size`.
#[kernel]
pub(super) fn normalise(scale: f32, size: &f32, points: &mut [Vec2]) {
    let (mut low, mut high) = (points[0], points[0]);
    for k in 1..points.len() {
        low = low.min(points[k]);
        high = high.max(points[k]);
    }
    let centre = (low + high) * 0.5;
    let factor = TARGET_EXTENT * scale * *size / math::max(high.x - low.x, high.y - low.y);
    for k in 0..points.len() {
        points[k] = (points[k] - centre) * factor;
    }
}

/// A spline through knots, and the loop that it becomes.
#[derive(Clone, Copy)]
pub(super) struct Spline {
    count: Buffer<i32>,
    knots: Buffer<Vec2>,
    pub(super) samples: Buffer<Vec2>,
    pub(super) points: Buffer<Vec2>,
}

impl Spline {
    pub(super) fn new(b: &Builder, count: Buffer<i32>, knots: Buffer<Vec2>) -> Result<Self> {
        let samples = b.scratch("spline", knots.row_len() * SAMPLES)?;
        let points = b.output(Channel::new(RAW_XY).shape([b.param("points")?]))?;
        Ok(Self { count, knots, samples, points })
    }

    /// The step that writes the loop once the samples are there.
    pub(super) fn spaced(self, b: &Builder) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let space = b.kernel::<space_evenly>()?;
        Ok(move |ctx: &Context| {
            ctx.launch(space, EACH_ENV, (self.count, self.samples, self.points))
        })
    }

    /// The same, with the polygon in place of a spline that crosses itself.
    pub(super) fn untangled(self, b: &Builder) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let (straighten, space) = (b.kernel::<untangle>()?, self.spaced(b)?);
        let boxes = boxes_for(b, self.samples.row_len())?;
        Ok(move |ctx: &Context| {
            ctx.launch(straighten, EACH_ENV, (self.count, self.knots, boxes, self.samples))?;
            space(ctx)
        })
    }
}
