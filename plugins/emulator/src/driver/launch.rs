//! Launching kernels.

use std::ops::Range;
use std::sync::Arc;

use super::device::{DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID, MAX_LOCAL_BYTES, MAX_THREADS};
use super::state::Handle;
use super::work::{KernelCall, Work};
use super::{Error, Result, Status, answer, error, in_context, read_array, require, thread};
use crate::control::Finding;

// The keys of the `extra` array.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

type Pointers = *const *const u8;

fn fits(shape: [u32; 3], limits: [u32; 3]) -> bool {
    shape.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
}

/// The buffer of parameters that `extra` names.
///
/// # Safety
/// `extra` must be a list of keys and values as `cuLaunchKernel` takes, which lives for `'a`.
unsafe fn packed_parameters<'a>(mut extra: Pointers) -> Result<&'a [u8]> {
    let mut buffer = std::ptr::null();
    let mut size = 0;
    // SAFETY: passed on from the caller.
    unsafe {
        loop {
            match extra.read().addr() {
                END => return read_array(buffer, size),
                BUFFER_POINTER => buffer = extra.add(1).read(),
                BUFFER_SIZE => size = read_array(extra.add(1).read().cast(), 1)?[0],
                _ => return Err(Error::InvalidValue),
            }
            extra = extra.add(2);
        }
    }
}

/// Copies the parameters to their `places`.
///
/// # Safety
/// `each` and `extra` must be null or as `cuLaunchKernel` takes them for such parameters.
unsafe fn gather_parameters(
    places: &[Range<usize>],
    each: Pointers,
    extra: Pointers,
) -> Result<Vec<u8>> {
    let len = places.iter().map(|place| place.end).max().unwrap_or(0);
    if !extra.is_null() {
        require(each.is_null())?;
        // SAFETY: passed on from the caller.
        let packed = unsafe { packed_parameters(extra) }?;
        return Ok(packed.get(..len).ok_or(Error::InvalidValue)?.to_vec());
    }
    let mut bytes = vec![0; len];
    // SAFETY: there is a pointer for each parameter, to a value of its size.
    unsafe {
        for (place, &value) in places.iter().zip(read_array(each, places.len())?) {
            bytes[place.clone()].copy_from_slice(read_array(value, place.len())?);
        }
    }
    Ok(bytes)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared_bytes: u32,
    stream: Handle,
    each: Pointers,
    extra: Pointers,
) -> Status {
    in_context(|driver| {
        let stream = driver.resolve_stream(stream)?;
        let function = driver.functions.get(function)?;
        let settings = thread::settings();
        let kernel = match &function.kernel {
            Ok(kernel) => Arc::clone(kernel),
            Err(refusal) => return Err(error::report(&Finding { tag: settings.tag, ..**refusal })),
        };

        let grid = [grid_x, grid_y, grid_z];
        let block = [block_x, block_y, block_z];
        let dynamic_shared_bytes = dynamic_shared_bytes as usize;
        require(fits(grid, MAX_GRID) && fits(block, MAX_BLOCK))?;
        require(block_x * block_y * block_z <= MAX_THREADS && kernel.accepts_block(block))?;
        require(dynamic_shared_bytes <= function.max_dynamic_shared_bytes)?;
        require(kernel.shared_bytes() <= DEFAULT_SHARED_BYTES)?;
        require(kernel.local_bytes() <= MAX_LOCAL_BYTES)?;

        // SAFETY: passed on from the caller.
        let parameters = unsafe { gather_parameters(kernel.parameters(), each, extra) }?;
        let call = KernelCall { kernel, grid, block, dynamic_shared_bytes, parameters, settings };
        driver.submit(stream, Work::Kernel(Arc::new(call)))
    })
}

/// Refuses, and so reads none of its arguments.
#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuLaunchCooperativeKernel() -> Status {
    answer(|| {
        Err(error::refuse("a cooperative launch is not supported, as blocks run one at a time"))
    })
}
