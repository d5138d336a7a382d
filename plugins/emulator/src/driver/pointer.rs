//! What is known of an address.

use std::ffi::c_void;

use super::memory::Origin;
use super::state::Driver;
use super::{Error, Out, Result, Status, read_array, require, with_driver};

// The values of `CUmemorytype`.
pub(super) const ON_HOST: u32 = 1;
pub(super) const ON_DEVICE: u32 = 2;

/// The value of a `CUpointer_attribute`, which has one of two sizes.
enum Value {
    Narrow(u32),
    Wide(u64),
}

impl Value {
    /// # Safety
    /// `place` must be null or have room for the value.
    unsafe fn write(self, place: *mut c_void) -> Result {
        require(!place.is_null())?;
        match self {
            // SAFETY: passed on from the caller.
            Self::Narrow(value) => unsafe { place.cast::<u32>().write_unaligned(value) },
            // SAFETY: passed on from the caller.
            Self::Wide(value) => unsafe { place.cast::<u64>().write_unaligned(value) },
        }
        Ok(())
    }
}

impl Driver {
    /// The `CUmemorytype` of an address, if the driver knows it.
    pub(super) fn memory_type(&self, address: u64) -> Option<u32> {
        match self.heap.origin_around(address)? {
            Origin::Pinned | Origin::Registered => Some(ON_HOST),
            Origin::Device | Origin::Graph | Origin::Managed => Some(ON_DEVICE),
        }
    }

    /// An attribute of `address`. It is 0 where the address has none.
    fn pointer_attribute(&self, attribute: u32, address: u64) -> Result<Value> {
        let origin = self.heap.origin_around(address);
        let range = self.heap.memory.allocation_at(address).unwrap_or_default();
        let is_host_visible =
            matches!(origin, Some(Origin::Pinned | Origin::Registered | Origin::Managed));
        let if_known = |value| if origin.is_some() { value } else { 0 };
        Ok(match attribute {
            1 => Value::Wide(if_known(self.contexts.primary.0 as u64)),
            2 => Value::Narrow(self.memory_type(address).unwrap_or(0)),
            3 => Value::Wide(if_known(address)), // The device's pointer
            4 => Value::Wide(if is_host_visible { address } else { 0 }), // The host's pointer
            7 | 11 => Value::Wide(range.start),  // The buffer's ID, and its start
            8 => Value::Narrow((origin == Some(Origin::Managed)).into()),
            9 => Value::Narrow(0), // The device's ordinal
            12 => Value::Wide(range.end - range.start),
            _ => return Err(Error::NotSupported),
        })
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuPointerGetAttribute(
    place: *mut c_void,
    attribute: u32,
    address: u64,
) -> Status {
    with_driver(|driver| {
        require(driver.memory_type(address).is_some())?;
        // SAFETY: the caller has room for this attribute.
        unsafe { driver.pointer_attribute(attribute, address)?.write(place) }
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: *const u32,
    places: *const *mut c_void,
    address: u64,
) -> Status {
    // SAFETY: both arrays have `count` items, and each place has room for its attribute.
    with_driver(|driver| unsafe {
        let attributes = read_array(attributes, count as usize)?;
        let places = read_array(places, count as usize)?;
        for (&attribute, &place) in attributes.iter().zip(places) {
            driver.pointer_attribute(attribute, address)?.write(place)?;
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemGetAddressRange_v2(start: Out<u64>, bytes: Out<usize>, address: u64) -> Status {
    with_driver(|driver| {
        let range = driver.heap.memory.allocation_at(address).ok_or(Error::NotFound)?;
        start.offer(range.start);
        bytes.offer((range.end - range.start) as usize);
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemHostGetDevicePointer_v2(mapped: Out<u64>, address: usize, flags: u32) -> Status {
    with_driver(|driver| {
        require(flags == 0 && driver.memory_type(address as u64) == Some(ON_HOST))?;
        mapped.set(address as u64)
    })
}
