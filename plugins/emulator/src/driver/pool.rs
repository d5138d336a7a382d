//! Allocating in the order of a stream. A pool holds nothing back, so a use after a free is seen.

use std::ffi::c_void;

use super::device::require_device;
use super::memory::Origin;
use super::state::{Handle, Table};
use super::work::Work;
use super::{Error, Out, Result, Status, in_context, require, with_driver};

/// The `CUmemPool_attribute`s up to this one are `int`s, and the rest have 64 bits.
const LAST_NARROW_ATTRIBUTE: u32 = 3;

pub(super) struct Pools {
    all: Table<Pool>,
    default: Handle,
    current: Handle,
}

impl Default for Pools {
    fn default() -> Self {
        let mut all = Table::default();
        let default = all.add(Pool::NEW);
        Self { all, default, current: default }
    }
}

/// A pool's three policies of reuse and its release threshold, which change nothing here.
struct Pool([u64; 4]);

impl Pool {
    const NEW: Self = Self([1, 1, 1, 0]);

    fn attribute(&mut self, attribute: u32) -> Result<&mut u64> {
        require(attribute > 0)?;
        self.0.get_mut(attribute as usize - 1).ok_or(Error::NotSupported)
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAllocAsync(address: Out<u64>, bytes: usize, stream: Handle) -> Status {
    in_context(|driver| {
        let stream = driver.resolve_stream(stream)?;
        if bytes == 0 {
            return address.set(0);
        }
        require(address.0.is_some())?;
        if driver.capture_of(stream).is_none() {
            return address.set(driver.heap.allocate(bytes, Origin::Device)?);
        }
        driver.submit(stream, Work::GraphAllocation)?;
        address.set(driver.heap.allocate(bytes, Origin::Graph)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemAllocFromPoolAsync(
    address: Out<u64>,
    bytes: usize,
    pool: Handle,
    stream: Handle,
) -> Status {
    match with_driver(|driver| driver.pools.all.get(pool).map(drop)) {
        0 => cuMemAllocAsync(address, bytes, stream),
        error => error,
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        if address == 0 {
            return Ok(());
        }
        let is_capturing = driver.capture_of(stream).is_some();
        match (driver.heap.origin(address), is_capturing) {
            (Some(Origin::Device), false) => driver.submit(stream, Work::Free(address)),
            (Some(Origin::Graph), true) => {
                let _lease = driver.heap.lease(address);
                driver.submit(stream, Work::GraphFree { _lease })
            }
            // The graph may run again, and needs the same address then.
            (Some(Origin::Graph), false) => Ok(()),
            _ => Err(Error::InvalidValue),
        }
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Status {
    with_driver(|driver| {
        require_device(device)?;
        pool.set(driver.pools.default)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Status {
    with_driver(|driver| {
        require_device(device)?;
        pool.set(driver.pools.current)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceSetMemPool(device: i32, pool: Handle) -> Status {
    with_driver(|driver| {
        require_device(device)?;
        driver.pools.all.get(pool)?;
        driver.pools.current = pool;
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemPoolCreate(pool: Out<Handle>, properties: *const c_void) -> Status {
    with_driver(|driver| {
        require(!properties.is_null())?;
        pool.set(driver.pools.all.add(Pool::NEW))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemPoolDestroy(pool: Handle) -> Status {
    with_driver(|driver| {
        let pools = &mut driver.pools;
        require(pool != pools.default)?;
        pools.all.remove(pool)?;
        if pools.current == pool {
            pools.current = pools.default;
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemPoolTrimTo(pool: Handle, _bytes: usize) -> Status {
    with_driver(|driver| driver.pools.all.get(pool).map(drop))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuMemPoolGetAttribute(
    pool: Handle,
    attribute: u32,
    place: *mut c_void,
) -> Status {
    with_driver(|driver| {
        require(!place.is_null())?;
        let value = *driver.pools.all.get_mut(pool)?.attribute(attribute)?;
        // SAFETY: the caller has room for this attribute.
        unsafe {
            match attribute {
                ..=LAST_NARROW_ATTRIBUTE => place.cast::<u32>().write_unaligned(value as u32),
                _ => place.cast::<u64>().write_unaligned(value),
            }
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuMemPoolSetAttribute(
    pool: Handle,
    attribute: u32,
    place: *const c_void,
) -> Status {
    with_driver(|driver| {
        require(!place.is_null())?;
        let value = driver.pools.all.get_mut(pool)?.attribute(attribute)?;
        // SAFETY: the caller gives a value of this attribute's type.
        *value = unsafe {
            match attribute {
                ..=LAST_NARROW_ATTRIBUTE => place.cast::<u32>().read_unaligned().into(),
                _ => place.cast::<u64>().read_unaligned(),
            }
        };
        Ok(())
    })
}
