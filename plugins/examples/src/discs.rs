//! A bounded generator: it iterates on the device, and stops once every env is done.

use scrutineer_sdk::prelude::*;

/// Discs in the unit square, pushed apart until none overlaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discs;

const DISCS: usize = 16;

#[kernel]
fn drop_discs(seed: &u64, discs: &mut [Vec2], active: &mut bool) {
    let mut rng = Rng::new(*seed);
    for disc in discs.iter_mut() {
        *disc = vec2(rng.uniform(), rng.uniform());
    }
    *active = true;
}

/// An env stays active only while a pass moves something, so it never changes after it has stopped.
#[kernel]
fn push_apart(radius: &f32, discs: &mut [Vec2], active: &mut bool) {
    if !*active {
        return;
    }
    *active = false;
    for i in 0..discs.len() {
        for j in 0..i {
            let (offset, room) = (discs[i] - discs[j], 2.0 * *radius);
            let distance = offset.length();
            if distance < room {
                let push = offset * ((1.05 * room - distance) / math::max(2.0 * distance, 1e-6));
                discs[i] = (discs[i] + push).max(Vec2::ZERO).min(vec2(1.0, 1.0));
                discs[j] = (discs[j] - push).max(Vec2::ZERO).min(vec2(1.0, 1.0));
                *active = true;
            }
        }
    }
}

#[kernel]
fn settle(active: &bool, valid: &mut bool) {
    *valid = !*active;
}

impl Generator for Discs {
    fn declare(&self) -> Declaration {
        Declaration::new("discs")
            .summary("Discs that are pushed apart until none overlaps")
            .bounded()
            .param(Param::float("radius", 0.08).range(0, 0.15).dynamic().doc("That of each disc"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (seeds, radius, active) = (b.seeds()?, b.dynamic("radius")?, b.scratch("active", 1)?);
        let discs = b.output(Channel::new("centre").shape([DISCS]))?;
        let valid = b.output(Channel::new("valid").validity())?;
        let (start, push, finish) =
            (b.kernel::<drop_discs>()?, b.kernel::<push_apart>()?, b.kernel::<settle>()?);
        let (bounds, each) =
            (Loop { iterations: 40, first_check: 4, check_every: 4 }, Threads::per_env(1));
        Ok(Instance::new(move |ctx| {
            ctx.launch(start, each, (seeds, discs, active))?;
            ctx.bounded_loop(bounds, active, |ctx, _| {
                ctx.launch(push, each, (radius, discs, active))
            })?;
            ctx.launch(finish, each, (active, valid))
        }))
    }
}
