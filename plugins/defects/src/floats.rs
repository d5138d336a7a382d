//! Stages that spread a NaN, or whose backward pass is wrong. They read the gates.

use scrutineer_sdk::prelude::*;
use scrutineer_track::GATES;
use scrutineer_track::channels::GATE_XY;

use crate::common::*;

crate::defects![Stage:
    one_fault_flag_for_the_batch => after_spread,
    backward_drops_a_term => after_spread,
    backward_forgets_the_last_point => after_spread,
    backward_adds_to_its_last_result => after_spread,
    forward_ignores_its_input => after_spread,
];

fn after_spread(declaration: Declaration, _: bool) -> Declaration {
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
    let (points, value) = (b.read(GATE_XY)?, b.output(Channel::new("gates.acme.start"))?);
    let faults = b.device().alloc("faults", if faulty { 1 } else { b.envs() }, 1)?;
    let (raise, work) = (b.kernel::<raise_fault>()?, b.kernel::<unless_faulted>()?);
    Ok(Instance::new(move |ctx| {
        ctx.fill(*faults, false)?;
        ctx.launch(raise, EACH_ENV, (points, *faults))?;
        ctx.launch(work, EACH_ENV, (*faults, points, value)) // Blamed
    }))
}

/// The points that every course has.
const POINTS: usize = 4;

/// What the energy's gradient is made of.
#[derive(Clone, Copy)]
struct Terms {
    cubic: f64,
    points: usize,
    memory: f32,
    scale: f64,
}

const RIGHT: Terms = Terms { cubic: 1.0, points: POINTS, memory: 0.0, scale: 1.0 };

/// The energy is the sum of `x y + x³ / 30` over the first points.
fn differentiable(b: &Builder, terms: Terms) -> Result<Instance> {
    let (points, energy) = (b.read(GATE_XY)?, b.output(Channel::new("gates.acme.energy"))?);
    let forward = b.per_env("energy", move |points: &[Vec2], energy: &mut f64| {
        let lanes = points[..POINTS].iter().map(|it| (f64::from(it.x), f64::from(it.y)));
        *energy = terms.scale * lanes.map(|(x, y)| x * y + x.powi(3) / 30.0).sum::<f64>();
    })?;
    let backward =
        b.per_env("slopes", move |points: &[Vec2], weight: &f64, slopes: &mut [Vec2]| {
            for (i, (point, slope)) in points.iter().zip(slopes).enumerate() {
                let own = vec2(point.y + (terms.cubic / 10.0) as f32 * point.x * point.x, point.x);
                let own =
                    if i < terms.points { own * (terms.scale * weight) as f32 } else { Vec2::ZERO };
                *slope = if terms.memory > 0.0 { *slope * terms.memory + own } else { own };
            }
        })?;
    let args = (points, b.gradient(energy)?, b.gradient(points)?);
    let instance = launching(forward, EACH_ENV, (points, energy))?;
    Ok(instance.with_backward(move |ctx| ctx.launch(backward, EACH_ENV, args))) // Blamed
}

fn backward_drops_a_term(b: &mut Builder, faulty: bool) -> Result<Instance> {
    differentiable(b, Terms { cubic: f64::from(!faulty), ..RIGHT })
}

fn backward_forgets_the_last_point(b: &mut Builder, faulty: bool) -> Result<Instance> {
    differentiable(b, Terms { points: POINTS - usize::from(faulty), ..RIGHT })
}

fn backward_adds_to_its_last_result(b: &mut Builder, faulty: bool) -> Result<Instance> {
    differentiable(b, Terms { memory: faulty.into(), ..RIGHT })
}

fn forward_ignores_its_input(b: &mut Builder, faulty: bool) -> Result<Instance> {
    differentiable(b, Terms { scale: f64::from(!faulty), ..RIGHT })
}
