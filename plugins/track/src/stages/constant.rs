//! The stages that give every point one value.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::{GATE_HALF_SIZE, HALF_WIDTH, Z};
use crate::polyline::real;
use crate::{GATES, Points, TRACK};

pub(crate) struct Constant {
    declare: fn() -> Declaration,
    points: fn(&Builder) -> Result<Points>,
    channel: &'static str,
}

pub(crate) const CONSTANT_WIDTH: Constant = Constant {
    declare: || {
        stage(TRACK, "width.constant", "A road of one width").param(
            Param::float("half_width", 0.1).at_least(0).dynamic().doc("Half the road's width"),
        )
    },
    points: Points::centerline,
    channel: HALF_WIDTH,
};

pub(crate) const FLAT: Constant = Constant {
    declare: || {
        stage(TRACK, "elevation.flat", "A level course")
            .param(Param::float("altitude", 0.0).dynamic().doc("The height of every point"))
    },
    points: Points::centerline,
    channel: Z,
};

pub(crate) const CONSTANT_SIZE: Constant = Constant {
    declare: || {
        stage(GATES, "size.constant", "Gates of one size").param(
            Param::float("half_size", 0.025)
                .at_least(0)
                .dynamic()
                .doc("Half the side of an opening"),
        )
    },
    points: Points::gates,
    channel: GATE_HALF_SIZE,
};

#[kernel]
fn set_all(thread: Thread, value: &f32, count: &i32, out: &mut f32) {
    *out = if thread.index < real(*count, thread.count) { *value } else { f32::NAN };
}

impl Stage for Constant {
    fn declare(&self) -> Declaration {
        (self.declare)()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (points, value) = ((self.points)(b)?, b.dynamic(&self.declare().params[0].name)?);
        let (set, out) = (b.kernel::<set_all>()?, b.output(points.channel(self.channel))?);
        Ok(Instance::new(move |ctx| ctx.launch(set, points.threads(), (value, points.count, out))))
    }
}
