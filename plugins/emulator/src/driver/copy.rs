//! Copies and fills.

use std::sync::Arc;

use super::state::{self, Driver, Handle};
use super::work::{End, Fill, Transfer, Work};
use super::{Result, Status, answer, in_context, require, wait};

/// Where a call says that one end of a copy is.
#[derive(Clone, Copy)]
enum Side {
    Device(u64),
    /// On the host, unless the driver knows the address.
    Anywhere(u64),
}

#[derive(Clone, Copy)]
enum Timing {
    /// On the legacy stream, and waited for.
    Now,
    On(Handle),
}

impl Driver {
    fn locate(&self, side: Side, bytes: usize) -> Result<End> {
        match side {
            Side::Anywhere(address) if self.memory_type(address).is_none() => {
                require(address != 0)?;
                Ok(End::Pageable(address))
            }
            Side::Anywhere(address) | Side::Device(address) => {
                self.heap.require_range(address, bytes)?;
                Ok(End::Known(address))
            }
        }
    }
}

/// As on a GPU, a copy has finished with pageable memory when the call returns, unless it is captured.
///
/// # Safety
/// An end in pageable memory must have `bytes` bytes, for as long as a graph may copy them.
unsafe fn copy(to: Side, from: Side, bytes: usize, timing: Timing) -> Status {
    answer(|| {
        let mut driver = state::lock();
        driver.current_context()?;
        let (stream, is_synchronous) = match timing {
            Timing::Now => (Handle::NULL, true),
            Timing::On(stream) => (stream, false),
        };
        let stream = driver.resolve_stream(stream)?;
        if bytes == 0 {
            return Ok(());
        }
        let to = driver.locate(to, bytes)?;
        let from = driver.locate(from, bytes)?;
        // SAFETY: the copy is captured, or else staged or waited for below.
        let transfer = unsafe { Transfer::new(to, from, bytes) };
        if driver.capture_of(stream).is_some() {
            return driver.submit(stream, Work::Copy(transfer));
        }
        if is_synchronous || matches!(to, End::Pageable(_)) {
            driver.submit(stream, Work::Copy(transfer))?;
            return wait::for_stream(driver, stream);
        }
        let work = match (to, transfer.pageable_source()) {
            (End::Known(to), Some(source)) => Work::Upload { to, staged: Arc::from(source) },
            _ => Work::Copy(transfer),
        };
        driver.submit(stream, work)
    })
}

/// Defines a copy, and its twin that takes a stream.
macro_rules! copies {
    ($($now:ident, $later:ident: $to:ident <- $from:ident;)*) => {$(
        #[cfg_attr(as_driver, unsafe(no_mangle))]
        unsafe extern "C" fn $now(to: u64, from: u64, bytes: usize) -> Status {
            // SAFETY: passed on from the caller.
            unsafe { copy(Side::$to(to), Side::$from(from), bytes, Timing::Now) }
        }

        #[cfg_attr(as_driver, unsafe(no_mangle))]
        unsafe extern "C" fn $later(to: u64, from: u64, bytes: usize, stream: Handle) -> Status {
            // SAFETY: passed on from the caller.
            unsafe { copy(Side::$to(to), Side::$from(from), bytes, Timing::On(stream)) }
        }
    )*};
}

copies! {
    cuMemcpy, cuMemcpyAsync: Anywhere <- Anywhere;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: Device <- Anywhere;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Anywhere <- Device;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: Device <- Device;
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    _to_context: Handle,
    from: u64,
    _from_context: Handle,
    bytes: usize,
    stream: Handle,
) -> Status {
    // SAFETY: neither end is in pageable memory.
    unsafe { cuMemcpyDtoDAsync_v2(to, from, bytes, stream) }
}

fn fill(fill: Fill, stream: Handle) -> Status {
    in_context(|driver| {
        let stream = driver.resolve_stream(stream)?;
        if fill.count == 0 {
            return Ok(());
        }
        require(fill.to.is_multiple_of(fill.width as u64))?;
        driver.heap.require_range(fill.to, fill.count.saturating_mul(fill.width))?;
        driver.submit(stream, Work::Fill(fill))
    })
}

/// Defines a fill on the legacy stream, and its twin that takes a stream. Neither waits.
macro_rules! fills {
    ($($legacy:ident, $streamed:ident: $element:ty;)*) => {$(
        #[cfg_attr(as_driver, unsafe(no_mangle))]
        extern "C" fn $legacy(to: u64, value: $element, count: usize) -> Status {
            $streamed(to, value, count, Handle::NULL)
        }

        #[cfg_attr(as_driver, unsafe(no_mangle))]
        extern "C" fn $streamed(to: u64, value: $element, count: usize, stream: Handle) -> Status {
            fill(Fill { to, value: value.into(), width: size_of::<$element>(), count }, stream)
        }
    )*};
}

fills! {
    cuMemsetD8_v2, cuMemsetD8Async: u8;
    cuMemsetD16_v2, cuMemsetD16Async: u16;
    cuMemsetD32_v2, cuMemsetD32Async: u32;
}
