//! A bounded generator: it iterates on the device, and stops once every env is done.

use scrutineer_sdk::prelude::*;

/// Discs in the unit square, pushed apart until none overlaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discs;

const DISCS: usize = 16;

/// The loop makes at most 40 passes, and checks after every fourth whether any env is still active.
const PASSES: Loop = Loop { iterations: 40, first_check: 4, check_every: 4 };

#[kernel]
fn drop_discs(seed: &u64, discs: &mut [Vec2], active: &mut bool) {
    let mut rng = Rng::new(*seed);
    for disc in discs.iter_mut() {
        *disc = vec2(rng.uniform(), rng.uniform());
    }
    *active = true;
}

#[device]
fn clamp_to_unit_square(point: Vec2) -> Vec2 {
    point.max(Vec2::ZERO).min(vec2(1.0, 1.0))
}

/// Pushes each overlapping pair of discs apart, once.
///
/// An env stays active only while a pass moves something. After that it never changes, so its
/// result does not depend on how long the other envs keep the loop running.
#[kernel]
fn push_apart(radius: &f32, discs: &mut [Vec2], active: &mut bool) {
    if !*active {
        return;
    }
    *active = false;
    let diameter = 2.0 * *radius;
    for i in 0..discs.len() {
        for j in 0..i {
            let offset = discs[i] - discs[j];
            let distance = offset.length();
            if distance < diameter {
                // Aiming 5% beyond touching keeps the pair from overlapping again at once.
                let shortfall = 1.05 * diameter - distance;
                let push = offset * (shortfall / math::max(2.0 * distance, 1e-6));
                discs[i] = clamp_to_unit_square(discs[i] + push);
                discs[j] = clamp_to_unit_square(discs[j] - push);
                *active = true;
            }
        }
    }
}

/// Marks an env as valid if its discs came to rest before the loop ended.
#[kernel]
fn settle(active: &bool, valid: &mut bool) {
    *valid = !*active;
}

impl Generator for Discs {
    fn declare(&self) -> Declaration {
        let radius = Param::float("radius", 0.08).range(0, 0.15).dynamic();
        Declaration::new("discs")
            .summary("Discs that are pushed apart until none overlaps")
            .bounded()
            .param(radius.doc("The radius of each disc"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let radius = b.dynamic("radius")?;
        let active = b.scratch("active", 1)?;
        let discs = b.output(Channel::new("centre").shape([DISCS]))?;
        let valid = b.output(Channel::new("valid").validity())?;

        let drop_discs = b.kernel::<drop_discs>()?;
        let push_apart = b.kernel::<push_apart>()?;
        let settle = b.kernel::<settle>()?;
        let per_env = Threads::per_env(1);

        Ok(Instance::new(move |ctx| {
            ctx.launch(drop_discs, per_env, (seeds, discs, active))?;
            ctx.bounded_loop(PASSES, active, |ctx, _iteration| {
                ctx.launch(push_apart, per_env, (radius, discs, active))
            })?;
            ctx.launch(settle, per_env, (active, valid))
        }))
    }
}
