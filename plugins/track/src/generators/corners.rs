//! The random corners that `bezier` and `hull` join.

use scrutineer_sdk::prelude::*;

use crate::channels::{ANCHOR_COUNT, ANCHOR_XY};
use crate::points::{EACH_ENV, per_point};
use crate::polyline::sort_clockwise;

const MIN_CORNERS: i32 = 3;
const MAX_CORNERS: i32 = 256;

#[kernel]
fn scatter(
    salt: u64,
    scale: f32,
    seed: &u64,
    size: &f32,
    min_corners: &i32,
    count: &mut i32,
    drawn: &mut [Vec2],
) {
    let mut rng = Rng::new(*seed ^ salt);
    let max_count = drawn.len() as i32;
    let min_count = (*min_corners).clamp(MIN_CORNERS, max_count);
    *count = min_count + rng.below((max_count - min_count + 1) as u32) as i32;
    for corner in drawn.iter_mut() {
        // The difference of two draws leaves the middle fuller than the rim.
        let x = rng.uniform() - rng.uniform();
        let y = rng.uniform() - rng.uniform();
        *corner = vec2(x, y) * (scale * *size);
    }
}

#[kernel]
fn sort(count: &i32, drawn: &[Vec2], order: &mut [i32], corners: &mut [Vec2]) {
    sort_clockwise(&drawn[..*count as usize], order);
    corners.fill(Vec2::NAN);
    for i in 0..*count as usize {
        corners[i] = drawn[order[i] as usize];
    }
}

pub(super) fn with_corners(declaration: Declaration) -> Declaration {
    let min_corners = Param::int("min_corners", 9).range(MIN_CORNERS, MAX_CORNERS).dynamic();
    let max_corners = Param::int("max_corners", 13).range(MIN_CORNERS, MAX_CORNERS);
    declaration
        .param(min_corners.doc("The fewest corners, unless `max_corners` is less"))
        .param(max_corners.doc("The most corners"))
}

/// Corners in clockwise order.
#[derive(Clone, Copy)]
pub(super) struct Corners {
    pub(super) count: Buffer<i32>,
    pub(super) xy: Buffer<Vec2>,
}

impl Corners {
    /// Keeps the corners in scratch, for a generator that joins them into a loop.
    pub(super) fn in_scratch(b: &Builder) -> Result<Self> {
        let count = b.scratch("count", 1)?;
        let xy = b.scratch("corners", b.param("max_corners")?)?;
        Ok(Self { count, xy })
    }

    /// Makes the corners the output of a gate generator.
    pub(super) fn as_anchors(b: &Builder) -> Result<Self> {
        let count = b.output(Channel::new(ANCHOR_COUNT))?;
        let channel = per_point(Channel::new(ANCHOR_XY), count, b.param("max_corners")?);
        let xy = b.output(channel.counted_by(count, MIN_CORNERS as usize..))?;
        Ok(Self { count, xy })
    }

    /// Builds the step that draws the corners and sorts them.
    pub(super) fn draw_step(
        self,
        b: &Builder,
        salt: u64,
    ) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let scale = b.param("scale")?;
        let size = b.dynamic("size")?;
        let min_corners = b.dynamic("min_corners")?;
        let seeds = b.seeds()?;
        let drawn = b.scratch("drawn", self.xy.row_len())?;
        let order = b.scratch("order", self.xy.row_len())?;
        let scatter_kernel = b.kernel::<scatter>()?;
        let sort_kernel = b.kernel::<sort>()?;
        let scatter_args = (salt, scale, seeds, size, min_corners, self.count, drawn);
        Ok(move |ctx: &Context| {
            ctx.launch(scatter_kernel, EACH_ENV, scatter_args)?;
            ctx.launch(sort_kernel, EACH_ENV, (self.count, drawn, order, self.xy))
        })
    }
}
