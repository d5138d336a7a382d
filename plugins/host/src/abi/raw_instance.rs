//! Turns an instance behind the C vtable into the SDK's [`Instance`].

use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_sdk::abi::{SCR_OK, ScrBody, ScrContext, ScrInstance, ScrMaskedBody};
use scrutineer_sdk::{Buffer, Context, Error, Instance, Kind, Result};

use super::instance_state::InstanceState;
use super::status;
use crate::scope::Method;

pub(super) struct RawInstance {
    pub(super) raw: ScrInstance,
    /// The context of `build`, which `drop` is also given.
    pub(super) ctx: ScrContext,
}

// SAFETY: the ABI lets an instance move between threads.
unsafe impl Send for RawInstance {}

impl RawInstance {
    pub(super) fn into_instance(self, kind: Kind) -> Result<Instance> {
        let ScrInstance {
            generate, step, bind, on_generate, reset, backward, save, restore, ..
        } = self.raw;
        let is_component = kind == Kind::Component;
        let main_method = if is_component { step } else { generate };
        if main_method.is_none() {
            let name = if is_component { "step" } else { "generate" };
            return Err(Error::Failed(format!("it left `{name}` null")));
        }
        if !is_component && (bind.is_some() || on_generate.is_some() || reset.is_some()) {
            return Err(Error::Failed(format!("a {kind} gave a method that only a component has")));
        }

        if save.is_some() != restore.is_some() {
            return Err(Error::Failed("it gave only one of `save` and `restore`".to_owned()));
        }

        let shared = Arc::new(Mutex::new(self));
        let mut instance = Instance::new(plain_method(&shared, main_method));
        if backward.is_some() {
            instance = instance.with_backward(plain_method(&shared, backward));
        }
        if is_component {
            instance = instance
                .with_bind(plain_method(&shared, bind))
                .with_on_generate(masked_method(&shared, on_generate))
                .with_reset(masked_method(&shared, reset));
        }
        if save.is_some() {
            instance =
                instance.with_saving(masked_method(&shared, save), masked_method(&shared, restore));
        }
        Ok(instance)
    }

    /// Calls a method of this instance. A null one does nothing.
    fn call(&mut self, method: ScrBody, ctx: &ScrContext) -> Result<()> {
        // SAFETY: the method and the state came from one `build`, and `&mut` keeps calls apart.
        let status = method.map_or(SCR_OK, |method| unsafe { method(self.raw.state, ctx) });
        status::outcome(status)
    }

    /// Calls a method of this instance for the envs in `mask`. A null one does nothing.
    fn call_masked(
        &mut self,
        method: ScrMaskedBody,
        ctx: &ScrContext,
        mask: Buffer<bool>,
    ) -> Result<()> {
        let mask = mask.as_raw();
        // SAFETY: the method and the state came from one `build`, and `&mut` keeps calls apart.
        let status = method.map_or(SCR_OK, |method| unsafe { method(self.raw.state, ctx, mask) });
        status::outcome(status)
    }
}

fn plain_method(
    instance: &Arc<Mutex<RawInstance>>,
    method: ScrBody,
) -> impl Fn(&Context) -> Result<()> + use<> {
    let instance = Arc::clone(instance);
    move |ctx| instance.lock().call(method, &ctx.as_raw())
}

fn masked_method(
    instance: &Arc<Mutex<RawInstance>>,
    method: ScrMaskedBody,
) -> impl Fn(&Context, Buffer<bool>) -> Result<()> + use<> {
    let instance = Arc::clone(instance);
    move |ctx, mask| instance.lock().call_masked(method, &ctx.as_raw(), mask)
}

impl Drop for RawInstance {
    fn drop(&mut self) {
        let ctx = self.ctx;
        let Err(error) = self.call(self.raw.drop, &ctx) else { return };
        if let Some(state) = InstanceState::find(ctx.instance) {
            let code = Method { name: &"`drop`", method: Some("drop"), unit: Some(state.unit()) };
            state.remember(status::blame(&code, error));
        }
    }
}
