//! The stages that place anchors along a track generator's loop.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::names::TRACK_GATES;
use crate::points::{EACH_ENV, Points, read_or};
use crate::polyline::{perimeter, real_count};
use crate::stages::{Carrier, Places, place_evenly, stage};

pub(crate) enum Stations {
    Raw,
    Relaxed,
}

#[kernel]
fn place_stations(
    accepted: &bool,
    truncated: &bool,
    loop_count: &i32,
    xy: &[Vec2],
    count: &mut i32,
    edges: &mut [i32],
    fractions: &mut [f32],
) {
    let n = if *accepted && !*truncated { real_count(*loop_count, xy.len()) } else { 0 };
    let points = &xy[..n];
    let length = perimeter(points);
    *count = if length.is_finite() && length > 0.0 { edges.len() as i32 } else { 0 };
    let step = length / edges.len() as f64;
    place_evenly(points, step, *count as usize, edges, fractions);
}

impl Stage for Stations {
    fn declare(&self) -> Declaration {
        let declaration = match self {
            Self::Raw => {
                stage(TRACK_GATES, "stations.raw", "Anchors at equal distances along the raw loop")
            }
            Self::Relaxed => stage(
                TRACK_GATES,
                "stations.relaxed",
                "Anchors at equal distances along the relaxed loop",
            ),
        };
        declaration.param(Param::int("stations", 12).range(1, 4096).doc("Anchors to place"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let SourceLoop { prefix, points, truncated } = self.source_loop(b)?;
        let count = b.output(Channel::new(ANCHOR_COUNT))?;
        let places = Places::new(b, count, b.param("stations")?)?;
        let carrier = Carrier { from: prefix, to: "anchors.", old: points, places, copies: false };
        let carry = carrier.build(b)?;
        let accepted = read_or(b, GENERATOR_VALID, true)?;
        let kernel = b.kernel::<place_stations>()?;
        let args =
            (accepted, truncated, points.count, points.xy, count, places.edges, places.fractions);
        Ok(Instance::new(move |ctx| {
            ctx.launch(kernel, EACH_ENV, args)?;
            carry(ctx)
        }))
    }
}

/// The loop that the anchors are placed along.
struct SourceLoop {
    /// What the names of the loop's channels start with.
    prefix: &'static str,
    points: Points,
    truncated: Buffer<bool>,
}

impl Stations {
    fn source_loop(&self, b: &Builder) -> Result<SourceLoop> {
        match self {
            Self::Raw => Ok(SourceLoop {
                prefix: "raw.",
                points: Points::raw(b)?,
                truncated: b.table("truncated", &[false])?,
            }),
            Self::Relaxed => Ok(SourceLoop {
                prefix: "cl.",
                points: Points::centerline(b)?,
                truncated: b.read(TRUNCATED)?,
            }),
        }
    }
}
