//! The correct component that the defects of components are built around.

use scrutineer_sdk::prelude::*;

use crate::common::EACH_ENV;

pub(super) fn stateful(declaration: Declaration, _faulty: bool) -> Declaration {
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
pub(super) struct Cart {
    pub(super) push: Buffer<f32>,
    pub(super) position: Buffer<f32>,
    pub(super) advance: Kernel<(Buffer<f32>, Buffer<f32>)>,
    pub(super) clear: Kernel<(Buffer<bool>, Buffer<f32>)>,
    pub(super) times: Kernel<(f32, Buffer<f32>, Buffer<f32>)>,
}

impl Cart {
    pub(super) fn new(b: &Builder) -> Result<Self> {
        Ok(Self {
            push: b.bound_input(Channel::new("push").within(-1.0, 1.0))?,
            position: b.output(Channel::new("position"))?,
            advance: b.kernel::<advance>()?,
            clear: b.kernel::<clear>()?,
            times: b.kernel::<times>()?,
        })
    }

    /// Moves the cart by its push.
    #[track_caller]
    pub(super) fn step(self, ctx: &Context) -> Result<()> {
        ctx.launch(self.advance, EACH_ENV, (self.push, self.position))
    }

    /// Sets `buffer` to zero in the envs that `mask` selects.
    #[track_caller]
    pub(super) fn zero(self, ctx: &Context, mask: Buffer<bool>, buffer: Buffer<f32>) -> Result<()> {
        ctx.launch(self.clear, EACH_ENV, (mask, buffer))
    }

    /// Makes an instance with the given step, and a reset that zeroes the position.
    pub(super) fn with_step(
        self,
        step: impl FnMut(&Context) -> Result<()> + Send + 'static,
    ) -> Instance {
        Instance::new(step).with_reset(move |ctx, mask| self.zero(ctx, mask, self.position))
    }

    /// Makes an instance with the given reset, and a step that moves the cart by its push.
    pub(super) fn with_reset(
        self,
        reset: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
    ) -> Instance {
        Instance::new(move |ctx| self.step(ctx)).with_reset(reset)
    }
}
