//! The calls into the host for a stream and its device. The note of [`handle`](super::handle) says
//! why they are sound.

use std::ffi::c_void;
use std::panic::Location;
use std::ptr;

use super::handle::{check_buffer, check_id, check_status};
use super::{Context, Handle, Loop};
use crate::data::Element;
use crate::error::Result;
use crate::ffi::{c_string, guard, has_fail_with};
use crate::kernel::{Args, Kernel, Registration, Threads};
use crate::raw::{
    SCR_DEVICE_CUDA, SCR_HAS_CUDA_OPTIONS, ScrArg, ScrBuffer, ScrContext, ScrLaunch, ScrLoop,
    ScrSite, ScrStatus,
};

/// Code that the host calls back to have it enqueue work.
type Body<'a> = &'a mut dyn FnMut(&Context) -> Result<()>;
/// Code that the host calls back to have it enqueue one iteration of a loop.
type LoopBody<'a> = &'a mut dyn FnMut(&Context, usize) -> Result<()>;

impl Handle {
    /// Registers a kernel, whose arguments must be `A`.
    #[track_caller]
    pub(crate) fn kernel<A>(&self, mut registration: Registration) -> Result<Kernel<A>> {
        if registration.has_cuda_options() {
            self.require_feature(SCR_HAS_CUDA_OPTIONS, "a CUDA file, include folders or defines")?;
        }
        if !has_fail_with(self.host()) {
            registration.make_cuda_source_now();
        }
        let site = ScrSite::caller();
        let id = registration.hand_over(|raw| {
            // SAFETY: see the module's note.
            check_id(unsafe { (self.host().kernel)(&self.raw, site, raw) })
        })?;
        Ok(Kernel::new(id))
    }

