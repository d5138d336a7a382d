//! The types that are handled as plain bytes.

use bytemuck::{Pod, Zeroable};

use super::{ScrCudaExtent, ScrCudaFault, ScrCudaLaunch};
use crate::{Vec2, Vec3};

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: each is a `repr(C)` struct of numbers with no padding, so any bytes are a value.
        unsafe impl Zeroable for $ty {}
        // SAFETY: as above.
        unsafe impl Pod for $ty {}
    )*};
}
plain!(Vec2, Vec3, ScrCudaLaunch, ScrCudaExtent, ScrCudaFault);
