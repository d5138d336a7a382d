//! Lowers a Rust kernel to the ABI's CPU entry.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr;

use super::{EnvFn, KernelFn, Signature, Thread};
use crate::Result;
use crate::abi::{ScrKernel, ScrRun, ScrSlot, ScrStatus, c_string, catch, guard};

/// For hosts: a Rust kernel, ready to be registered.
#[derive(Debug)]
pub struct Registration {
    raw: ScrKernel,
    _slots: Vec<ScrSlot>,
    _names: Vec<CString>,
}

impl Registration {
    /// The `#[kernel]` function `K`.
    pub fn of<K: KernelFn>() -> Result<Self> {
        Self::new::<K::Signature, _>(K::NAME, K::ARGUMENTS, K::call)
    }

    /// A plain function over one env's rows.
    pub fn per_env<S: Signature>(name: &str, body: impl EnvFn<S>) -> Result<Self> {
        Self::new::<S, _>(name, &[], move |_, items| body.call(items))
    }

    fn new<S, F>(name: &str, arguments: &[&str], body: F) -> Result<Self>
    where
        S: Signature,
        F: Fn(Thread, S::Items<'_>) + Send + Sync + 'static,
    {
        let names = [name]
            .iter()
            .chain(arguments)
            .map(|name| c_string(name))
            .collect::<Result<Vec<_>>>()?;
        let slots: Vec<_> = (S::SLOTS.iter().enumerate())
            .map(|(i, &(element, access))| ScrSlot {
                name: names.get(i + 1).map_or(ptr::null(), |name| name.as_ptr()),
                element: element.code(),
                access,
            })
            .collect();
        let raw = ScrKernel {
            size: size_of::<ScrKernel>(),
            name: names[0].as_ptr(),
            slots: slots.as_ptr(),
            slot_count: slots.len(),
            data: Box::into_raw(Box::new(body)).cast(),
            run: Some(run::<S, F>),
            drop: Some(drop_body::<F>),
        };
        Ok(Self { raw, _slots: slots, _names: names })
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
            unsafe { drop(self.raw.data) };
        }
    }
}

unsafe extern "C" fn run<S, F>(data: *const c_void, run: *const ScrRun) -> ScrStatus
where
    S: Signature,
    F: Fn(Thread, S::Items<'_>),
{
    // SAFETY: `data` is the box from `new`, and the host vouches for `run`.
    let (body, run, host) = unsafe { (&*data.cast::<F>(), &*run, &*(*run).host) };
    let count = run.threads_per_env;
    let reached = Cell::new((0, 0));
    let place = || match reached.get() {
        (env, _) if count == 1 => format!(" in env {env}"),
        (env, index) => format!(" in env {env}, thread {index},"),
    };
    guard(host, place, || {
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

unsafe extern "C" fn drop_body<F>(data: *mut c_void) {
    // SAFETY: `data` is the box from `new`, and no run is left.
    let body = unsafe { Box::from_raw(data.cast::<F>()) };
    // Nobody is left to hear of a panic, but it must not cross the ABI.
    let _ = catch(|| drop(body));
}
