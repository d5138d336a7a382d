//! Mistakes of components, and the correct parts that they are built around.

pub(crate) mod floats;
pub(crate) mod hot_path;
pub(crate) mod sources;
pub(crate) mod state;

use scrutineer_sdk::prelude::*;

use crate::common::EACH_ENV;

fn stateful(declaration: Declaration, _: bool) -> Declaration {
    declaration.stateful()
}

#[kernel]
fn advance(push: &f32, position: &mut f32) {
    *position += *push + 0.125;
}

#[kernel]
fn clear(selected: &bool, value: &mut f32) {
    if *selected {
        *value = 0.0;
    }
}

#[kernel]
fn times(factor: f32, value: &f32, product: &mut f32) {
    *product = factor * *value;
}

/// A body on a line, which an input pushes along.
#[derive(Clone, Copy)]
struct Cart {
    push: Buffer<f32>,
    position: Buffer<f32>,
    advance: Kernel<(Buffer<f32>, Buffer<f32>)>,
    clear: Kernel<(Buffer<bool>, Buffer<f32>)>,
    times: Kernel<(f32, Buffer<f32>, Buffer<f32>)>,
}

impl Cart {
    fn new(b: &Builder) -> Result<Self> {
        Ok(Self {
            push: b.bound_input(Channel::new("push").within(-1.0, 1.0))?,
            position: b.output(Channel::new("position"))?,
            advance: b.kernel::<advance>()?,
            clear: b.kernel::<clear>()?,
            times: b.kernel::<times>()?,
        })
    }

    #[track_caller]
    fn step(self, ctx: &Context) -> Result<()> {
        ctx.launch(self.advance, EACH_ENV, (self.push, self.position))
    }

    #[track_caller]
    fn zero(self, ctx: &Context, mask: Buffer<bool>, buffer: Buffer<f32>) -> Result<()> {
        ctx.launch(self.clear, EACH_ENV, (mask, buffer))
    }

    /// An instance with this step, whose reset zeroes the position.
    fn stepping(self, step: impl FnMut(&Context) -> Result<()> + Send + 'static) -> Instance {
        Instance::new(step).with_reset(move |ctx, mask| self.zero(ctx, mask, self.position))
    }

    /// An instance with the usual step and this reset.
    fn resetting(
        self,
        reset: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
    ) -> Result<Instance> {
        Ok(Instance::new(move |ctx| self.step(ctx)).with_reset(reset))
    }
}
