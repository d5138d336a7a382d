use scrutineer::check_generator;
use scrutineer_sdk::prelude::*;

struct Wobble;

impl Generator for Wobble {
    fn declare(&self) -> Declaration {
        Declaration::new("wobble")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        // Each env gets a row of 64 numbers. The kernel's argument makes them `f32`.
        let radii = b.output(Channel::new("radius").shape([64]))?;
        // This kernel is plain Rust, and sees one env's seed and row.
        let draw = b.per_env("draw", |seed: &u64, row: &mut [f32]| {
            let mut rng = Rng::new(*seed);
            row.fill_with(|| rng.range(0.8, 1.2));
        })?;
        // The instance is called for each batch, and launches one thread for each env.
        Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), (seeds, radii))))
    }
}

#[test]
fn wobble_conforms() {
    check_generator(&Wobble).assert_ok();
}
