//! The functions that plugins call.
//!
//! Each trusts the plugin only for what cannot be checked: that a pointer which is not null leads
//! to what the ABI says. That is the safety argument of every `unsafe` block here.

use std::cell::OnceCell;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{ElementType, Loop};

use super::tenant::{self, Keeper, Tenant};
use super::{Kernel, declaration, read, status};
use crate::device::{Arg, Launch, Shape, Value};
use crate::error::require;
use crate::program::Assembly;
use crate::scope::{self, Phase};
use crate::{Buffer, ChannelLayout, Device, DeviceKind, Error, Result, Stream};

const MAX_ARGS: usize = 64;

pub(super) static HOST: ScrHost = ScrHost {
    abi_version: SCR_ABI_VERSION,
    size: size_of::<ScrHost>(),
    fail: status::fail,
    seeds,
    param,
    dynamic,
    input,
    output,
    scratch,
    table,
    kernel,
    alloc,
    free,
    stream,
    synchronize,
    upload,
    read,
    capture,
    launch_graph,
    launch,
    copy,
    fill,
    skip_unless,
    device,
    cuda_stream,
    cuda_pointer,
    read_channel,
    describe,
    fail_bit,
    bounded_loop,
    bound_input,
    alias,
    gradient,
    document,
    adopt,
    fail_with: status::fail_with,
};

/// The plugin that is making a call.
struct Caller {
    ctx: ScrContext,
    phase: Option<Phase>,
    tenant: Arc<Tenant>,
    /// The tenant's device, marked with the caller's line.
    device: Device,
    /// The kernel that the call launches, for the error if it is refused.
    launched: OnceCell<Kernel>,
}

impl Caller {
    fn stream(&self) -> Result<Stream> {
        self.device.find_stream(self.ctx.stream).ok_or_else(|| {
            Error::Invalid("its stream no longer exists: use the context of each call".to_owned())
        })
    }

    fn provide(&self, step: impl FnOnce(&mut Assembly) -> Result<Buffer>) -> Result<ScrBuffer> {
        Ok(self.tenant.lend(self.tenant.assemble(step)?, Keeper::Host))
    }

    /// The same for a buffer that outlives the instance.
    fn share(&self, step: impl FnOnce(&mut Assembly) -> Result<Buffer>) -> Result<ScrBuffer> {
        Ok(self.tenant.lend(self.tenant.assemble(step)?, Keeper::Other))
    }

    fn alloc(&self, name: &str, element: ElementType, shape: [usize; 2]) -> Result<Buffer> {
        self.device.alloc_unwritten(name, element, shape, false)
    }

    /// Runs a callback of the plugin's on the caller's stream.
    ///
    /// # Safety
    /// `body` and `data` must be what the plugin passed in this call.
    unsafe fn call_back(&self, body: ScrBody, data: *mut c_void) -> Result<()> {
        let body = body.ok_or_else(null_body)?;
        // SAFETY: see the module's note.
        self.enter_body(|| unsafe { body(data, &self.ctx) })
    }

    fn enter_body(&self, body: impl FnOnce() -> ScrStatus) -> Result<()> {
        self.tenant
            .enter(self.phase.unwrap_or(Phase::Hot), &"a body", None, || status::outcome(body()))
    }
}

fn null_body() -> Error {
    Error::Invalid("the body is null".to_owned())
}

