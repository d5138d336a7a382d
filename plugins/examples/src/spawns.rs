//! A host-driven generator: its hot code reads from the device and decides what to launch next.

use scrutineer_sdk::prelude::*;

/// A start and a goal in the unit square, drawn again until they are far enough apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spawns;

const MOST_ATTEMPTS: u32 = 1000;

/// An env keeps its first success, so it does not matter how long the others take.
#[kernel]
fn attempt(number: u32, seed: &u64, distance: &f32, ends: &mut [Vec2], found: &mut bool) {
    if !*found {
        let mut rng = Rng::new(*seed).fork(number as usize);
        ends[0] = vec2(rng.uniform(), rng.uniform());
        ends[1] = vec2(rng.uniform(), rng.uniform());
        *found = (ends[1] - ends[0]).length() >= *distance;
    }
}

impl Generator for Spawns {
    fn declare(&self) -> Declaration {
        Declaration::new("spawns")
            .summary("A start and a goal, drawn again until they are far apart")
            .host_driven()
            .param(
                Param::float("distance", 0.7).range(0, 1).dynamic().doc("The least between them"),
            )
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (seeds, distance, draw) = (b.seeds()?, b.dynamic("distance")?, b.kernel::<attempt>()?);
        let ends = b.output(Channel::new("ends").shape([2]))?;
        let found = b.output(Channel::new("valid").validity())?;
        Ok(Instance::new(move |ctx| {
            ctx.fill(found, false)?;
            for number in 0..MOST_ATTEMPTS {
                ctx.launch(draw, Threads::per_env(1), (number, seeds, distance, ends, found))?;
                if !ctx.read(found)?.contains(&false) {
                    break;
                }
            }
            Ok(())
        }))
    }
}
