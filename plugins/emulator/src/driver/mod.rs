//! The documented functions of the CUDA driver, on the emulated device.
//!
//! Work on a stream runs as late as it can, on the thread that first waits for it. One lock guards
//! all state. A handle is a number that is looked up, so a bad one is an error and no more.
//!
//! The functions that are `unsafe` ask of their callers what CUDA's documentation does.

// Only the shared library exports these functions, so nothing else uses them.
#![cfg_attr(not(as_driver), allow(dead_code))]
#![allow(non_snake_case)]

mod capture;
mod context;
mod controls;
mod copy;
mod device;
mod error;
mod event;
mod function;
mod graph;
mod launch;
mod memory;
mod module;
mod nodes;
mod pointer;
mod pool;
mod queue;
mod state;
mod stream;
mod thread;
mod wait;
mod work;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use error::{Error, Result};
use state::Driver;

/// A `CUresult`.
type Status = u32;

/// Gives the status of a call. A panic ends here, since it must not reach C.
fn answer(call: impl FnOnce() -> Result) -> Status {
    if thread::is_in_host_function() {
        return Error::NotPermitted as Status;
    }
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => error as Status,
        Err(_) => Error::Unknown as Status,
    }
}

/// Gives the status of a call that waits for nothing.
fn with_driver(call: impl FnOnce(&mut Driver) -> Result) -> Status {
    answer(|| call(&mut state::lock()))
}

/// Gives the status of a call that waits for nothing, and needs a current context.
fn in_context(call: impl FnOnce(&mut Driver) -> Result) -> Status {
    with_driver(|driver| {
        driver.current_context()?;
        call(driver)
    })
}

/// Fails with [`Error::InvalidValue`] unless the arguments are valid.
fn require(is_valid: bool) -> Result {
    if is_valid { Ok(()) } else { Err(Error::InvalidValue) }
}

/// A pointer to where a result goes, which may be null.
#[repr(transparent)]
struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

impl<T> Out<'_, T> {
    /// Stores a result that the caller must take.
    fn set(self, value: T) -> Result {
        self.0.ok_or(Error::InvalidValue)?.write(value);
        Ok(())
    }

    /// Stores a result that the caller may do without.
    fn offer(self, value: T) {
        let _ = self.set(value);
    }
}

/// # Safety
/// `text` must be null or a terminated string that lives for `'a`.
unsafe fn read_text<'a>(text: *const c_char) -> Result<&'a [u8]> {
    require(!text.is_null())?;
    // SAFETY: passed on from the caller.
    Ok(unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Writes as much of `text` as fits, and a terminator. Gives the length without it.
///
/// # Safety
/// `buffer` must be null or have room for `capacity` bytes.
unsafe fn write_text(text: &str, buffer: *mut u8, capacity: usize) -> usize {
    if buffer.is_null() || capacity == 0 {
        return 0;
    }
    let len = text.len().min(capacity - 1);
    // SAFETY: `len` is less than the capacity.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
    len
}

/// # Safety
/// `items` must be null or point to `count` items that live for `'a`.
unsafe fn read_array<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    require(!items.is_null())?;
    // SAFETY: passed on from the caller.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}
