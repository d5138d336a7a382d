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

/// # Safety
/// `out` must point to as much of an instance as its `size` says, which nothing else uses.
pub(super) unsafe fn lower_instance(instance: Instance, out: *mut ScrInstance) {
    // SAFETY: passed on from the caller. The size comes first.
    let size = unsafe { out.cast::<usize>().read() };
    let can_save = instance.can_save();
    let lowered = ScrInstance {
        size,
        generate: Some(run),
        step: Some(run),
        drop: Some(drop_instance),
        bind: instance.bind.is_some().then_some(bind),
        on_generate: instance.on_generate.is_some().then_some(on_generate),
        reset: instance.reset.is_some().then_some(reset),
        backward: instance.backward.is_some().then_some(backward),
        save: can_save.then_some(save),
        restore: can_save.then_some(restore),
        state: Box::into_raw(Box::new(instance)).cast(),
    };
    let known_bytes = size.min(size_of::<ScrInstance>());
    // SAFETY: no more is copied than either struct has.
    unsafe { out.cast::<u8>().copy_from_nonoverlapping((&raw const lowered).cast(), known_bytes) };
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

unsafe extern "C" fn save(
    state: *mut c_void,
    ctx: *const ScrContext,
    mask: ScrBuffer,
) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, |instance, ctx| instance.save(ctx, Buffer::new(mask))) }
}

unsafe extern "C" fn restore(
    state: *mut c_void,
    ctx: *const ScrContext,
    mask: ScrBuffer,
) -> ScrStatus {
    // SAFETY: see the module's note.
    unsafe { call(state, ctx, |instance, ctx| instance.restore(ctx, Buffer::new(mask))) }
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
