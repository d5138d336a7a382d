//! Safe calls into the host's function table.
//!
//! Every `unsafe` block here rests on the same two facts: a `Handle` is made only from a context
//! that the host handed out, and the host reads a call's pointers only during that call.

use std::ffi::c_void;
use std::panic::Location;
use std::ptr;

use super::*;
use crate::kernel::{Args, Registration};
use crate::{Builder, Context, Element, Error, Loop, Result, Stream, Threads};

/// A context that the host handed out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle(pub(super) ScrContext);

// SAFETY: the ABI lets any thread use a context, and the host's table is immutable.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl ScrSite {
    /// The line that called the enclosing `#[track_caller]` function.
    #[track_caller]
    pub fn caller() -> Self {
        Self::of(Location::caller())
    }

    fn of(at: &'static Location<'static>) -> Self {
        Self { file: at.file().as_ptr().cast(), file_len: at.file().len() as u32, line: at.line() }
    }
}

pub(super) fn succeeded(status: ScrStatus) -> Result<()> {
    if status == SCR_OK { Ok(()) } else { Err(Error::Host) }
}

fn id(id: u64) -> Result<u64> {
    if id == 0 { Err(Error::Host) } else { Ok(id) }
}

pub(super) fn buffer(buffer: ScrBuffer) -> Result<ScrBuffer> {
    id(buffer.id).map(|_| buffer)
}

impl Builder {
    /// For hosts: the builder of a context.
    ///
    /// # Safety
    /// `raw.host` must point to a host's functions for the rest of the process.
    pub unsafe fn from_raw(raw: ScrContext) -> Self {
        Self(Handle(raw))
    }

    /// For hosts: the context behind this builder.
    pub fn as_raw(&self) -> ScrContext {
        self.0.0
    }
}

impl Context {
    /// For hosts: wraps a context.
    ///
    /// # Safety
    /// `raw.host` must point to a host's functions for the rest of the process.
    pub unsafe fn from_raw(raw: ScrContext) -> Self {
        Self(Stream(Handle(raw)))
    }

    /// For hosts: the context behind this one.
    pub fn as_raw(&self) -> ScrContext {
        self.handle().0
    }
}

impl Handle {
    /// # Safety
    /// `raw` must come from a host.
    pub(crate) unsafe fn new(raw: ScrContext) -> Self {
        Self(raw)
    }

