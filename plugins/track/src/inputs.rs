//! The names of the inputs that the built-in components bind, which the kit drives along a course.

/// `Vec3` per env: where the agent is.
pub const POSITION: &str = "position";
/// `Vec3` for each box: its centre. NaN switches the box off.
pub const BOX_POSITION: &str = "box_position";
/// `[f32; 4]` for each box: its pose as a quaternion (x, y, z, w), of which only the yaw counts.
pub const ORIENTATION: &str = "orientation";
/// `Vec2` for each box: half its length and half its width.
pub const HALF_EXTENTS: &str = "half_extents";
/// `Vec3` for each disc: its centre. NaN switches the disc off.
pub const DISC_POSITION: &str = "disc_position";
