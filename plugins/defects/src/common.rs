//! The correct parts that the defects are built around.

use scrutineer_sdk::kernel::Args;
use scrutineer_sdk::prelude::*;

/// The number of values in one env's row.
pub(crate) const LEN: usize = 12;
pub(crate) const EACH_ENV: Threads = Threads::per_env(1);
pub(crate) const EACH_VALUE: Threads = Threads::per_env(LEN);

#[kernel]
pub(crate) fn draw(thread: Thread, seed: &u64, value: &mut f32) {
    *value = Rng::new(*seed).fork(thread.index).uniform();
}

#[kernel]
pub(crate) fn scale(factor: f32, value: &mut f32) {
    *value *= factor;
}

#[kernel]
pub(crate) fn add(thread: Thread, terms: &[f32], sum: &mut f32) {
    *sum += terms[thread.index];
}

/// The seeds, an output of `LEN` values, and a kernel that draws such values.
#[derive(Clone, Copy)]
pub(crate) struct Basics {
    pub(crate) seeds: Buffer<u64>,
    pub(crate) values: Buffer<f32>,
    pub(crate) draw: Kernel<(Buffer<u64>, Buffer<f32>)>,
}

impl Basics {
    pub(crate) fn new(b: &Builder) -> Result<Self> {
        let values = b.output(Channel::new("values").shape([LEN]))?;
        Ok(Self { seeds: b.seeds()?, values, draw: b.kernel::<draw>()? })
    }

    /// Fills each row of `buffer` with random values from its env's seed.
    pub(crate) fn draw_into(self, ctx: &Context, buffer: Buffer<f32>) -> Result<()> {
        ctx.launch(self.draw, EACH_VALUE, (self.seeds, buffer))
    }
}

/// Builds an instance that fills each env's row from `Rng::new(key(seed))`.
#[track_caller]
pub(crate) fn draw_with_key(
    b: &Builder,
    key: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let fill = b.per_env("fill", move |seed: &u64, values: &mut [f32]| {
        let mut rng = Rng::new(key(*seed));
        values.fill_with(|| rng.uniform());
    })?;
    Ok(one_launch(fill, EACH_ENV, (seeds, values)))
}

/// Makes an instance whose hot code is one launch of `kernel`.
pub(crate) fn one_launch<A>(kernel: Kernel<A>, threads: Threads, args: A) -> Instance
where
    A: Args + Copy + Send,
{
    Instance::new(move |ctx| ctx.launch(kernel, threads, args))
}

/// Declares the dynamic parameter `gain`.
pub(crate) fn dynamic_gain(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::float("gain", 1.0).range(0, 4).dynamic())
}