    pub(crate) fn host(&self) -> &'static ScrHost {
        // SAFETY: the table lives as long as the process.
        unsafe { &*self.0.host }
    }

    pub(crate) fn envs(&self) -> usize {
        self.0.envs
    }

    #[track_caller]
    pub(crate) fn seeds(&self) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().seeds)(&self.0, ScrSite::caller()) })
    }

    #[track_caller]
    pub(crate) fn param(&self, name: &str) -> Result<f64> {
        let (name, site, mut value) = (c_string(name)?, ScrSite::caller(), 0.0);
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().param)(&self.0, site, name.as_ptr(), &mut value) })?;
        Ok(value)
    }

    #[track_caller]
    pub(crate) fn dynamic<T: Element>(&self, name: &str) -> Result<ScrBuffer> {
        let (name, site) = (c_string(name)?, ScrSite::caller());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().dynamic)(&self.0, site, name.as_ptr(), T::TYPE.code()) })
    }

    #[track_caller]
    pub(crate) fn input<T: Element>(&self, name: &str) -> Result<ScrBuffer> {
        let (name, site) = (c_string(name)?, ScrSite::caller());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().input)(&self.0, site, name.as_ptr(), T::TYPE.code()) })
    }

    #[track_caller]
    pub(crate) fn fail_bit(&self, name: &str) -> Result<u32> {
        let (name, site) = (c_string(name)?, ScrSite::caller());
        // SAFETY: see the module's note.
        let mask = unsafe { (self.host().fail_bit)(&self.0, site, name.as_ptr()) };
        id(mask.into()).map(|_| mask)
    }

    #[track_caller]
    pub(crate) fn bounded_loop(
        &self,
        bounds: Loop,
        active: u64,
        mut body: Iteration<'_>,
    ) -> Result<()> {
        let Loop { iterations, first_check, check_every } = bounds;
        let (size, data) = (size_of::<ScrLoop>(), ptr::from_mut(&mut body).cast());
        let body = Some(call_iteration as _);
        let raw = ScrLoop { size, iterations, first_check, check_every, active, body, data };
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().bounded_loop)(&self.0, ScrSite::caller(), &raw) })
    }

    #[track_caller]
    pub(crate) fn scratch<T: Element>(&self, name: &str, row_len: usize) -> Result<ScrBuffer> {
        let (name, site, element) = (c_string(name)?, ScrSite::caller(), T::TYPE.code());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().scratch)(&self.0, site, name.as_ptr(), element, row_len) })
    }

    #[track_caller]
    pub(crate) fn table<T: Element>(&self, name: &str, values: &[T]) -> Result<ScrBuffer> {
        let (name, site, element) = (c_string(name)?, ScrSite::caller(), T::TYPE.code());
        let (data, len) = (values.as_ptr().cast(), values.len());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().table)(&self.0, site, name.as_ptr(), element, data, len) })
    }

    #[track_caller]
    pub(crate) fn kernel(&self, registration: Registration) -> Result<u64> {
        let site = ScrSite::caller();
        // SAFETY: see the module's note.
        registration.hand_over(|raw| id(unsafe { (self.host().kernel)(&self.0, site, raw) }))
    }

    #[track_caller]
    pub(crate) fn alloc<T: Element>(
        &self,
        name: &str,
        rows: usize,
        len: usize,
    ) -> Result<ScrBuffer> {
        let (name, site, element) = (c_string(name)?, ScrSite::caller(), T::TYPE.code());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().alloc)(&self.0, site, name.as_ptr(), element, rows, len) })
    }

    pub(crate) fn free(&self, buffer: u64, at: &'static Location<'static>) {
        let site = ScrSite::of(at);
        // SAFETY: see the module's note. The host reports a failure itself.
        unsafe { (self.host().free)(&self.0, site, buffer) };
    }

    #[track_caller]
    pub(crate) fn new_stream(&self) -> Result<Self> {
        // SAFETY: see the module's note.
        let stream = id(unsafe { (self.host().stream)(&self.0, ScrSite::caller()) })?;
        Ok(Self(ScrContext { stream, ..self.0 }))
    }

    #[track_caller]
    pub(crate) fn synchronize(&self, whole_device: bool) -> Result<()> {
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().synchronize)(&self.0, ScrSite::caller(), whole_device) })
    }

    #[track_caller]
    pub(crate) fn upload(&self, buffer: u64, bytes: &[u8]) -> Result<()> {
        let (site, data) = (ScrSite::caller(), bytes.as_ptr().cast());
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().upload)(&self.0, site, buffer, data, bytes.len()) })
    }

    #[track_caller]
    pub(crate) fn read(&self, buffer: u64, bytes: &mut [u8]) -> Result<()> {
        let (site, data) = (ScrSite::caller(), bytes.as_mut_ptr().cast());
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().read)(&self.0, site, buffer, data, bytes.len()) })
    }

    #[track_caller]
    pub(crate) fn capture(&self, mut body: Body<'_>) -> Result<u64> {
        let (site, data) = (ScrSite::caller(), ptr::from_mut(&mut body).cast());
        // SAFETY: see the module's note.
        id(unsafe { (self.host().capture)(&self.0, site, Some(call_body), data) })
    }

    #[track_caller]
    pub(crate) fn launch_graph(&self, graph: u64) -> Result<()> {
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().launch_graph)(&self.0, ScrSite::caller(), graph) })
    }

    pub(crate) fn launch(
        &self,
        at: &'static Location<'static>,
        kernel: u64,
        threads: Threads,
        args: &impl Args,
    ) -> Result<()> {
        let args = args.lower();
        let args = args.as_ref();
        let raw = ScrLaunch {
            size: size_of::<ScrLaunch>(),
            kernel,
            envs: if threads.per_batch { 1 } else { self.0.envs },
            threads_per_env: threads.count,
            grid: threads.grid,
            block: threads.block,
            args: args.as_ptr(),
            arg_count: args.len(),
        };
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().launch)(&self.0, ScrSite::of(at), &raw) })
    }

    #[track_caller]
    pub(crate) fn copy(&self, to: u64, from: u64) -> Result<()> {
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().copy)(&self.0, ScrSite::caller(), to, from) })
    }

    #[track_caller]
    pub(crate) fn fill<T: Element>(&self, buffer: u64, value: T) -> Result<()> {
        let (site, value) = (ScrSite::caller(), ptr::from_ref(&value).cast());
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().fill)(&self.0, site, buffer, T::TYPE.code(), value) })
    }

    #[track_caller]
    pub(crate) fn skip_unless(&self, flag: u64, mut body: Body<'_>) -> Result<()> {
        let (site, data) = (ScrSite::caller(), ptr::from_mut(&mut body).cast());
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().skip_unless)(&self.0, site, flag, Some(call_body), data) })
    }

    #[track_caller]
    pub(crate) fn is_cuda(&self) -> bool {
        // SAFETY: see the module's note.
        unsafe { (self.host().device)(&self.0, ScrSite::caller()) == SCR_DEVICE_CUDA }
    }

    #[track_caller]
    pub(crate) fn cuda_stream(&self) -> Result<*mut c_void> {
        let mut stream = ptr::null_mut();
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().cuda_stream)(&self.0, ScrSite::caller(), &mut stream) })?;
        Ok(stream)
    }

    #[track_caller]
    pub(crate) fn cuda_pointer(&self, buffer: u64) -> Result<u64> {
        // SAFETY: see the module's note.
        id(unsafe { (self.host().cuda_pointer)(&self.0, ScrSite::caller(), buffer) })
    }
}