/// Serves the host function `call`. A failure is kept for the host to report, and gives `None`.
///
/// # Safety
/// The pointers must be those that a plugin passes under the rules of the ABI.
unsafe fn serve<T>(
    call: &'static str,
    ctx: *const ScrContext,
    site: ScrSite,
    body: impl FnOnce(&Caller) -> Result<T>,
) -> Option<T> {
    let phase = scope::current();
    scope::suspend(|| {
        // SAFETY: see the module's note.
        let (ctx, site) = unsafe { (*ctx.as_ref()?, read::site(site)) };
        let (named, running) = (Tenant::find(ctx.instance), Tenant::running_on_this_thread());
        // A handle may be another instance's, but the failure is that of the code that used it.
        let blamed = running.or_else(|| named.clone())?;
        // A plugin that has failed, or whose instance is gone, must still be able to clean up.
        let is_cleanup = call == "free";
        if blamed.has_failed() && !is_cleanup {
            return None;
        }
        let mut launched = None;
        let result = match named.or_else(|| is_cleanup.then(|| Arc::clone(&blamed))) {
            _ if matches!(phase, Some(Phase::Kernel | Phase::PlainKernel)) && call != "document" => Err(Error::Invalid("a kernel cannot call the host".to_owned())),
            None => Err(Error::Invalid(
                "its stream or device was kept from an instance that has been dropped: use the context of each call".to_owned(),
            )),
            Some(tenant) => {
                let device = tenant.device().called_from(site.clone());
                let caller = Caller { ctx, phase, tenant, device, launched: OnceCell::new() };
                let result = body(&caller);
                launched = caller.launched.into_inner();
                result
            }
        };
        let locate = |cause| match cause {
            // These already name their own code or line, or are no fault of this call.
            Error::Plugin { .. }
            | Error::Call { .. }
            | Error::Breach { .. }
            | Error::Refused(_)
            | Error::Unsupported(_)
            | Error::DeviceLost(_) => cause,
            _ => {
                let kernel = launched.map(|kernel| kernel.name().to_owned());
                Error::Call { call, site, kernel, cause: Box::new(cause) }
            }
        };
        result.map_err(|cause| blamed.remember(locate(cause))).ok()
    })
}

/// What a host function returns for a result, or for a failure.
trait Reply<T> {
    fn reply(result: Option<T>) -> Self;
}

impl Reply<()> for ScrStatus {
    fn reply(result: Option<()>) -> Self {
        result.map_or(SCR_FAILED, |()| SCR_OK)
    }
}

impl<T: Default> Reply<T> for T {
    fn reply(result: Option<T>) -> Self {
        result.unwrap_or_default()
    }
}

/// Defines host functions, each taking a context and a site before the listed arguments.
macro_rules! host_functions {
    ($(fn $name:ident($caller:ident $(, $arg:ident: $type:ty)*) -> $reply:ty $body:block)*) => {$(
        unsafe extern "C" fn $name(ctx: *const ScrContext, site: ScrSite $(, $arg: $type)*) -> $reply {
            // SAFETY: see the module's note.
            Reply::reply(unsafe { serve(stringify!($name), ctx, site, |$caller| $body) })
        }
    )*};
}

