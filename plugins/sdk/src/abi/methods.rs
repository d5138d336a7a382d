//! Lowers the methods of a Rust instance to the C vtable.
//!
//! Every `unsafe` block here rests on the same facts: `state` comes from `lower_instance`, and the
//! host makes one call on it at a time, the last to `drop`, each with a context of its own.

use std::ffi::c_void;

use super::*;
use crate::{Buffer, Context, Instance, Result};

pub(super) fn lower_instance(instance: Instance, out: &mut ScrInstance) {
    out.generate = Some(run);
    out.step = Some(run);
    out.drop = Some(drop_instance);
    out.bind = instance.bind.is_some().then_some(bind as _);
    out.on_generate = instance.on_generate.is_some().then_some(on_generate as _);
    out.reset = instance.reset.is_some().then_some(reset as _);
    out.backward = instance.backward.is_some().then_some(backward as _);
    out.state = Box::into_raw(Box::new(instance)).cast();
}

/// # Safety
/// The pointers must be those that a host passes under the rules of the ABI.
unsafe fn call(
    state: *mut c_void,
    ctx: *const ScrContext,
    method: impl FnOnce(&mut Instance, &Context) -> Result<()>,
) -> ScrStatus {
    // SAFETY: see the module's note.
    let (instance, ctx) = unsafe { (&mut *state.cast::<Instance>(), Context::from_raw(*ctx)) };
    guard(ctx.handle().host(), || method(instance, &ctx))
}

unsafe extern "C" fn run(state: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, Instance::generate) }
}

unsafe extern "C" fn bind(state: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, Instance::bind) }
}

unsafe extern "C" fn backward(state: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, Instance::backward) }
}

unsafe extern "C" fn on_generate(
    state: *mut c_void,
    ctx: *const ScrContext,
    mask: ScrBuffer,
) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, |instance, ctx| instance.on_generate(ctx, Buffer::new(mask))) }
}

unsafe extern "C" fn reset(
    state: *mut c_void,
    ctx: *const ScrContext,
    mask: ScrBuffer,
) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, |instance, ctx| instance.reset(ctx, Buffer::new(mask))) }
}

unsafe extern "C" fn drop_instance(state: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: see the module's note.
    let (instance, handle) =
        unsafe { (Box::from_raw(state.cast::<Instance>()), Handle::new(*ctx)) };
    guard(handle.host(), || {
        drop(instance);
        Ok(())
    })
}
