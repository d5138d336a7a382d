//! Lowers a kernel to the ABI.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr;

use super::cuda_code::Source;
use super::program::ENTRY;
use super::rows::{self, OverBytes, Rows};
use super::{CudaCode, EnvFn, KernelFn, Signature, Thread, ThreadFn};
use crate::data::ElementType;
use crate::error::{FailedThread, Result};
use crate::ffi::{Arena, catch, guard, guard_kernel};
use crate::raw::*;

/// For hosts: a Rust kernel, ready to be registered.
#[derive(Debug)]
pub struct Registration {
    raw: ScrKernel,
    arena: Arena,
}

impl Registration {
    /// The `#[kernel]` function `K`.
    pub fn of<K: KernelFn>() -> Result<Self> {
        let mut kernel = Self::new::<K::Signature>(K::NAME, K::ARGUMENTS)?;
        kernel.set_cpu_body::<K::Signature, _>(K::call);
        kernel.raw.flags = SCR_TRACKED;
        let (file, line) = K::DEFINITION;
        kernel.raw.definition = ScrSite::at(file, line);
        kernel.raw.cuda_language = SCR_CUDA_EXACT;
        kernel.raw.make_cuda_source = Some(make_cuda_source::<K>);
        kernel.raw.cuda_entry = kernel.arena.keep(ENTRY)?;
        Ok(kernel)
    }

    pub(crate) fn per_env<S: Signature>(name: &str, body: impl EnvFn<S>) -> Result<Self> {
        let mut kernel = Self::new::<S>(name, &[])?;
        kernel.set_cpu_body::<S, _>(move |_, items| body.call(items));
        Ok(kernel)
    }

