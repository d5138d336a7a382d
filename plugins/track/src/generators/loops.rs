//! Turns knots into a smooth, evenly sampled loop.

use scrutineer_sdk::prelude::*;

use crate::channels::RAW_XY;
use crate::crossing::{boxes_for, crosses_itself};
use crate::points::EACH_ENV;
use crate::polyline::{Walker, edge, next, perimeter, previous};

/// The longer side of a generated loop's bounding box, at scale 1.
pub const TARGET_EXTENT: f32 = 1.44;
/// The spline's samples between two knots.
const SAMPLES: usize = 30;

/// Samples a closed uniform Catmull-Rom spline. Each thread takes the segment after its knot.
#[kernel]
fn catmull_rom(thread: Thread, count: &i32, knots: &[Vec2], samples: &mut [Vec2]) {
    let i = thread.index;
    let n = *count as usize;
    if i < n {
        let before = knots[previous(i, n)];
        let from = knots[i];
        let to = knots[next(i, n)];
        let after = knots[next(next(i, n), n)];
        sample_cubic(from, (to - before) * 0.5, to, (after - from) * 0.5, samples);
    }
}

/// Samples the cubic from `from` to `to` whose derivatives there are `leaving` and `arriving`. The
/// point `to` is left out.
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
            let samples = &mut spline[i * SAMPLES..(i + 1) * SAMPLES];
            sample_cubic(knots[i], side, knots[i] + side, side, samples);
        }
    }
}

#[kernel]
fn space_evenly(count: &i32, spline: &[Vec2], points: &mut [Vec2]) {
    let dense = &spline[..*count as usize * SAMPLES];
    let step = perimeter(dense) / points.len() as f64;
    let mut walker = Walker::new(dense);
    for k in 0..points.len() {
        let along = walker.advance(dense, k as f64 * step);
        points[k] = dense[walker.edge] + edge(dense, walker.edge) * along;
    }
}

/// Centres the bounding box, and scales its longer side to `TARGET_EXTENT * scale * size`.
#[kernel]
pub(super) fn normalise(scale: f32, size: &f32, points: &mut [Vec2]) {
    let mut low = points[0];
    let mut high = points[0];
    for k in 1..points.len() {
        low = low.min(points[k]);
        high = high.max(points[k]);
    }
    let centre = (low + high) * 0.5;
    let extent = math::max(high.x - low.x, high.y - low.y);
    let factor = TARGET_EXTENT * scale * *size / extent;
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

    /// Builds the step that samples a Catmull-Rom spline through the knots.
    pub(super) fn catmull_rom_step(
        self,
        b: &Builder,
    ) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let kernel = b.kernel::<catmull_rom>()?;
        let each_knot = Threads::per_env(self.knots.row_len());
        let args = (self.count, self.knots, self.samples);
        Ok(move |ctx: &Context| ctx.launch(kernel, each_knot, args))
    }

    /// Builds the step that replaces samples that cross themselves by the polygon of the knots.
    pub(super) fn untangle_step(
        self,
        b: &Builder,
    ) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let kernel = b.kernel::<untangle>()?;
        let boxes = boxes_for(b, self.samples.row_len())?;
        let args = (self.count, self.knots, boxes, self.samples);
        Ok(move |ctx: &Context| ctx.launch(kernel, EACH_ENV, args))
    }

    /// Builds the step that writes the loop's points at equal distances along the samples.
    pub(super) fn output_step(
        self,
        b: &Builder,
    ) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let kernel = b.kernel::<space_evenly>()?;
        let args = (self.count, self.samples, self.points);
        Ok(move |ctx: &Context| ctx.launch(kernel, EACH_ENV, args))
    }
}
