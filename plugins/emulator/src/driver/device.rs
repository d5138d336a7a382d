//! The one device, and what it says of itself.

use std::ffi::c_void;
use std::ptr;

use super::{Error, Out, Result, Status, answer, require, thread, write_text};
use crate::control::ARCHITECTURE;

/// PTX from any NVRTC 13 loads on a driver of this version.
const DRIVER_VERSION: i32 = 13_000;
const NAME: &str = "Scrutineer emulated device";

// The limits are those of compute capability 7.5.
pub(super) const MAX_THREADS: u32 = 1024;
pub(super) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(super) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub(super) const WARP_SIZE: u32 = 32;
pub(super) const MAX_RESIDENT_BLOCKS: u32 = 16;
/// The shared memory of a block, unless its function has opted in to more.
pub(super) const DEFAULT_SHARED_BYTES: usize = 48 << 10;
pub(super) const MAX_SHARED_BYTES: usize = 64 << 10;
pub(super) const MAX_LOCAL_BYTES: usize = 512 << 10;
pub(super) const MULTIPROCESSORS: u32 = 4;
pub(super) const TOTAL_BYTES: u64 = 16 << 30;

pub(super) fn require_device(device: i32) -> Result {
    if device == 0 { Ok(()) } else { Err(Error::InvalidDevice) }
}

/// The value of a `CUdevice_attribute`. It is 0 for each feature that the device lacks.
fn attribute_value(attribute: u32) -> u32 {
    match attribute {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => DEFAULT_SHARED_BYTES as u32,
        9 => 64 << 10, // Constant memory
        10 => WARP_SIZE,
        11 => i32::MAX as u32, // Pitch
        12 | 82 => 64 << 10,   // Registers of a block, and of a multiprocessor
        13 | 36 => 1_000_000,  // Clock rates, in kHz
        14 => 512,             // Alignment of textures
        16 => MULTIPROCESSORS,
        37 => 64,          // Width of the memory bus
        38 => 1 << 20,     // Size of the L2 cache
        39 => MAX_THREADS, // Threads of a multiprocessor
        75 => ARCHITECTURE / 10,
        76 => ARCHITECTURE % 10,
        81 | 97 => MAX_SHARED_BYTES as u32,
        106 => MAX_RESIDENT_BLOCKS,
        19 | 91 | 99 => 1, // Mapped and registered host memory
        41 => 1,           // Unified addressing
        83 | 89 => 1,      // Managed memory
        115 => 1,          // Memory pools
        _ => 0,
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuInit(flags: u32) -> Status {
    answer(|| {
        require(flags == 0)?;
        thread::require_admitted()
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    answer(|| version.set(DRIVER_VERSION))
}

/// Refuses, since the tables are private to NVIDIA. NVRTC needs the function to exist.
#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGetExportTable(table: Out<*const c_void>, _id: *const c_void) -> Status {
    table.offer(ptr::null());
    Error::NotSupported as Status
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    answer(|| {
        let admission = thread::require_admitted();
        count.set(admission.is_ok().into())?;
        admission
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    answer(|| {
        thread::require_admitted()?;
        require_device(ordinal)?;
        device.set(ordinal)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) -> Status {
    answer(|| {
        require_device(device)?;
        require(!name.is_null() && capacity > 0)?;
        // SAFETY: the caller has this much room.
        unsafe { write_text(NAME, name, capacity as usize) };
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    answer(|| {
        require_device(device)?;
        uuid.set(*b"emulated device\0")
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Status {
    answer(|| {
        require_device(device)?;
        bytes.set(TOTAL_BYTES as usize)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) -> Status {
    answer(|| {
        require_device(device)?;
        require(attribute > 0)?;
        value.set(attribute_value(attribute))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuProfilerStart() -> Status {
    answer(|| Ok(()))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuProfilerStop() -> Status {
    answer(|| Ok(()))
}
