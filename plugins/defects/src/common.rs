//! The correct parts that the defects are built around.

use scrutineer_sdk::prelude::*;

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

    pub(crate) fn draw_into(self, ctx: &Context, buffer: Buffer<f32>) -> Result<()> {
        ctx.launch(self.draw, EACH_VALUE, (self.seeds, buffer))
    }
}

/// An instance that fills each row from the stream of what `key` makes of the env's seed.
pub(crate) fn keyed_by(
    b: &Builder,
    key: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let fill = b.per_env("fill", move |seed: &u64, values: &mut [f32]| {
        let mut rng = Rng::new(key(*seed));
        values.fill_with(|| rng.uniform());
    })?;
    launching(fill, EACH_ENV, (seeds, values))
}

/// An instance that launches one kernel.
pub(crate) fn launching<A>(kernel: Kernel<A>, threads: Threads, args: A) -> Result<Instance>
where
    A: scrutineer_sdk::kernel::Args + Copy + Send,
{
    Ok(Instance::new(move |ctx| ctx.launch(kernel, threads, args)))
}
