//! An instance behind the C vtable.

use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_sdk::abi::*;
use scrutineer_sdk::{Context, Instance, Kind};

use super::status;
use super::tenant::{Keeper, Tenant};
use crate::scope::{Method, Phase};
use crate::{Buffer, Result, Stream};

pub(super) struct RawInstance {
    pub(super) raw: ScrInstance,
    pub(super) ctx: ScrContext,
}

// SAFETY: the ABI lets an instance move between threads.
unsafe impl Send for RawInstance {}

impl RawInstance {
    pub(super) fn into_instance(self, kind: Kind) -> scrutineer_sdk::Result<Instance> {
        let ScrInstance { generate, step, bind, on_generate, reset, backward, .. } = self.raw;
        let (run, name) =
            if kind == Kind::Component { (step, "step") } else { (generate, "generate") };
        let failed = |problem: String| Err(scrutineer_sdk::Error::Failed(problem));
        if run.is_none() {
            return failed(format!("it left `{name}` null"));
        }
        let shared = Arc::new(Mutex::new(self));
        let plain = |method| {
            let shared = Arc::clone(&shared);
            move |ctx: &Context| shared.lock().call(method, &ctx.as_raw())
        };
        let masked = |method| {
            let shared = Arc::clone(&shared);
            move |ctx: &Context, mask: scrutineer_sdk::Buffer<bool>| {
                shared.lock().call_masked(method, &ctx.as_raw(), mask.as_raw())
            }
        };
        let mut instance = Instance::new(plain(run));
        if backward.is_some() {
            instance = instance.with_backward(plain(backward));
        }
        match kind {
            Kind::Component => Ok(instance
                .with_bind(plain(bind))
                .with_on_generate(masked(on_generate))
                .with_reset(masked(reset))),
            _ if bind.is_none() && on_generate.is_none() && reset.is_none() => Ok(instance),
            _ => failed(format!("a {kind} gave a method that only a component has")),
        }
    }

    fn call(&mut self, method: ScrBody, ctx: &ScrContext) -> scrutineer_sdk::Result<()> {
        // SAFETY: the method and the state came from one `build`, and `&mut` keeps calls apart.
        status::outcome(method.map_or(SCR_OK, |method| unsafe { method(self.raw.state, ctx) }))
    }

    fn call_masked(
        &mut self,
        method: ScrMaskedBody,
        ctx: &ScrContext,
        mask: ScrBuffer,
    ) -> scrutineer_sdk::Result<()> {
        // SAFETY: as in `call`.
        status::outcome(method.map_or(SCR_OK, |it| unsafe { it(self.raw.state, ctx, mask) }))
    }
}

impl Drop for RawInstance {
    fn drop(&mut self) {
        let ctx = self.ctx;
        if let (Err(error), Some(tenant)) =
            (self.call(self.raw.drop, &ctx), Tenant::find(ctx.instance))
        {
            let code = Method { name: &"`drop`", method: Some("drop"), unit: Some(tenant.unit()) };
            tenant.remember(status::blame(&code, error));
        }
    }
}

/// An instance, with all that the host holds for it.
pub(crate) struct Running {
    pub(super) instance: Option<Instance>,
    pub(super) tenant: Arc<Tenant>,
}

impl Running {
    /// Runs `code`, which calls `method`. Messages call it `name`.
    pub(crate) fn call(
        &mut self,
        phase: Phase,
        name: &dyn std::fmt::Display,
        method: &'static str,
        stream: &Stream,
        code: impl FnOnce(&mut Instance, &Context) -> scrutineer_sdk::Result<()>,
    ) -> Result<()> {
        // SAFETY: the context leads to this host's table.
        let ctx = unsafe { Context::from_raw(self.tenant.context(stream)) };
        let instance = self.instance.as_mut();
        self.tenant.enter(phase, name, Some(method), || {
            instance.map_or(Ok(()), |instance| code(instance, &ctx))
        })
    }

    /// The handle through which the instance can read `mask`.
    pub(crate) fn lend_mask(&self, mask: &Buffer) -> scrutineer_sdk::Buffer<bool> {
        scrutineer_sdk::Buffer::new(self.tenant.lend(mask.read_only(), Keeper::Other))
    }

    pub(crate) fn rebind(&self, find: impl Fn(&str) -> Result<Buffer>) -> Result<()> {
        self.tenant.rebind(find)
    }

    /// Waits for the instance's work, then releases the instance and what it was given.
    pub(crate) fn close(&mut self) -> Result<()> {
        let drained = self.tenant.device().synchronize();
        let dropped = self.tenant.enter(Phase::Cold, &"`drop`", Some("drop"), || {
            self.instance = None;
            Ok(())
        });
        drained.and(dropped).and(self.tenant.evict())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if Tenant::find(self.tenant.id()).is_some() {
            let _ = self.close();
        }
    }
}
