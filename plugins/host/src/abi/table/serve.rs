//! What all host functions share: finding the caller, and keeping a failure to report.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::sync::Arc;

use scrutineer_sdk::abi::{SCR_FAILED, SCR_OK, ScrBody, ScrContext, ScrSite, ScrStatus};

use crate::abi::instance_state::InstanceState;
use crate::abi::{read, status};
use crate::device::Kernel;
use crate::error::require;
use crate::scope::{self, Phase};
use crate::{Device, Error, Result, Site, Stream};

/// The one function that still works for a plugin that has failed, or whose instance is gone.
const CLEANUP_FUNCTION: &str = "free";
/// The one function that a kernel may call.
const KERNEL_FUNCTION: &str = "document";

/// The plugin that is making a call.
pub(super) struct Caller<'a> {
    pub(super) ctx: ScrContext,
    phase: Option<Phase>,
    pub(super) instance: &'a InstanceState,
    /// The instance's device, marked with the caller's line.
    pub(super) device: Device,
    /// The kernel that the call launches, which its error names if it is refused.
    pub(super) launched: &'a OnceCell<Kernel>,
}

impl Caller<'_> {
    /// The stream of the context that the plugin passed.
    pub(super) fn stream(&self) -> Result<Stream> {
        self.device.find_stream(self.ctx.stream).ok_or_else(|| {
            Error::Invalid("its stream no longer exists: use the context of each call".to_owned())
        })
    }

    /// Runs a callback of the plugin's on the caller's stream.
    ///
    /// # Safety
    /// `body` and `data` must be what the plugin passed in this call.
    pub(super) unsafe fn call_back(&self, body: ScrBody, data: *mut c_void) -> Result<()> {
        let body = body.ok_or_else(null_body)?;
        // SAFETY: passed on from the caller.
        self.enter_body(|| unsafe { body(data, &self.ctx) })
    }

    /// Runs `body` as plugin code, in the phase that made the call.
    pub(super) fn enter_body(&self, body: impl FnOnce() -> ScrStatus) -> Result<()> {
        let phase = self.phase.unwrap_or(Phase::Hot);
        self.instance.enter(phase, &"a body", None, || status::outcome(body()))
    }
}

pub(super) fn null_body() -> Error {
    Error::Invalid("the body is null".to_owned())
}

/// Serves the host function `call`. A failure is kept for the host to report, and gives `None`.
///
/// # Safety
/// The pointers must be those that a plugin passes under the rules of the ABI.
pub(super) unsafe fn serve<T>(
    call: &'static str,
    ctx: *const ScrContext,
    site: ScrSite,
    body: impl FnOnce(&Caller<'_>) -> Result<T>,
) -> Option<T> {
    let phase = scope::current();
    scope::suspend(|| {
        // SAFETY: passed on from the caller.
        let ctx = *unsafe { ctx.as_ref() }?;
        // SAFETY: passed on from the caller.
        let site = unsafe { read::site(site) };
        let mut instance = InstanceState::find(ctx.instance);
        // A context may be another instance's, but the failure is that of the code that used it.
        let blamed = InstanceState::running_on_this_thread().or_else(|| instance.clone())?;
        if call == CLEANUP_FUNCTION {
            instance.get_or_insert_with(|| Arc::clone(&blamed));
        } else if blamed.has_failed() {
            return None;
        }

        let launched = OnceCell::new();
        let result = require_may_call(call, phase, instance.as_deref()).and_then(|instance| {
            let device = instance.device().called_from(site.clone());
            body(&Caller { ctx, phase, instance, device, launched: &launched })
        });
        match result {
            Ok(reply) => Some(reply),
            Err(cause) => {
                blamed.remember(refusal(call, site, launched.get(), cause));
                None
            }
        }
    })
}

/// Returns the instance if it still exists, and if code in `phase` may make this call.
fn require_may_call<'a>(
    call: &str,
    phase: Option<Phase>,
    instance: Option<&'a InstanceState>,
) -> Result<&'a InstanceState> {
    let is_in_kernel = matches!(phase, Some(Phase::Kernel | Phase::PlainKernel));
    require!(!is_in_kernel || call == KERNEL_FUNCTION, "a kernel cannot call the host");
    let stale = "its stream or device was kept from an instance that has been dropped: use the \
                 context of each call";
    instance.ok_or_else(|| Error::Invalid(stale.to_owned()))
}

/// The error to report for a call that failed with `cause`.
fn refusal(call: &'static str, site: Site, kernel: Option<&Kernel>, cause: Error) -> Error {
    match cause {
        // These already name their own code or line, or are no fault of this call.
        Error::Plugin { .. }
        | Error::Call { .. }
        | Error::Emulated { .. }
        | Error::Breach { .. }
        | Error::Refused(_)
        | Error::Unsupported(_)
        | Error::DeviceLost(_) => cause,
        _ => {
            let kernel = kernel.map(|kernel| kernel.name().to_owned());
            Error::Call { call, site, kernel, cause: Box::new(cause) }
        }
    }
}

/// What a host function returns for a result, or for a failure.
pub(super) trait Reply<T> {
    fn reply(result: Option<T>) -> Self;
}

impl Reply<()> for ScrStatus {
    fn reply(result: Option<()>) -> Self {
        if result.is_some() { SCR_OK } else { SCR_FAILED }
    }
}

impl<T: Default> Reply<T> for T {
    fn reply(result: Option<T>) -> Self {
        result.unwrap_or_default()
    }
}

/// Defines host functions, each taking a context and a site before the listed arguments.
///
/// A body gets a [`Caller`] and returns a `Result`. It is an `unsafe` context, in which it may read
/// through the plugin's pointers.
macro_rules! host_functions {
    ($(fn $name:ident($caller:ident $(, $arg:ident: $type:ty)* $(,)?) -> $reply:ty $body:block)*) => {$(
        pub(super) unsafe extern "C" fn $name(
            ctx: *const scrutineer_sdk::abi::ScrContext,
            site: scrutineer_sdk::abi::ScrSite,
            $($arg: $type),*
        ) -> $reply {
            use super::serve::{Reply, serve};
            // SAFETY: the plugin vouches for its pointers.
            Reply::reply(unsafe { serve(stringify!($name), ctx, site, |$caller| $body) })
        }
    )*};
}
pub(super) use host_functions;