type Body<'a> = &'a mut dyn FnMut(&Context) -> Result<()>;

unsafe extern "C" fn call_body(data: *mut c_void, ctx: *const ScrContext) -> ScrStatus {
    // SAFETY: `data` is the `Body` on the stack of the call that the host is serving.
    let (body, ctx) = unsafe { (&mut *data.cast::<Body<'_>>(), Context::from_raw(*ctx)) };
    guard(ctx.handle().host(), || body(&ctx))
}

type Iteration<'a> = &'a mut dyn FnMut(&Context, usize) -> Result<()>;

unsafe extern "C" fn call_iteration(
    data: *mut c_void,
    ctx: *const ScrContext,
    i: usize,
) -> ScrStatus {
    // SAFETY: `data` is the `Iteration` on the stack of the call that the host is serving.
    let (body, ctx) = unsafe { (&mut *data.cast::<Iteration<'_>>(), Context::from_raw(*ctx)) };
    guard(ctx.handle().host(), || body(&ctx, i))
}

/// Where `read_inputs` puts its rows.
#[derive(Debug)]
pub(crate) struct InputSink(ScrInputs);

impl InputSink {
    /// # Safety
    /// `raw` must come from a host, and the sink must not outlive that call.
    pub(crate) unsafe fn new(raw: ScrInputs) -> Self {
        Self(raw)
    }

    pub(crate) fn add<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: &[T],
    ) -> Result<()> {
        if shape.iter().try_fold(1, |len: usize, &axis| len.checked_mul(axis)) != Some(values.len())
        {
            let len = values.len();
            return Err(Error::Failed(format!("input `{name}`: {len} values are not {shape:?}")));
        }
        let (name, data) = (c_string(name)?, values.as_ptr().cast());
        let ScrInputs { add, sink, .. } = self.0;
        // SAFETY: `values` holds all that `shape` promises.
        succeeded(unsafe {
            add(sink, name.as_ptr(), T::TYPE.code(), shape.as_ptr(), shape.len(), data)
        })
    }
}

impl crate::InputRows {
    /// For hosts: the call behind these rows, valid while they are borrowed.
    pub fn as_raw(&self) -> ScrInputs {
        self.0.0
    }
}
