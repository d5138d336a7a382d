//! The stages that place new points along a loop.

use scrutineer_sdk::prelude::*;

use super::{Carrier, Places, place_evenly, stage};
use crate::channels::*;
use crate::names::TRACK;
use crate::points::{EACH_ENV, Points, read_or};
use crate::polyline::{perimeter, real_count};

const DEFAULT_SPACING: f32 = 0.06;
const MIN_DEFAULT_CAPACITY: usize = 384;

pub(crate) struct ConstantSpacing;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn place_beads(
    accepted: &bool,
    spacing: &f32,
    raw_count: &i32,
    raw: &[Vec2],
    count: &mut i32,
    truncated: &mut bool,
    edges: &mut [i32],
    fractions: &mut [f32],
) {
    // What a generator leaves in an env that it rejects is unspecified.
    let n = if *accepted { real_count(*raw_count, raw.len()) } else { 0 };
    let points = &raw[..n];
    let steps = (perimeter(points) / *spacing as f64).ceil();
    let needed = if steps.is_finite() { steps as usize } else { 0 };
    *truncated = needed > edges.len();
    *count = needed.min(edges.len()) as i32;
    place_evenly(points, *spacing as f64, *count as usize, edges, fractions);
}

impl Stage for ConstantSpacing {
    fn declare(&self) -> Declaration {
        let spacing =
            "The distance between points; 0 for what the generator suggests, or else 0.06";
        let capacity = "The most points; 0 for 1.5 times the generator's, and at least 384";
        stage(TRACK, "resample.constant_spacing", "Places points a fixed distance apart")
            .param(Param::float("spacing", 0.0).range(0, 1e9).doc(spacing))
            .param(Param::int("capacity", 0).range(0, 1 << 20).doc(capacity))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let raw = Points::raw(b)?;
        let accepted = read_or(b, GENERATOR_VALID, true)?;
        let spacing = match b.param::<f32>("spacing")? {
            0.0 => read_or(b, RAW_SPACING, DEFAULT_SPACING)?,
            given => b.table("spacing", &[given])?,
        };
        let capacity = match b.param("capacity")? {
            0 => MIN_DEFAULT_CAPACITY.max(raw.capacity() * 3 / 2),
            given => given,
        };
        let count = b.output(Channel::new(COUNT))?;
        let truncated = b.output(Channel::new(TRUNCATED))?;
        let places = Places::new(b, count, capacity)?;
        let carrier = Carrier { from: "raw.", to: "cl.", old: raw, places, copies: false };
        let carry = carrier.build(b)?;
        let kernel = b.kernel::<place_beads>()?;
        let Places { edges, fractions, .. } = places;
        let args = (accepted, spacing, raw.count, raw.xy, count, truncated, edges, fractions);
        Ok(Instance::new(move |ctx| {
            ctx.launch(kernel, EACH_ENV, args)?;
            carry(ctx)
        }))
    }
}

pub(crate) struct Uniform;

#[kernel]
fn even_out(
    old_count: &i32,
    old: &[Vec2],
    count: &mut i32,
    edges: &mut [i32],
    fractions: &mut [f32],
) {
    let points = &old[..real_count(*old_count, old.len())];
    *count = points.len() as i32;
    let step = perimeter(points) / points.len() as f64;
    place_evenly(points, step, points.len(), edges, fractions);
}

impl Stage for Uniform {
    fn declare(&self) -> Declaration {
        stage(TRACK, "uniform.default", "Moves the points along the loop to equal distances")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let old = Points::centerline(b)?;
        // A new version of the count tells the planner that what is not carried is left behind.
        let count = b.output(Channel::new(COUNT))?;
        let places = Places::new(b, count, old.capacity())?;
        let carrier = Carrier { from: "cl.", to: "cl.", old, places, copies: false };
        let carry = carrier.build(b)?;
        let kernel = b.kernel::<even_out>()?;
        let args = (old.count, old.xy, count, places.edges, places.fractions);
        Ok(Instance::new(move |ctx| {
            ctx.launch(kernel, EACH_ENV, args)?;
            carry(ctx)
        }))
    }
}
