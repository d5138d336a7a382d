//! The stages that put anchors in course order.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::points::{EACH_ENV, per_point, read_or};
use crate::polyline::{real, sort_clockwise};
use crate::stages::{Carrier, Places, stage};
use crate::{GATES, Points};

#[derive(PartialEq)]
pub(crate) enum Order {
    Raw,
    Clockwise,
}

#[kernel]
fn arrange(
    clockwise: bool,
    accepted: &bool,
    anchor_count: &i32,
    anchors: &[Vec2],
    count: &mut i32,
    sources: &mut [i32],
) {
    let n = if *accepted { real(*anchor_count, anchors.len()) } else { 0 };
    *count = n as i32;
    for i in 0..sources.len() {
        sources[i] = if i < n { i as i32 } else { -1 };
    }
    if clockwise {
        sort_clockwise(&anchors[..n], sources);
    }
}

impl Stage for Order {
    fn declare(&self) -> Declaration {
        match self {
            Self::Raw => stage(GATES, "order.raw", "Takes the anchors as they come"),
            Self::Clockwise => {
                stage(GATES, "order.clockwise", "Sorts the anchors about their mean")
            }
        }
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (anchors, accepted) = (Points::anchors(b)?, read_or(b, GENERATOR_VALID, true)?);
        let (count, sort) = (b.output(Channel::new(GATE_COUNT))?, b.kernel::<arrange>()?);
        let sources = b.output(per_point(Channel::new(GATE_SOURCE), count, anchors.capacity()))?;
        let args = (*self == Self::Clockwise, accepted, anchors.count, anchors.xy, count, sources);
        Ok(Instance::new(move |ctx| ctx.launch(sort, EACH_ENV, args)))
    }
}

pub(crate) struct Gather;

impl Stage for Gather {
    fn declare(&self) -> Declaration {
        stage(GATES, "gather.default", "Gives each gate the position and attributes of its anchor")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (count, edges) = (b.read(GATE_COUNT)?, b.read::<i32>(GATE_SOURCE)?);
        let places =
            Places { count, edges, fractions: b.table("fractions", &vec![0.0; edges.row_len()])? };
        let carrier = Carrier {
            from: "anchors.",
            to: "gates.",
            old: Points::anchors(b)?,
            places,
            copies: true,
        };
        Ok(Instance::new(carrier.build(b)?))
    }
}
