//! Lowers the methods of a Rust instance to the C vtable.
//!
//! Every `unsafe` block here rests on the same facts: `state` comes from `lower_instance`, and the
//! host makes one call on it at a time, the last to `drop`, each with a context of its own.

use std::ffi::c_void;

use crate::calls::Context;
use crate::data::Buffer;
use crate::error::Result;
use crate::ffi::guard;
use crate::plugin::Instance;
use crate::raw::{ScrBuffer, ScrContext, ScrInstance, ScrStatus};

pub(super) fn lower_instance(instance: Instance, out: &mut ScrInstance) {
    out.generate = Some(run);
    out.step = Some(run);
    out.drop = Some(drop_instance);
    if instance.bind.is_some() {
        out.bind = Some(bind);
    }
    if instance.on_generate.is_some() {
        out.on_generate = Some(on_generate);
    }
    if instance.reset.is_some() {
        out.reset = Some(reset);
    }
    if instance.backward.is_some() {
        out.backward = Some(backward);
    }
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
    let instance = unsafe { &mut *state.cast::<Instance>() };
    // SAFETY: see the module's note.
    let ctx = unsafe { Context::from_raw(*ctx) };
    guard(ctx.handle.host(), || method(instance, &ctx))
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
    let instance = unsafe { Box::from_raw(state.cast::<Instance>()) };
    // SAFETY: see the module's note.
    let ctx = unsafe { Context::from_raw(*ctx) };
    guard(ctx.handle.host(), || {
        drop(instance);
        Ok(())
    })
}
