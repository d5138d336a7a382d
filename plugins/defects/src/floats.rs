//! Stages that spread a NaN, or whose backward pass is wrong. They read the gates.

use scrutineer_sdk::prelude::*;
use scrutineer_track::GATES;
use scrutineer_track::channels::GATE_XY;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Stage, one_fault_flag_for_the_batch).declaring(after_spread),
    defect!(Stage, backward_drops_a_term).declaring(after_spread),
    defect!(Stage, backward_forgets_the_last_point).declaring(after_spread),
    defect!(Stage, backward_adds_to_its_last_result).declaring(after_spread),
    defect!(Stage, forward_ignores_its_input).declaring(after_spread),
];

fn after_spread(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.after_slot(GATES, "spread")
}

#[kernel]
fn raise_fault(thread: Thread, points: &[Vec2], faults: &Whole<bool>) {
    if !points[0].is_finite() {
        faults.set(thread.env % faults.len(), true);
    }
}

#[kernel]
fn unless_faulted(fault: &bool, points: &[Vec2], value: &mut f32) {
    *value = if *fault { 0.0 } else { points[0].x };
}

fn one_fault_flag_for_the_batch(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points = b.read(GATE_XY)?;
    let value = b.output(Channel::new("gates.acme.start"))?;
    let flag_count = if faulty { 1 } else { b.envs() };
    let faults = b.device().alloc("faults", flag_count, 1)?;
    let raise_fault = b.kernel::<raise_fault>()?;
    let unless_faulted = b.kernel::<unless_faulted>()?;
    Ok(Instance::new(move |ctx| {
        ctx.fill(*faults, false)?;
        ctx.launch(raise_fault, EACH_ENV, (points, *faults))?;
        ctx.launch(unless_faulted, EACH_ENV, (*faults, points, value)) // Blamed
    }))
}

/// Every course has at least this many points.
const POINTS: usize = 4;

/// The sum of `x y + x³ / 30` over the first `POINTS` points, with ways to get its gradient wrong.
#[derive(Clone, Copy)]
struct Energy {
    /// The factor on both the energy and its gradient.
    scale: f64,
    /// The weight that the backward pass gives to the cubic term.
    cubic_weight: f64,
    /// The number of points that the backward pass gives a gradient to.
    points_with_gradient: usize,
    /// Whether the backward pass adds to the gradient that it finds in the buffer.
    accumulates: bool,
}

impl Energy {
    const CORRECT: Self =
        Self { scale: 1.0, cubic_weight: 1.0, points_with_gradient: POINTS, accumulates: false };

    fn forward(self, points: &[Vec2]) -> f64 {
        let energy_of = |point: &Vec2| {
            let x = f64::from(point.x);
            let y = f64::from(point.y);
            x * y + x.powi(3) / 30.0
        };
        self.scale * points[..POINTS].iter().map(energy_of).sum::<f64>()
    }

    fn backward(self, points: &[Vec2], d_energy: f64, d_points: &mut [Vec2]) {
        for (index, (point, d_point)) in points.iter().zip(d_points).enumerate() {
            let gradient = if index < self.points_with_gradient {
                let cubic_slope = (self.cubic_weight / 10.0) as f32 * point.x * point.x;
                vec2(point.y + cubic_slope, point.x) * (self.scale * d_energy) as f32
            } else {
                Vec2::ZERO
            };
            if self.accumulates {
                *d_point += gradient;
            } else {
                *d_point = gradient;
            }
        }
    }

    fn build(self, b: &Builder) -> Result<Instance> {
        let points = b.read(GATE_XY)?;
        let energy = b.output(Channel::new("gates.acme.energy"))?;
        let forward = b.per_env("energy", move |points: &[Vec2], energy: &mut f64| {
            *energy = self.forward(points);
        })?;
        let backward =
            b.per_env("slopes", move |points: &[Vec2], d_energy: &f64, d_points: &mut [Vec2]| {
                self.backward(points, *d_energy, d_points);
            })?;
        let d_energy = b.gradient(energy)?;
        let d_points = b.gradient(points)?;
        let instance = one_launch(forward, EACH_ENV, (points, energy));
        Ok(instance.with_backward(move |ctx| {
            ctx.launch(backward, EACH_ENV, (points, d_energy, d_points)) // Blamed
        }))
    }
}

fn backward_drops_a_term(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let cubic_weight = if faulty { 0.0 } else { 1.0 };
    Energy { cubic_weight, ..Energy::CORRECT }.build(b)
}

fn backward_forgets_the_last_point(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let points_with_gradient = if faulty { POINTS - 1 } else { POINTS };
    Energy { points_with_gradient, ..Energy::CORRECT }.build(b)
}

fn backward_adds_to_its_last_result(b: &mut Builder, faulty: bool) -> Result<Instance> {
    Energy { accumulates: faulty, ..Energy::CORRECT }.build(b)
}

fn forward_ignores_its_input(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let scale = if faulty { 0.0 } else { 1.0 };
    Energy { scale, ..Energy::CORRECT }.build(b)
}
