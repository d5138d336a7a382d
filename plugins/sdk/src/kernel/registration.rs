//! Lowers a kernel to the ABI.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::{CudaCode, EnvFn, KernelFn, Signature, Thread, ThreadFn};
use crate::Result;
use crate::abi::*;
use crate::translate::ENTRY;

/// For hosts: a Rust kernel, ready to be registered.
#[derive(Debug)]
pub struct Registration {
    raw: ScrKernel,
    slots: Vec<ScrSlot>,
    arena: Arena,
}

impl Registration {
    /// The `#[kernel]` function `K`.
    pub fn of<K: KernelFn>() -> Result<Self> {
        let mut kernel =
            Self::new::<K::Signature>(K::NAME, K::ARGUMENTS)?.on_cpu::<K::Signature, _>(K::call);
        kernel.raw.flags = SCR_TRACKED;
        kernel.raw.cuda_language = SCR_CUDA_EXACT;
        kernel.raw.cuda_source = K::cuda_source().as_ptr();
        kernel.raw.cuda_entry = kernel.arena.keep(ENTRY)?;
        Ok(kernel)
    }

    pub(crate) fn per_env<S: Signature>(name: &str, body: impl EnvFn<S>) -> Result<Self> {
        Ok(Self::new::<S>(name, &[])?.on_cpu::<S, _>(move |_, items| body.call(items)))
    }

    pub(crate) fn per_thread<S: Signature>(name: &str, body: impl ThreadFn<S>) -> Result<Self> {
        Ok(Self::new::<S>(name, &[])?.on_cpu::<S, _>(move |thread, items| body.call(thread, items)))
    }

    pub(crate) fn cuda<S: Signature>(code: CudaCode<'_>) -> Result<Self> {
        let mut kernel = Self::new::<S>(code.entry, &[])?;
        kernel.raw.cuda_language = code.language;
        kernel.raw.cuda_source = kernel.arena.keep(code.source)?;
        kernel.raw.cuda_entry = kernel.raw.name;
        Ok(kernel)
    }

    pub(crate) fn cuda_with_twin<S: Signature>(
        code: CudaCode<'_>,
        twin: impl ThreadFn<S>,
    ) -> Result<Self> {
        Ok(Self::cuda::<S>(code)?.on_cpu::<S, _>(move |thread, items| twin.call(thread, items)))
    }

    fn new<S: Signature>(name: &str, arguments: &[&str]) -> Result<Self> {
        let raw = ScrKernel {
            size: size_of::<ScrKernel>(),
            name: ptr::null(),
            slots: ptr::null(),
            slot_count: S::SLOTS.len(),
            data: ptr::null_mut(),
            run: None,
            drop: None,
            cuda_language: 0,
            cuda_source: ptr::null(),
            cuda_entry: ptr::null(),
            flags: SCR_TRACKED | SCR_PLAIN,
        };
        let mut kernel = Self { raw, slots: Vec::new(), arena: Arena::default() };
        for (i, &(element, access)) in S::SLOTS.iter().enumerate() {
            let name = arguments.get(i).map_or(Ok(ptr::null()), |name| kernel.arena.keep(name))?;
            kernel.slots.push(ScrSlot { name, element: element.code(), access });
        }
        kernel.raw.slots = kernel.slots.as_ptr();
        kernel.raw.name = kernel.arena.keep(name)?;
        Ok(kernel)
    }

    fn on_cpu<S, F>(mut self, body: F) -> Self
    where
        S: Signature,
        F: Fn(Thread, S::Items<'_>) + Send + Sync + 'static,
    {
        self.raw.data = Box::into_raw(Box::new(body)).cast();
        self.raw.run = Some(run::<S, F>);
        self.raw.drop = Some(drop_body::<F>);
        self
    }

    /// Passes the kernel to `register`, which owns its data if it succeeds.
    pub fn hand_over<T, E>(
        mut self,
        register: impl FnOnce(&ScrKernel) -> Result<T, E>,
    ) -> Result<T, E> {
        let registered = register(&self.raw)?;
        self.raw.drop = None;
        Ok(registered)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(drop) = self.raw.drop {
            // SAFETY: no host took the data.
            unsafe { drop(self.raw.data, ptr::null()) };
        }
    }
}

unsafe extern "C" fn run<S, F>(data: *const c_void, run: *const ScrRun) -> ScrStatus
where
    S: Signature,
    F: Fn(Thread, S::Items<'_>),
{
    // SAFETY: `data` is the box from `on_cpu`, and the host vouches for `run`.
    let (body, run, host) = unsafe { (&*data.cast::<F>(), &*run, &*(*run).host) };
    let count = run.threads_per_env;
    let reached = Cell::new((0, 0));
    let failed_thread = || {
        let (env, index) = reached.get();
        Some(FailedThread { env, index, threads_per_env: count })
    };
    guard_kernel(host, failed_thread, || {
        let (mut next, end) = (run.first as usize, (run.first + run.count) as usize);
        while next < end {
            let (env, first) = (next / count, next % count);
            let last = count.min(first + (end - next));
            // SAFETY: the host bound the arguments to the slots of `S`.
            let mut rows = unsafe { S::rows(run, env) };
            let mut position = Position { env, index: first, reached: &reached };
            while position.index < last {
                let index = position.index;
                // SAFETY: the host gives each thread to one run.
                body(Thread { index, count, env }, unsafe { S::items(&mut rows, index) });
                position.index += 1;
            }
            next += last - first;
        }
        Ok(())
    })
}

/// Records the running thread when dropped, as by a panic, which costs the loop nothing.
struct Position<'a> {
    env: usize,
    index: usize,
    reached: &'a Cell<(usize, usize)>,
}

impl Drop for Position<'_> {
    fn drop(&mut self) {
        self.reached.set((self.env, self.index));
    }
}

unsafe extern "C" fn drop_body<F>(data: *mut c_void, host: *const ScrHost) -> ScrStatus {
    // SAFETY: `data` is the box from `on_cpu`, no run is left, and `host` is null or a host's.
    let (body, host) = unsafe { (Box::from_raw(data.cast::<F>()), host.as_ref()) };
    let release = || drop(body);
    match host {
        Some(host) => guard(host, || {
            release();
            Ok(())
        }),
        None => catch(release).map_or(SCR_FAILED, |()| SCR_OK),
    }
}
