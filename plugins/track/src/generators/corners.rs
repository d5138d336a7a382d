//! The random corners that `bezier` and `hull` join.

use scrutineer_sdk::prelude::*;

use crate::channels::{ANCHOR_COUNT, ANCHOR_XY};
use crate::points::{EACH_ENV, per_point};
use crate::polyline::sort_clockwise;

const FEWEST: i32 = 3;

#[kernel]
fn scatter(
    salt: u64,
    scale: f32,
    seed: &u64,
    size: &f32,
    least: &i32,
    count: &mut i32,
    drawn: &mut [Vec2],
) {
    let (mut rng, most) = (Rng::new(*seed ^ salt), drawn.len() as i32);
    let least = (*least).clamp(FEWEST, most);
    *count = least + rng.below((most - least + 1) as u32) as i32;
    for corner in drawn.iter_mut() {
        // The sum of two draws leaves the middle fuller than the rim.
        let x = rng.uniform() - rng.uniform();
        *corner = vec2(x, rng.uniform() - rng.uniform()) * (scale * *size);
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
    let least = Param::int("min_corners", 9).range(FEWEST, 256).dynamic();
    declaration
        .param(least.doc("The fewest corners, unless `max_corners` is less"))
        .param(Param::int("max_corners", 13).range(FEWEST, 256).doc("The most corners"))
}

/// Corners in clockwise order.
#[derive(Clone, Copy)]
pub(super) struct Corners {
    pub(super) count: Buffer<i32>,
    pub(super) xy: Buffer<Vec2>,
}

impl Corners {
    pub(super) fn in_scratch(b: &Builder) -> Result<Self> {
        Ok(Self {
            count: b.scratch("count", 1)?,
            xy: b.scratch("corners", b.param("max_corners")?)?,
        })
    }

    pub(super) fn as_anchors(b: &Builder) -> Result<Self> {
        let count = b.output(Channel::new(ANCHOR_COUNT))?;
        let xy = per_point(Channel::new(ANCHOR_XY), count, b.param("max_corners")?);
        Ok(Self { count, xy: b.output(xy.counted_by(count, FEWEST as usize..))? })
    }

    /// The step that draws them.
    pub(super) fn drawn(
        self,
        b: &Builder,
        salt: u64,
    ) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let (scale, size, least) =
            (b.param("scale")?, b.dynamic("size")?, b.dynamic("min_corners")?);
        let (seeds, most) = (b.seeds()?, self.xy.row_len());
        let (drawn, order) = (b.scratch("drawn", most)?, b.scratch("order", most)?);
        let (draw, arrange) = (b.kernel::<scatter>()?, b.kernel::<sort>()?);
        Ok(move |ctx: &Context| {
            ctx.launch(draw, EACH_ENV, (salt, scale, seeds, size, least, self.count, drawn))?;
            ctx.launch(arrange, EACH_ENV, (self.count, drawn, order, self.xy))
        })
    }
}
