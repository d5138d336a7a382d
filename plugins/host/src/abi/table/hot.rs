//! The host functions that a plugin may call from any of its methods.

use std::ffi::c_void;
use std::mem::offset_of;

use scrutineer_sdk::Loop;
use scrutineer_sdk::abi::*;

use super::serve::{host_functions, null_body};
use crate::Result;
use crate::abi::{buffers, read};
use crate::device::{Arg, Launch, Shape};
use crate::error::require;

const MAX_ARGS: usize = 64;
/// The size that an `ScrLaunch` had at first in ABI version 1.
const FIRST_LAUNCH_SIZE: usize = offset_of!(ScrLaunch, shared_bytes);

host_functions! {
    fn launch(caller, raw: *const ScrLaunch) -> ScrStatus {
        let raw = read::sized_since(raw, &[FIRST_LAUNCH_SIZE], "ScrLaunch")?;
        // The kernel is looked up first, so that an error in the shape or an argument can name it.
        let kernel = caller.instance.kernel(raw.kernel);
        let kernel = kernel.map(|kernel| caller.launched.get_or_init(|| kernel));
        let shape = Shape::new(raw.envs, raw.threads_per_env, raw.grid, raw.block)?;
        let shape = shape.with_shared_bytes(raw.shared_bytes)?;
        let raw_args = read::array(raw.args, raw.arg_count, MAX_ARGS, "arguments")?;
        let args = raw_args.iter().map(|arg| read_arg(arg)).collect::<Result<_>>()?;
        let stream = caller.stream()?;
        let kernel = kernel?;
        stream.launching(kernel).launch(Launch::new(kernel, shape, args)?)
    }

    fn copy(caller, to: u64, from: u64) -> ScrStatus {
        caller.stream()?.copy(&buffers::find(to)?, &buffers::find(from)?, None)
    }

    fn fill(caller, buffer: u64, element: ScrType, value: *const c_void) -> ScrStatus {
        caller.stream()?.fill(&buffers::find(buffer)?, read::value(value, element)?)
    }

    fn skip_unless(caller, flag: u64, body: ScrBody, data: *mut c_void) -> ScrStatus {
        caller.stream()?.skip_unless(&buffers::find(flag)?, || caller.call_back(body, data))
    }

    fn bounded_loop(caller, raw: *const ScrLoop) -> ScrStatus {
        let raw = read::sized(raw, "ScrLoop")?;
        let body = raw.body.ok_or_else(null_body)?;
        let active = buffers::find(raw.active)?;
        require!(
            active.rows() == caller.ctx.envs,
            "a loop needs one flag for each env, not {active:?}"
        );
        let ScrLoop { iterations, first_check, check_every, .. } = raw;
        let bounds = Loop { iterations, first_check, check_every };
        let iterate = |iteration| caller.enter_body(|| body(raw.data, &caller.ctx, iteration));
        caller.instance.looper()?.run(&caller.stream()?, bounds, &active, iterate)
    }

    fn document(caller, data: *const c_void, bytes: usize) -> u64 {
        Ok(caller.device.documents().keep(read::bytes(data, bytes)?))
    }

    fn device(caller) -> u32 {
        Ok(if caller.device.tell_kind().runs_cuda() { SCR_DEVICE_CUDA } else { SCR_DEVICE_CPU })
    }

    fn cuda_stream(caller, stream: *mut *mut c_void) -> ScrStatus {
        let address = caller.stream()?.cuda_stream()?.expose_provenance();
        read::write_back(stream.cast(), &address.to_ne_bytes())
    }

    fn cuda_pointer(_caller, buffer: u64) -> u64 {
        buffers::find(buffer)?.cuda_pointer()
    }
}

/// # Safety
/// `raw.value` must be null or point to an element of type `raw.element`.
unsafe fn read_arg(raw: &ScrArg) -> Result<Arg> {
    // SAFETY: passed on from the caller.
    match unsafe { read::optional_value(raw.value, raw.element) }? {
        Some(value) => Ok(Arg::Value(value)),
        None => Ok(Arg::Buffer(buffers::find(raw.buffer)?)),
    }
}