    /// Plain code whose `slots` are known only at run time. It has one thread for each env.
    pub(crate) fn over_bytes<F>(
        name: &str,
        slots: &[(&str, ElementType, ScrAccess)],
        is_tracked: bool,
        body: F,
    ) -> Result<Self>
    where
        F: Fn(&mut Rows<'_>) -> Result<()> + Send + Sync + 'static,
    {
        let named = slots.iter().map(|&(name, element, access)| (Some(name), element, access));
        let mut kernel = Self::with_slots(name, named)?;
        let elements = slots.iter().map(|&(_, element, _)| element).collect();
        kernel.raw.data = Box::into_raw(Box::new(OverBytes { elements, body })).cast();
        kernel.raw.run = Some(rows::run::<F>);
        kernel.raw.drop = Some(drop_body::<OverBytes<F>>);
        if !is_tracked {
            kernel.raw.flags &= !SCR_TRACKED;
        }
        Ok(kernel)
    }

    pub(crate) fn cuda<S: Signature>(code: CudaCode<'_>) -> Result<Self> {
        let mut kernel = Self::new::<S>(code.entry, &[])?;
        kernel.raw.cuda_language = code.language;
        match code.source {
            Source::Text(text) => kernel.raw.cuda_source = kernel.arena.keep(text)?,
            Source::File(path) => kernel.raw.cuda_file = kernel.arena.keep(path)?,
        }
        kernel.raw.cuda_include_folders = kernel.arena.keep_names(code.include_folders)?;
        kernel.raw.cuda_defines = kernel.arena.keep_names(code.defines)?;
        kernel.raw.cuda_entry = kernel.raw.name;
        Ok(kernel)
    }

    pub(crate) fn cuda_with_twin<S: Signature>(
        code: CudaCode<'_>,
        twin: impl ThreadFn<S>,
    ) -> Result<Self> {
        let mut kernel = Self::cuda::<S>(code)?;
        kernel.set_cpu_body::<S, _>(move |thread, items| twin.call(thread, items));
        Ok(kernel)
    }

    /// A kernel with no code yet. `argument_names` may be empty.
    fn new<S: Signature>(name: &str, argument_names: &[&str]) -> Result<Self> {
        let slots = S::SLOTS.iter().enumerate().map(|(index, &(element, access))| {
            (argument_names.get(index).copied(), element, access)
        });
        Self::with_slots(name, slots)
    }

    fn with_slots<'n>(
        name: &str,
        named_slots: impl ExactSizeIterator<Item = (Option<&'n str>, ElementType, ScrAccess)>,
    ) -> Result<Self> {
        let mut arena = Arena::default();
        let slot_count = named_slots.len();
        let mut slots = Vec::with_capacity(slot_count);
        for (name, element, access) in named_slots {
            let name = arena.keep_optional(name)?;
            slots.push(ScrSlot { name, element: element.code(), access });
        }
        let raw = ScrKernel {
            size: size_of::<ScrKernel>(),
            name: arena.keep(name)?,
            slots: arena.keep_array(slots),
            slot_count,
            data: ptr::null_mut(),
            run: None,
            drop: None,
            cuda_language: 0,
            cuda_source: ptr::null(),
            cuda_entry: ptr::null(),
            flags: SCR_TRACKED | SCR_PLAIN,
            make_cuda_source: None,
            cuda_file: ptr::null(),
            cuda_include_folders: ScrNames { names: ptr::null(), count: 0 },
            cuda_defines: ScrNames { names: ptr::null(), count: 0 },
            function: ptr::null(),
            definition: ScrSite::at("", 0),
        };
        Ok(Self { raw, arena })
    }

    fn set_cpu_body<S, F>(&mut self, body: F)
    where
        S: Signature,
        F: Fn(Thread, S::Items<'_>) + Send + Sync + 'static,
    {
        self.raw.data = Box::into_raw(Box::new(body)).cast();
        self.raw.run = Some(run::<S, F>);
        self.raw.drop = Some(drop_body::<F>);
    }

    /// Says that the kernel only calls the author's function at this address.
    pub(crate) fn standing_for(mut self, function: *const c_void) -> Self {
        self.raw.function = function;
        self
    }

    /// Whether only a host with `SCR_HAS_CUDA_OPTIONS` would compile the right code.
    pub(crate) fn has_cuda_options(&self) -> bool {
        let ScrKernel { cuda_file, cuda_include_folders, cuda_defines, .. } = self.raw;
        !cuda_file.is_null() || cuda_include_folders.count > 0 || cuda_defines.count > 0
    }

    /// Makes the CUDA code at once, for a host that cannot ask for it later.
    pub(crate) fn make_cuda_source_now(&mut self) {
        if let Some(make) = self.raw.make_cuda_source.take() {
            // SAFETY: it is `make_cuda_source`, which is safe.
            self.raw.cuda_source = unsafe { make() };
        }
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

/// Translating takes time, and most runs on the CPU never need the result.
extern "C" fn make_cuda_source<K: KernelFn>() -> *const c_char {
    K::cuda_source().as_ptr()
}

unsafe extern "C" fn run<S, F>(data: *const c_void, run: *const ScrRun) -> ScrStatus
where
    S: Signature,
    F: Fn(Thread, S::Items<'_>),
{
    // SAFETY: `data` is the box from `set_cpu_body`.
    let body = unsafe { &*data.cast::<F>() };
    // SAFETY: the host's run is valid for the call.
    let run = unsafe { &*run };
    // SAFETY: the host's functions live as long as the process.
    let host = unsafe { &*run.host };
    let threads_per_env = run.threads_per_env;
    let reached = Cell::new(FailedThread { env: 0, index: 0, threads_per_env });
    let run_threads = || {
        let mut next = run.first as usize;
        let end = (run.first + run.count) as usize;
        // Each pass runs the threads that one env has in this run.
        while next < end {
            let env = next / threads_per_env;
            let first_index = next % threads_per_env;
            let end_index = threads_per_env.min(first_index + (end - next));
            // SAFETY: the host bound the arguments to the slots of `S`.
            let mut rows = unsafe { S::rows(run, env) };
            let mut position = Position { env, index: first_index, reached: &reached };
            while position.index < end_index {
                let index = position.index;
                // SAFETY: the host gives each thread to one run.
                let items = unsafe { S::items(&mut rows, index) };
                body(Thread { index, count: threads_per_env, env }, items);
                position.index += 1;
            }
            next += end_index - first_index;
        }
        Ok(())
    };
    guard_kernel(host, || Some(reached.get()), run_threads)
}

/// Records the running thread when dropped, as by a panic, which costs the loop nothing.
struct Position<'a> {
    env: usize,
    index: usize,
    reached: &'a Cell<FailedThread>,
}

impl Drop for Position<'_> {
    fn drop(&mut self) {
        self.reached.set(FailedThread { env: self.env, index: self.index, ..self.reached.get() });
    }
}

/// Drops a kernel's CPU code. `host` is null if the kernel was never registered.
unsafe extern "C" fn drop_body<F>(data: *mut c_void, host: *const ScrHost) -> ScrStatus {
    // SAFETY: `data` is the box from `set_cpu_body`, and no run is left.
    let body = unsafe { Box::from_raw(data.cast::<F>()) };
    // SAFETY: `host` is null, or a host's functions.
    let Some(host) = (unsafe { host.as_ref() }) else {
        return if catch(|| drop(body)).is_ok() { SCR_OK } else { SCR_FAILED };
    };
    guard(host, || {
        drop(body);
        Ok(())
    })
}
