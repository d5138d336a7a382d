use scrutineer::check_generator;
use scrutineer_sdk::prelude::*;

struct Wobble;

impl Generator for Wobble {
    fn declare(&self) -> Declaration {
        Declaration::new("wobble")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let radii = b.output(Channel::new("radius").shape([64]))?;
        let draw = b.per_env("draw", |seed: &u64, radii: &mut [f32]| {
            let mut rng = Rng::new(*seed);
            radii.fill_with(|| rng.range(0.8, 1.2));
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), (seeds, radii))))
    }
}

#[test]
fn wobble_conforms() {
    check_generator(&Wobble).assert_ok();
}
