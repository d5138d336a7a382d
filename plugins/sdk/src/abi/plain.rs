//! The vector types as plain bytes.

use bytemuck::{Pod, Zeroable};

use crate::{Vec2, Vec3};

// SAFETY: both are `repr(C)` structs of `f32` alone, so any bytes are a value and none is padding.
unsafe impl Zeroable for Vec2 {}
// SAFETY: as above.
unsafe impl Pod for Vec2 {}
// SAFETY: as above.
unsafe impl Zeroable for Vec3 {}
// SAFETY: as above.
unsafe impl Pod for Vec3 {}
