//! The entries of modules, their attributes and their occupancy.

use std::sync::Arc;

use super::device::{
    DEFAULT_SHARED_BYTES, MAX_RESIDENT_BLOCKS, MAX_SHARED_BYTES, MAX_THREADS, MULTIPROCESSORS,
    WARP_SIZE,
};
use super::state::{self, Handle};
use super::work::Outcome;
use super::{Error, Out, Result, Status, answer, error, require, with_driver};
use crate::control::ARCHITECTURE;
use crate::engine::Kernel;

// The values of `CUfunction_attribute` that can be set.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;

/// PTX has no real registers. With this many, they never limit a launch.
const REGISTERS: i32 = 32;

pub(super) struct Function {
    /// The code, or why it is refused. That is reported at a launch, as a program may never make one.
    pub(super) kernel: Outcome<Arc<Kernel>>,
    pub(super) max_dynamic_shared_bytes: usize,
    carveout: i32,
}

impl Function {
    pub(super) fn new(kernel: Outcome<Kernel>) -> Self {
        let mut function =
            Self { kernel: kernel.map(Arc::new), max_dynamic_shared_bytes: 0, carveout: -1 };
        function.max_dynamic_shared_bytes =
            DEFAULT_SHARED_BYTES.saturating_sub(function.shared_bytes());
        function
    }

    fn shared_bytes(&self) -> usize {
        self.kernel.as_ref().map_or(0, |kernel| kernel.shared_bytes())
    }

    fn max_threads(&self) -> u32 {
        self.kernel.as_ref().map_or(MAX_THREADS, |kernel| kernel.max_threads().min(MAX_THREADS))
    }

    fn attribute(&self, attribute: u32) -> Result<i32> {
        Ok(match attribute {
            0 => self.max_threads() as i32,
            1 => self.shared_bytes() as i32,
            3 => self.kernel.as_ref().map_or(0, |kernel| kernel.local_bytes()) as i32,
            4 => REGISTERS,
            5 | 6 => ARCHITECTURE as i32, // The versions of the PTX and of the binary
            MAX_DYNAMIC_SHARED => self.max_dynamic_shared_bytes as i32,
            CARVEOUT => self.carveout,
            2 | 7 | 10..=15 => 0, // Constant memory, the cache's mode and clusters
            _ => return Err(Error::InvalidValue),
        })
    }

    /// How many such blocks a multiprocessor would hold.
    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: usize) -> u32 {
        if threads > self.max_threads() || dynamic_shared_bytes > self.max_dynamic_shared_bytes {
            return 0;
        }
        let by_threads = MAX_THREADS / threads.next_multiple_of(WARP_SIZE);
        let by_memory = MAX_SHARED_BYTES / (self.shared_bytes() + dynamic_shared_bytes).max(1);
        MAX_RESIDENT_BLOCKS.min(by_threads).min(by_memory as u32)
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle) -> Status {
    with_driver(|driver| value.set(driver.functions.get(function)?.attribute(attribute)?))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) -> Status {
    with_driver(|driver| {
        let function = driver.functions.get_mut(function)?;
        match attribute {
            MAX_DYNAMIC_SHARED => {
                require(
                    value >= 0 && value as usize + function.shared_bytes() <= MAX_SHARED_BYTES,
                )?;
                function.max_dynamic_shared_bytes = value as usize;
            }
            CARVEOUT if (-1..=100).contains(&value) => function.carveout = value,
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuFuncSetCacheConfig(function: Handle, _preference: u32) -> Status {
    with_driver(|driver| driver.functions.get(function).map(drop))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    bytes: Out<usize>,
) -> Status {
    with_driver(|driver| {
        let kernel = driver.functions.get(function)?.kernel.as_ref();
        let kernel = kernel.map_err(|refusal| error::report(refusal))?;
        let place = kernel.parameters().get(index).ok_or(Error::InvalidValue)?;
        bytes.offer(place.len());
        offset.set(place.start)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads: i32,
    dynamic_shared_bytes: usize,
) -> Status {
    with_driver(|driver| {
        require(threads > 0)?;
        blocks.set(
            driver.functions.get(function)?.resident_blocks(threads as u32, dynamic_shared_bytes),
        )
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    function: Handle,
    threads: i32,
    dynamic_shared_bytes: usize,
    _flags: u32,
) -> Status {
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared_bytes)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: Handle,
    blocks: i32,
    threads: i32,
) -> Status {
    with_driver(|driver| {
        require(blocks > 0 && threads > 0)?;
        let function = driver.functions.get(function)?;
        let room = (MAX_SHARED_BYTES / blocks as usize).saturating_sub(function.shared_bytes());
        bytes.set(room.min(function.max_dynamic_shared_bytes))
    })
}

/// A `CUoccupancyB2DSize`, which gives the dynamic shared memory of a block with so many threads.
type SharedBytesOf = Option<extern "C" fn(threads: u32) -> usize>;

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuOccupancyMaxPotentialBlockSize(
    blocks: Out<u32>,
    threads: Out<u32>,
    function: Handle,
    shared_bytes_of: SharedBytesOf,
    shared_bytes: usize,
    limit: i32,
) -> Status {
    answer(|| {
        require(limit >= 0)?;
        let most = state::lock().functions.get(function)?.max_threads();
        let most = if limit == 0 { most } else { most.min(limit as u32) };
        let (mut best_blocks, mut best_threads) = (0, 0);
        for warps in (1..=most.div_ceil(WARP_SIZE)).rev() {
            let size = most.min(warps * WARP_SIZE);
            let bytes = shared_bytes_of.map_or(shared_bytes, |bytes_of| bytes_of(size));
            let resident = state::lock().functions.get(function)?.resident_blocks(size, bytes);
            if resident * size > best_blocks * best_threads {
                (best_blocks, best_threads) = (resident, size);
            }
        }
        blocks.set(best_blocks * MULTIPROCESSORS)?;
        threads.set(best_threads)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    blocks: Out<u32>,
    threads: Out<u32>,
    function: Handle,
    shared_bytes_of: SharedBytesOf,
    shared_bytes: usize,
    limit: i32,
    _flags: u32,
) -> Status {
    cuOccupancyMaxPotentialBlockSize(
        blocks,
        threads,
        function,
        shared_bytes_of,
        shared_bytes,
        limit,
    )
}
