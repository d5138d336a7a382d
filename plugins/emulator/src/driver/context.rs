//! Contexts. They all share the device's memory, streams and code, which outlive them.

use std::ffi::c_void;

use super::device::require_device;
use super::state::{self, Driver, Handle, Table};
use super::{Error, Out, Result, Status, answer, in_context, require, thread, wait, with_driver};

pub(super) struct Contexts {
    all: Table<Context>,
    pub(super) primary: Handle,
}

impl Default for Contexts {
    fn default() -> Self {
        let mut all = Table::default();
        let primary = all.add(Context::new(0));
        Self { all, primary }
    }
}

impl Contexts {
    pub(super) fn require_live(&self, context: Handle) -> Result {
        self.all.get(context).map(drop).or(Err(Error::InvalidContext))
    }
}

/// The options of a context, none of which changes how the emulator runs.
struct Context {
    flags: u32,
    cache_preference: u32,
    /// The value of each `CUlimit`.
    limits: [usize; 7],
}

impl Context {
    fn new(flags: u32) -> Self {
        Self { flags, cache_preference: 0, limits: [1 << 10, 1 << 20, 8 << 20, 2, 2048, 64, 0] }
    }

    fn limit(&mut self, limit: u32) -> Result<&mut usize> {
        self.limits.get_mut(limit as usize).ok_or(Error::UnsupportedLimit)
    }
}

impl Driver {
    pub(super) fn current_context(&self) -> Result<Handle> {
        let context = thread::context().ok_or(Error::InvalidContext)?;
        self.contexts.require_live(context)?;
        Ok(context)
    }
}

fn with_options(call: impl FnOnce(&mut Context) -> Result) -> Status {
    with_driver(|driver| {
        let context = driver.current_context()?;
        call(driver.contexts.all.get_mut(context)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    with_driver(|driver| {
        thread::require_admitted()?;
        require_device(device)?;
        context.set(driver.contexts.primary)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    answer(|| require_device(device))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Status {
    with_driver(|driver| {
        thread::require_admitted()?;
        require_device(device)?;
        let created = driver.contexts.all.add(Context::new(flags));
        context.set(created)?;
        thread::push_context(created)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxCreate_v3(
    context: Out<Handle>,
    _affinities: *const c_void,
    _affinity_count: i32,
    flags: u32,
    device: i32,
) -> Status {
    cuCtxCreate_v2(context, flags, device)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    _options: *const c_void,
    flags: u32,
    device: i32,
) -> Status {
    cuCtxCreate_v2(context, flags, device)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Status {
    with_driver(|driver| {
        if context == driver.contexts.primary {
            return Err(Error::InvalidContext);
        }
        driver.contexts.all.remove(context).or(Err(Error::InvalidContext))?;
        if thread::context() == Some(context) {
            thread::pop_context();
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    with_driver(|driver| {
        driver.contexts.require_live(context)?;
        thread::push_context(context)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Status {
    answer(|| {
        context.offer(thread::pop_context().ok_or(Error::InvalidContext)?);
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    with_driver(|driver| {
        if context == Handle::NULL {
            thread::pop_context();
            return Ok(());
        }
        driver.contexts.require_live(context)?;
        thread::pop_context();
        thread::push_context(context)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    answer(|| context.set(thread::context().unwrap_or(Handle::NULL)))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    in_context(|_| device.set(0))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxSynchronize() -> Status {
    answer(|| {
        let mut driver = state::lock();
        driver.current_context()?;
        driver.forbid_in_own_captures()?;
        driver.forbid_during_capture()?;
        wait::for_device(driver)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetFlags(flags: Out<u32>) -> Status {
    with_options(|context| flags.set(context.flags))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxSetFlags(flags: u32) -> Status {
    with_options(|context| {
        context.flags = flags;
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> Status {
    with_options(|context| value.set(*context.limit(limit)?))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> Status {
    with_options(|context| {
        *context.limit(limit)? = value;
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetCacheConfig(preference: Out<u32>) -> Status {
    with_options(|context| preference.set(context.cache_preference))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxSetCacheConfig(preference: u32) -> Status {
    with_options(|context| {
        require(preference <= 3)?;
        context.cache_preference = preference;
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    in_context(|_| {
        least.offer(0);
        greatest.offer(0);
        Ok(())
    })
}
