//! The stages that place anchors along a track generator's loop.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::points::{EACH_ENV, read_or};
use crate::polyline::{perimeter, real};
use crate::stages::{Carrier, Places, place_evenly, stage};
use crate::{Points, TRACK_GATES};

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
    let points = &xy[..if *accepted && !*truncated { real(*loop_count, xy.len()) } else { 0 }];
    let length = perimeter(points);
    *count = if length.is_finite() && length > 0.0 { edges.len() as i32 } else { 0 };
    place_evenly(points, length / edges.len() as f64, *count as usize, edges, fractions);
}

impl Stage for Stations {
    fn declare(&self) -> Declaration {
        match self {
            Self::Raw => {
                stage(TRACK_GATES, "stations.raw", "Anchors at equal distances along the raw loop")
            }
            Self::Relaxed => stage(
                TRACK_GATES,
                "stations.relaxed",
                "Anchors at equal distances along the relaxed loop",
            ),
        }
        .param(Param::int("stations", 12).range(1, 4096).doc("Anchors to place"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (from, old, truncated) = match self {
            Self::Raw => ("raw.", Points::raw(b)?, b.table("truncated", &[false])?),
            Self::Relaxed => ("cl.", Points::centerline(b)?, b.read(TRUNCATED)?),
        };
        let places = Places::new(b, b.output(Channel::new(ANCHOR_COUNT))?, b.param("stations")?)?;
        let carry = Carrier { from, to: "anchors.", old, places, copies: false }.build(b)?;
        let (accepted, place) = (read_or(b, GENERATOR_VALID, true)?, b.kernel::<place_stations>()?);
        let args =
            (accepted, truncated, old.count, old.xy, places.count, places.edges, places.fractions);
        Ok(Instance::new(move |ctx| {
            ctx.launch(place, EACH_ENV, args)?;
            carry(ctx)
        }))
    }
}
