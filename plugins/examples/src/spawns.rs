//! A host-driven generator: its hot code reads from the device and decides what to launch next.

use scrutineer_sdk::prelude::*;

/// A start and a goal in the unit square, drawn again until they are far enough apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spawns;

const MAX_ATTEMPTS: u32 = 1000;

/// Draws a start and a goal for an env that has not found a pair yet.
///
/// An env keeps its first success, so its result does not depend on how long the others take.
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
        let distance = Param::float("distance", 0.7).range(0, 1).dynamic();
        Declaration::new("spawns")
            .summary("A start and a goal, drawn again until they are far apart")
            .host_driven()
            .param(distance.doc("The least distance between the start and the goal"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let distance = b.dynamic("distance")?;
        let attempt = b.kernel::<attempt>()?;
        let ends = b.output(Channel::new("ends").shape([2]))?;
        let found = b.output(Channel::new("valid").validity())?;

        Ok(Instance::new(move |ctx| {
            ctx.fill(found, false)?;
            for number in 0..MAX_ATTEMPTS {
                ctx.launch(attempt, Threads::per_env(1), (number, seeds, distance, ends, found))?;
                // Only a host-driven plugin may read from the device in its hot code.
                let found_by_env = ctx.read(found)?;
                if !found_by_env.contains(&false) {
                    break;
                }
            }
            Ok(())
        }))
    }
}
