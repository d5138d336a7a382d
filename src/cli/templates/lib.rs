//! Draws a row of heights for each seed.
//!
//! `cargo test` checks it linked. To check the library that you ship, which also catches crashes:
//! `cargo build --release && scrutineer check target/release`

use scrutineer_sdk::prelude::*;

pub struct Heights;

/// Runs for each env, on the CPU or on a GPU.
#[kernel]
fn draw(seed: &u64, roughness: &f32, heights: &mut [f32]) {
    let mut rng = Rng::new(*seed);
    let mut height = 0.0;
    for i in 0..heights.len() {
        height += rng.normal() * *roughness;
        heights[i] = height;
    }
}

impl Generator for Heights {
    fn declare(&self) -> Declaration {
        Declaration::new("PLUGIN_NAME")
            .param(Param::int("points", 64).range(2, 1024))
            .param(Param::float("roughness", 0.1).range(0.01, 1.0).dynamic())
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let heights = b.output(Channel::new("height").shape([b.param("points")?]))?;
        let args = (b.seeds()?, b.dynamic("roughness")?, heights);
        let kernel = b.kernel::<draw>()?;
        // This closure runs for each generation, and only enqueues work.
        Ok(Instance::new(move |ctx| {
            ctx.launch(kernel, Threads::per_env(1), args)
        }))
    }
}

scrutineer_sdk::export!(Heights);

#[test]
fn it_conforms() {
    scrutineer::check_generator(&Heights).assert_ok();
}
