//! The hot half of a plugin.

use std::fmt;

use crate::calls::Context;
use crate::data::Buffer;
use crate::error::{Error, Result};

type Method = Box<dyn FnMut(&Context) -> Result<()> + Send>;
type MaskedMethod = Box<dyn FnMut(&Context, Buffer<bool>) -> Result<()> + Send>;

/// What `build` returns. Each hot method must enqueue the same work on its context each time and do
/// nothing else: a graph records one call and replays it without running this code again.
pub struct Instance {
    run: Method,
    pub(crate) bind: Option<Method>,
    pub(crate) on_generate: Option<MaskedMethod>,
    pub(crate) reset: Option<MaskedMethod>,
    pub(crate) backward: Option<Method>,
    saving: Option<Saving>,
}

struct Saving {
    save: MaskedMethod,
    restore: MaskedMethod,
}

impl Instance {
    /// An instance that calls `run` for each generation or, if it is a component's, for each step.
    pub fn new(run: impl FnMut(&Context) -> Result<()> + Send + 'static) -> Self {
        Self {
            run: Box::new(run),
            bind: None,
            on_generate: None,
            reset: None,
            backward: None,
            saving: None,
        }
    }

    /// For components: cold code to run whenever inputs have been bound. Buffers follow a new
    /// binding by themselves, so only code that keeps [raw pointers](crate::Device::cuda_pointer)
    /// needs it.
    pub fn with_bind(self, bind: impl FnMut(&Context) -> Result<()> + Send + 'static) -> Self {
        Self { bind: Some(Box::new(bind)), ..self }
    }

    /// For components: hot code that refreshes what is derived from the source, for the envs that a
    /// mask selects. The others must keep their bytes. It must not use the bound inputs.
    pub fn with_on_generate(
        self,
        on_generate: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { on_generate: Some(Box::new(on_generate)), ..self }
    }

    /// For components: hot code that gives the envs that a mask selects the state and the result of
    /// a fresh instance. The others must keep their bytes. It must not use the bound inputs.
    pub fn with_reset(
        self,
        reset: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { reset: Some(Box::new(reset)), ..self }
    }

    /// For stages and components: hot code that turns the [gradients](crate::Builder::gradient) in
    /// the outputs of the last generation or step into those in its inputs and parameters.
    pub fn with_backward(
        self,
        backward: impl FnMut(&Context) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { backward: Some(Box::new(backward)), ..self }
    }

    /// For environments: hot code that keeps a copy of the state and the result of the envs that a
    /// mask selects, and hot code that gives the selected envs their copies back.
    pub fn with_saving(
        self,
        save: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
        restore: impl FnMut(&Context, Buffer<bool>) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { saving: Some(Saving { save: Box::new(save), restore: Box::new(restore) }), ..self }
    }

    /// Whether the instance [saves and restores](Self::with_saving) envs.
    pub fn can_save(&self) -> bool {
        self.saving.is_some()
    }

    /// Enqueues saving the selected envs. Fails if the instance cannot.
    pub fn save(&mut self, ctx: &Context, mask: Buffer<bool>) -> Result<()> {
        (self.saving()?.save)(ctx, mask)
    }

    /// Enqueues restoring the selected envs. Fails if the instance cannot.
    pub fn restore(&mut self, ctx: &Context, mask: Buffer<bool>) -> Result<()> {
        (self.saving()?.restore)(ctx, mask)
    }

    fn saving(&mut self) -> Result<&mut Saving> {
        let message = "it cannot save its envs: give it the code with `with_saving`";
        self.saving.as_mut().ok_or_else(|| Error::Failed(message.into()))
    }

    /// Enqueues the backward pass. Fails if the instance has none.
    pub fn backward(&mut self, ctx: &Context) -> Result<()> {
        let Some(backward) = &mut self.backward else {
            let message = "it has no backward pass: give one with `with_backward`";
            return Err(Error::Failed(message.into()));
        };
        backward(ctx)
    }

    /// Enqueues one generation.
    pub fn generate(&mut self, ctx: &Context) -> Result<()> {
        (self.run)(ctx)
    }

    /// Enqueues one step of a component.
    pub fn step(&mut self, ctx: &Context) -> Result<()> {
        (self.run)(ctx)
    }

    /// Tells a component that inputs have been bound.
    pub fn bind(&mut self, ctx: &Context) -> Result<()> {
        match &mut self.bind {
            Some(bind) => bind(ctx),
            None => Ok(()),
        }
    }

    /// Tells a component that the selected envs have a new source.
    pub fn on_generate(&mut self, ctx: &Context, mask: Buffer<bool>) -> Result<()> {
        match &mut self.on_generate {
            Some(on_generate) => on_generate(ctx, mask),
            None => Ok(()),
        }
    }

    /// Enqueues a component's reset of the selected envs.
    pub fn reset(&mut self, ctx: &Context, mask: Buffer<bool>) -> Result<()> {
        match &mut self.reset {
            Some(reset) => reset(ctx, mask),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}