host_functions! {
    fn seeds(caller) -> ScrBuffer {
        caller.share(|assembly| Ok(assembly.seeds()))
    }

    fn param(caller, name: *const c_char, value: *mut f64) -> ScrStatus {
        let name = read::name(name, "parameter")?;
        let found = caller.tenant.assemble(|assembly| assembly.param(&name))?;
        read::write_back(value.cast(), &found.to_ne_bytes())
    }

    fn dynamic(caller, name: *const c_char, element: ScrType) -> ScrBuffer {
        let (name, element) = (read::name(name, "parameter")?, read::element(element)?);
        caller.provide(|assembly| assembly.dynamic(&name, element))
    }

    fn input(caller, name: *const c_char, element: ScrType) -> ScrBuffer {
        let (name, element) = (read::name(name, "input")?, read::element(element)?);
        caller.provide(|assembly| assembly.input(&name, element))
    }

    fn output(caller, channel: *const ScrChannel) -> ScrBuffer {
        let (layout, count) = declaration::channel(channel)?;
        let alloc = |it: &ChannelLayout, shape| caller.tenant.device().alloc_unwritten(&it.name, it.element, shape, true);
        caller.provide(|assembly| assembly.output(layout, count.map(tenant::buffer).transpose()?, alloc))
    }

    fn adopt(caller, channel: *const ScrChannel, address: u64, is_output: bool) -> ScrBuffer {
        let (layout, count) = declaration::channel(channel)?;
        let adopt = |it: &ChannelLayout, shape| {
            let buffer = caller.device.adopt(&it.name, it.element, shape, address)?;
            let zero = Value::from_lanes(it.element, [0.0; 4]);
            caller.device.prepare(&buffer, is_output, Some(zero)).map(|()| buffer)
        };
        caller.provide(|assembly| match is_output {
            true => assembly.output(layout, count.map(tenant::buffer).transpose()?, adopt),
            false => adopt(&layout, [assembly.envs(), layout.row_len()]),
        })
    }

    fn document(caller, data: *const c_void, bytes: usize) -> u64 {
        Ok(caller.device.documents().keep(read::bytes(data, bytes)?))
    }

    fn read_channel(caller, port: *const c_char, element: ScrType) -> ScrBuffer {
        let (port, element) = (read::name(port, "port")?, read::element(element)?);
        caller.share(|assembly| assembly.read(&port, element))
    }

    fn bound_input(caller, channel: *const ScrChannel, fallback: *const c_void) -> ScrBuffer {
        let (layout, _) = declaration::channel(channel)?;
        let fallback = (!fallback.is_null()).then(|| read::value(fallback, layout.element.code())).transpose()?;
        let (name, buffer) = caller.tenant.assemble(|assembly| assembly.bound_input(layout, fallback))?;
        Ok(caller.tenant.lend_input(name, buffer))
    }

    fn alias(caller, name: *const c_char, port: *const c_char) -> ScrStatus {
        let (name, port) = (read::name(name, "field")?, read::name(port, "port")?);
        caller.tenant.assemble(|assembly| assembly.alias(name, &port))
    }

    fn gradient(caller, buffer: u64) -> ScrBuffer {
        caller.provide(|assembly| assembly.gradient(&tenant::buffer(buffer)?))
    }

    fn describe(caller, port: *const c_char, index: usize, info: *mut ScrChannelInfo) -> ScrStatus {
        let size = read::sized(info, "ScrChannelInfo")?.size;
        let found = caller.tenant.assemble(|assembly| {
            let layout = match read::text(port) {
                Some(port) => assembly.describe(&port),
                None => assembly.readable().get(index).copied(),
            };
            layout.map_or(Ok(ScrChannelInfo::none()), declaration::channel_info)
        })?;
        info.write_unaligned(ScrChannelInfo { size, ..found });
        Ok(())
    }

    fn fail_bit(caller, name: *const c_char) -> u32 {
        let name = read::name(name, "fail bit")?;
        caller.tenant.assemble(|assembly| assembly.fail_bit(&name))
    }

    fn bounded_loop(caller, bounded: *const ScrLoop) -> ScrStatus {
        let ScrLoop { iterations, first_check, check_every, active, body, data, .. } = read::sized(bounded, "ScrLoop")?;
        let (body, active) = (body.ok_or_else(null_body)?, tenant::buffer(active)?);
        require!(active.rows() == caller.ctx.envs, "a loop needs one flag for each env, not {active:?}");
        let bounds = Loop { iterations, first_check, check_every };
        let iterate = |i| caller.enter_body(|| body(data, &caller.ctx, i));
        caller.tenant.looper()?.run(&caller.stream()?, bounds, &active, iterate)
    }

    fn scratch(caller, name: *const c_char, element: ScrType, row_len: usize) -> ScrBuffer {
        let (name, element) = (read::name(name, "buffer")?, read::element(element)?);
        caller.provide(|assembly| caller.alloc(&name, element, [assembly.envs(), row_len]))
    }

    fn table(caller, name: *const c_char, element: ScrType, data: *const c_void, len: usize) -> ScrBuffer {
        let (name, element) = (read::name(name, "table")?, read::element(element)?);
        caller.provide(|_| {
            let (table, stream) = (caller.device.alloc(&name, element, 1, len)?, caller.stream()?);
            stream.upload_bytes(&table, read::bytes(data, table.byte_len())?)?;
            Ok(table.read_only())
        })
    }

    fn kernel(caller, kernel: *const ScrKernel) -> u64 {
        Ok(caller.tenant.keep_kernel(Kernel::from_raw(&caller.device, kernel, Some(caller.tenant.unit()))?))
    }

    fn alloc(caller, name: *const c_char, element: ScrType, rows: usize, row_len: usize) -> ScrBuffer {
        let (name, element) = (read::name(name, "buffer")?, read::element(element)?);
        Ok(caller.tenant.lend(caller.alloc(&name, element, [rows, row_len])?, Keeper::Plugin))
    }

    fn free(caller, buffer: u64) -> ScrStatus {
        tenant::free(&caller.device, buffer)
    }

    fn stream(caller) -> u64 {
        Ok(caller.tenant.keep_stream(caller.device.stream()?))
    }

    fn synchronize(caller, whole_device: bool) -> ScrStatus {
        if whole_device { caller.device.synchronize() } else { caller.stream()?.synchronize() }
    }

    fn upload(caller, buffer: u64, data: *const c_void, bytes: usize) -> ScrStatus {
        caller.stream()?.upload_bytes(&sized_buffer(buffer, bytes)?, read::bytes(data, bytes)?)
    }

    fn read(caller, buffer: u64, data: *mut c_void, bytes: usize) -> ScrStatus {
        read::write_back(data, &caller.stream()?.read_bytes(&sized_buffer(buffer, bytes)?)?)
    }

    fn capture(caller, body: ScrBody, data: *mut c_void) -> u64 {
        Ok(caller.tenant.keep_graph(caller.stream()?.capture(|| caller.call_back(body, data))?))
    }

    fn launch_graph(caller, graph: u64) -> ScrStatus {
        caller.stream()?.launch_graph(&caller.tenant.graph(graph)?)
    }

    fn launch(caller, launch: *const ScrLaunch) -> ScrStatus {
        let raw = read::sized(launch, "ScrLaunch")?;
        let kernel = caller.tenant.kernel(raw.kernel).map(|kernel| caller.launched.get_or_init(|| kernel));
        let shape = Shape::new(raw.envs, raw.threads_per_env, raw.grid, raw.block)?;
        let arg = |raw: &ScrArg| match raw.value.is_null() {
            true => tenant::buffer(raw.buffer).map(Arg::Buffer),
            false => read::value(raw.value, raw.element).map(Arg::Value),
        };
        let args = read::array(raw.args, raw.arg_count, MAX_ARGS, "arguments")?;
        let args = args.iter().map(arg).collect::<Result<_>>()?;
        caller.stream()?.launch(Launch::new(kernel?, shape, args)?)
    }

    fn copy(caller, to: u64, from: u64) -> ScrStatus {
        caller.stream()?.copy(&tenant::buffer(to)?, &tenant::buffer(from)?, None)
    }

    fn fill(caller, buffer: u64, element: ScrType, value: *const c_void) -> ScrStatus {
        caller.stream()?.fill(&tenant::buffer(buffer)?, read::value(value, element)?)
    }

    fn skip_unless(caller, flag: u64, body: ScrBody, data: *mut c_void) -> ScrStatus {
        caller.stream()?.skip_unless(&tenant::buffer(flag)?, || caller.call_back(body, data))
    }

    fn device(caller) -> u32 {
        Ok(if caller.device.kind() == DeviceKind::Cuda { SCR_DEVICE_CUDA } else { SCR_DEVICE_CPU })
    }

    fn cuda_stream(caller, stream: *mut *mut c_void) -> ScrStatus {
        read::write_back(stream.cast(), &caller.stream()?.cuda_stream()?.expose_provenance().to_ne_bytes())
    }

    fn cuda_pointer(_caller, buffer: u64) -> u64 {
        tenant::buffer(buffer)?.cuda_pointer()
    }
}

fn sized_buffer(id: u64, bytes: usize) -> Result<Buffer> {
    let buffer = tenant::buffer(id)?;
    require!(bytes == buffer.byte_len(), "{bytes} bytes do not fit {buffer:?}");
    Ok(buffer)
}
