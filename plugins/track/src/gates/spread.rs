//! The stage that pushes gates apart.

use scrutineer_sdk::prelude::*;

use crate::channels::{GATE_RADIUS, GATE_XY};
use crate::names::GATES;
use crate::points::{EACH_ENV, Points};
use crate::polyline::real_count;
use crate::stages::stage;

const PASSES: usize = 8;

pub(crate) struct Spread;

#[kernel]
fn push_apart(given: &f32, count: &i32, from: &[Vec2], radius: &mut f32, gates: &mut [Vec2]) {
    let n = real_count(*count, from.len());
    *radius = *given;
    gates.fill(Vec2::NAN);
    gates[..n].copy_from_slice(&from[..n]);
    for _ in 0..PASSES {
        for i in 0..n {
            for j in i + 1..n {
                let offset = gates[j] - gates[i];
                let distance = offset.length();
                if distance < 2.0 * *radius {
                    let direction = if distance > 0.0 { offset / distance } else { vec2(1.0, 0.0) };
                    let push = direction * (*radius - 0.5 * distance);
                    gates[i] -= push;
                    gates[j] += push;
                }
            }
        }
    }
}

impl Stage for Spread {
    fn declare(&self) -> Declaration {
        let radius = Param::float("radius", 0.025).at_least(0).dynamic();
        stage(GATES, "spread.spheres", "Pushes apart gates that are too close")
            .param(radius.doc("Half the least distance between two gates"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let gates = Points::gates(b)?;
        let kernel = b.kernel::<push_apart>()?;
        let radius = b.output(Channel::new(GATE_RADIUS))?;
        let xy = b.output(gates.channel(GATE_XY))?;
        let args = (b.dynamic("radius")?, gates.count, gates.xy, radius, xy);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, args)))
    }
}
