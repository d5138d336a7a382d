//! The `elevation.noise` stage.

use std::f32::consts::TAU;

use scrutineer_sdk::prelude::*;

use crate::channels::{ARCLEN, LENGTH, Z};
use crate::names::TRACK;
use crate::points::Points;
use crate::polyline::real_count;

const NAME: &str = "elevation.noise";
const SALT: u64 = salt(NAME);
const HARMONICS: usize = 3;

pub(crate) struct Noise;

#[kernel]
#[expect(clippy::too_many_arguments)]
fn undulate(
    thread: Thread,
    seed: &u64,
    altitude: &f32,
    amplitude: &f32,
    count: &i32,
    arclen: &[f32],
    length: &f32,
    z: &mut f32,
) {
    *z = f32::NAN;
    if thread.index < real_count(*count, thread.count) {
        let lap = if *length > 0.0 { arclen[thread.index] / *length } else { 0.0 };
        let mut rng = Rng::new(*seed ^ SALT);
        let mut sum = 0.0;
        let mut weights = 0.0;
        for harmonic in 1..=HARMONICS {
            let cycles = harmonic as f32;
            let strength = rng.uniform();
            let phase = rng.uniform();
            sum += strength / cycles * math::sin(TAU * (cycles * lap + phase));
            weights += 1.0 / cycles;
        }
        *z = *altitude + *amplitude * sum / weights;
    }
}

impl Stage for Noise {
    fn declare(&self) -> Declaration {
        let amplitude = Param::float("amplitude", 0.1).at_least(0).dynamic();
        Declaration::new(NAME)
            .slot(TRACK, "elevation")
            .summary("Hills from three random harmonics of the lap")
            .param(Param::float("altitude", 0.0).dynamic().doc("The mean height"))
            .param(amplitude.doc("The furthest that a point can be from it"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let kernel = b.kernel::<undulate>()?;
        let altitude = b.dynamic("altitude")?;
        let amplitude = b.dynamic("amplitude")?;
        let arclen = b.read(ARCLEN)?;
        let length = b.read(LENGTH)?;
        let z = b.output(points.channel(Z))?;
        let args = (b.seeds()?, altitude, amplitude, points.count, arclen, length, z);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, points.threads(), args)))
    }
}
