//! The stages that put anchors in course order.

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::names::GATES;
use crate::points::{EACH_ENV, Points, per_point, read_or};
use crate::polyline::{real_count, sort_clockwise};
use crate::stages::{Carrier, Places, stage};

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
    let n = if *accepted { real_count(*anchor_count, anchors.len()) } else { 0 };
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
        let anchors = Points::anchors(b)?;
        let accepted = read_or(b, GENERATOR_VALID, true)?;
        let count = b.output(Channel::new(GATE_COUNT))?;
        let kernel = b.kernel::<arrange>()?;
        let sources = b.output(per_point(Channel::new(GATE_SOURCE), count, anchors.capacity()))?;
        let clockwise = *self == Self::Clockwise;
        let args = (clockwise, accepted, anchors.count, anchors.xy, count, sources);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, args)))
    }
}

pub(crate) struct Gather;

impl Stage for Gather {
    fn declare(&self) -> Declaration {
        stage(GATES, "gather.default", "Gives each gate the position and attributes of its anchor")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let count = b.read(GATE_COUNT)?;
        let sources = b.read::<i32>(GATE_SOURCE)?;
        // Each gate lies at the very start of the edge that leaves its anchor.
        let fractions = b.table("fractions", &vec![0.0; sources.row_len()])?;
        let places = Places { count, edges: sources, fractions };
        let old = Points::anchors(b)?;
        let carrier = Carrier { from: "anchors.", to: "gates.", old, places, copies: true };
        Ok(Instance::new(carrier.build(b)?))
    }
}
