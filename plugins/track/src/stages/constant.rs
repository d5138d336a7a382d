//! The stages that give every point one value.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::{GATE_HALF_SIZE, HALF_WIDTH, Z};
use crate::names::{GATES, TRACK};
use crate::points::Points;
use crate::polyline::real_count;

/// A stage that fills one channel with the value of its one parameter.
pub(crate) struct Constant {
    domain: &'static str,
    name: &'static str,
    summary: &'static str,
    param: fn() -> Param,
    read_points: fn(&Builder) -> Result<Points>,
    channel: &'static str,
}

pub(crate) const CONSTANT_WIDTH: Constant = Constant {
    domain: TRACK,
    name: "width.constant",
    summary: "A road of one width",
    param: || Param::float("half_width", 0.1).at_least(0).doc("Half the road's width"),
    read_points: Points::centerline,
    channel: HALF_WIDTH,
};

pub(crate) const FLAT: Constant = Constant {
    domain: TRACK,
    name: "elevation.flat",
    summary: "A level course",
    param: || Param::float("altitude", 0.0).doc("The height of every point"),
    read_points: Points::centerline,
    channel: Z,
};

pub(crate) const CONSTANT_SIZE: Constant = Constant {
    domain: GATES,
    name: "size.constant",
    summary: "Gates of one size",
    param: || Param::float("half_size", 0.025).at_least(0).doc("Half the side of an opening"),
    read_points: Points::gates,
    channel: GATE_HALF_SIZE,
};

#[kernel]
fn set_all(thread: Thread, value: &f32, count: &i32, out: &mut f32) {
    *out = if thread.index < real_count(*count, thread.count) { *value } else { f32::NAN };
}

impl Stage for Constant {
    fn declare(&self) -> Declaration {
        let param = (self.param)();
        stage(self.domain, self.name, self.summary).param(param.dynamic())
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = (self.read_points)(b)?;
        let param = (self.param)();
        let value = b.dynamic(&param.name)?;
        let kernel = b.kernel::<set_all>()?;
        let output = b.output(points.channel(self.channel))?;
        let args = (value, points.count, output);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, points.threads(), args)))
    }
}
