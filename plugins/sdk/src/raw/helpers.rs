//! What Rust code needs of the ABI's records, and the C header lacks.

use std::panic::Location;

use bytemuck::{Pod, Zeroable};

use super::{ScrChannelInfo, ScrCudaExtent, ScrCudaFault, ScrCudaLaunch, ScrSite};

impl ScrSite {
    /// The line that called the enclosing `#[track_caller]` function.
    #[track_caller]
    pub fn caller() -> Self {
        Self::of(Location::caller())
    }

    pub(crate) fn of(location: &'static Location<'static>) -> Self {
        Self::at(location.file(), location.line())
    }

    pub(crate) fn at(file: &'static str, line: u32) -> Self {
        Self { file: file.as_ptr().cast(), file_len: file.len() as u32, line }
    }
}

impl ScrChannelInfo {
    /// The description of no channel.
    pub fn none() -> Self {
        let size = size_of::<Self>();
        Self { size, name: [0; 208], element: 0, flags: 0, carry: 0, rank: 0, shape: [0; 8] }
    }
}

macro_rules! plain_bytes {
    ($($record:ty),*) => {$(
        // SAFETY: it is a `repr(C)` struct of integers, so zeros are a value.
        unsafe impl Zeroable for $record {}
        // SAFETY: it is a `repr(C)` struct of integers with no padding, so any bytes are a value.
        unsafe impl Pod for $record {}
    )*};
}
plain_bytes!(ScrCudaLaunch, ScrCudaExtent, ScrCudaFault);