    #[track_caller]
    pub(super) fn alloc<T: Element>(
        &self,
        name: &str,
        rows: usize,
        row_len: usize,
    ) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        // SAFETY: see the module's note.
        check_buffer(unsafe {
            (self.host().alloc)(&self.raw, site, name.as_ptr(), T::TYPE.code(), rows, row_len)
        })
    }

    pub(super) fn free(&self, buffer: u64, location: &'static Location<'static>) {
        // SAFETY: see the module's note. The host reports a failure itself.
        unsafe { (self.host().free)(&self.raw, ScrSite::of(location), buffer) };
    }

    #[track_caller]
    pub(super) fn new_stream(&self) -> Result<Self> {
        // SAFETY: see the module's note.
        let stream = check_id(unsafe { (self.host().stream)(&self.raw, ScrSite::caller()) })?;
        Ok(Self { raw: ScrContext { stream, ..self.raw } })
    }

    #[track_caller]
    pub(super) fn synchronize_stream(&self) -> Result<()> {
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().synchronize)(&self.raw, ScrSite::caller(), false) })
    }

    #[track_caller]
    pub(super) fn synchronize_device(&self) -> Result<()> {
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().synchronize)(&self.raw, ScrSite::caller(), true) })
    }

    #[track_caller]
    pub(super) fn upload(&self, buffer: u64, bytes: &[u8]) -> Result<()> {
        let site = ScrSite::caller();
        let data = bytes.as_ptr().cast();
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().upload)(&self.raw, site, buffer, data, bytes.len()) })
    }

    #[track_caller]
    pub(super) fn read(&self, buffer: u64, bytes: &mut [u8]) -> Result<()> {
        let site = ScrSite::caller();
        let data = bytes.as_mut_ptr().cast();
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().read)(&self.raw, site, buffer, data, bytes.len()) })
    }

    #[track_caller]
    pub(super) fn capture(&self, mut body: Body<'_>) -> Result<u64> {
        let site = ScrSite::caller();
        let data = ptr::from_mut(&mut body).cast();
        // SAFETY: see the module's note.
        check_id(unsafe { (self.host().capture)(&self.raw, site, Some(call_body), data) })
    }

    #[track_caller]
    pub(super) fn launch_graph(&self, graph: u64) -> Result<()> {
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().launch_graph)(&self.raw, ScrSite::caller(), graph) })
    }

    /// Enqueues a kernel. Findings name `location` as the line of the launch.
    pub(crate) fn launch<A: Args>(
        &self,
        location: &'static Location<'static>,
        kernel: Kernel<A>,
        threads: Threads,
        args: &A,
    ) -> Result<()> {
        self.launch_untyped(ScrSite::of(location), kernel.id, threads, args.lower().as_ref())
    }

    /// Enqueues the kernel with this `id`. The host checks the arguments against its slots.
    pub(crate) fn launch_untyped(
        &self,
        site: ScrSite,
        id: u64,
        threads: Threads,
        args: &[ScrArg],
    ) -> Result<()> {
        if threads.shared_bytes > 0 {
            self.require_feature(SCR_HAS_CUDA_OPTIONS, "dynamic shared memory")?;
        }
        let launch = ScrLaunch {
            size: size_of::<ScrLaunch>(),
            kernel: id,
            envs: if threads.per_batch { 1 } else { self.envs() },
            threads_per_env: threads.count,
            grid: threads.grid,
            block: threads.block,
            args: args.as_ptr(),
            arg_count: args.len(),
            shared_bytes: threads.shared_bytes,
        };
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().launch)(&self.raw, site, &launch) })
    }

    #[track_caller]
    pub(super) fn copy(&self, to: u64, from: u64) -> Result<()> {
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().copy)(&self.raw, ScrSite::caller(), to, from) })
    }

    #[track_caller]
    pub(super) fn fill<T: Element>(&self, buffer: u64, value: T) -> Result<()> {
        let site = ScrSite::caller();
        let data = ptr::from_ref(&value).cast();
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().fill)(&self.raw, site, buffer, T::TYPE.code(), data) })
    }

    #[track_caller]
    pub(super) fn skip_unless(&self, flag: u64, mut body: Body<'_>) -> Result<()> {
        let site = ScrSite::caller();
        let data = ptr::from_mut(&mut body).cast();
        // SAFETY: see the module's note.
        check_status(unsafe {
            (self.host().skip_unless)(&self.raw, site, flag, Some(call_body), data)
        })
    }

    #[track_caller]
    pub(super) fn bounded_loop(
        &self,
        bounds: Loop,
        active: u64,
        mut body: LoopBody<'_>,
    ) -> Result<()> {
        let raw_loop = ScrLoop {
            size: size_of::<ScrLoop>(),
            iterations: bounds.iterations,
            first_check: bounds.first_check,
            check_every: bounds.check_every,
            active,
            body: Some(call_loop_body),
            data: ptr::from_mut(&mut body).cast(),
        };
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().bounded_loop)(&self.raw, ScrSite::caller(), &raw_loop) })
    }

    #[track_caller]
    pub(super) fn is_cuda(&self) -> bool {
        // SAFETY: see the module's note.
        let device = unsafe { (self.host().device)(&self.raw, ScrSite::caller()) };
        device == SCR_DEVICE_CUDA
    }

    #[track_caller]
    pub(super) fn cuda_stream(&self) -> Result<*mut c_void> {
        let site = ScrSite::caller();
        let mut stream = ptr::null_mut();
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().cuda_stream)(&self.raw, site, &mut stream) })?;
        Ok(stream)
    }

    #[track_caller]
    pub(super) fn cuda_pointer(&self, buffer: u64) -> Result<u64> {
        // SAFETY: see the module's note.
        check_id(unsafe { (self.host().cuda_pointer)(&self.raw, ScrSite::caller(), buffer) })
    }

    /// Gives the host a document, and returns the number that stands for it.
    #[cfg(feature = "serde")]
    pub(crate) fn document(&self, bytes: &[u8]) -> u64 {
        let data = bytes.as_ptr().cast();
        // SAFETY: see the module's note.
        unsafe { (self.host().document)(&self.raw, ScrSite::caller(), data, bytes.len()) }
    }
}

unsafe extern "C" fn call_body(data: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: `data` is the `Body` on the stack of the call that the host is serving.
    let body = unsafe { &mut *data.cast::<Body<'_>>() };
    // SAFETY: the host passes a context of its own.
    let ctx = unsafe { Context::from_raw(*ctx) };
    guard(ctx.handle.host(), || body(&ctx))
}

unsafe extern "C" fn call_loop_body(
    data: *mut c_void,
    ctx: *const ScrContext,
    iteration: usize,
) -> ScrStatus {
    // SAFETY: `data` is the `LoopBody` on the stack of the call that the host is serving.
    let body = unsafe { &mut *data.cast::<LoopBody<'_>>() };
    // SAFETY: the host passes a context of its own.
    let ctx = unsafe { Context::from_raw(*ctx) };
    guard(ctx.handle.host(), || body(&ctx, iteration))
}
