//! The names of the channels. Unless it says "per env", each has an element for each point.

/// `Vec2`: the points of a generator's closed loop. The first is not repeated.
pub const RAW_XY: &str = "raw.xy";
/// `i32`, optional: how many of the generator's points are real.
pub const RAW_COUNT: &str = "raw.count";
/// `f32`, optional: the half-width at the generator's points, in place of the width stage.
pub const RAW_HALF_WIDTH: &str = "raw.half_width";
/// `f32`, optional: the altitude at the generator's points, in place of the elevation stage.
pub const RAW_Z: &str = "raw.z";
/// `f32` per env, optional: the distance between centerline points that suits the loop.
pub const RAW_SPACING: &str = "raw.spacing";
/// `bool` per env, optional: whether the generator accepts the env.
pub const GENERATOR_VALID: &str = "gen.valid";
/// `i32` per env: the number of real points of the centerline.
pub const COUNT: &str = "cl.count";
/// `bool` per env: whether the loop needed more points than there is room for.
pub const TRUNCATED: &str = "cl.truncated";
/// `Vec2`: the centerline in plan view.
pub const XY: &str = "cl.xy";
/// `f32`: half the road's width.
pub const HALF_WIDTH: &str = "cl.half_width";
/// `Vec2`: the unit direction of travel in plan view.
pub const TANGENT: &str = "cl.tangent";
/// `f32`: 1 over the radius of the circle through a point and its neighbours.
pub const CURVATURE: &str = "cl.curvature";
/// `f32`: the distance from point 0 in plan view.
pub const ARCLEN: &str = "cl.arclen";
/// `f32` per env: the lap length in plan view.
pub const LENGTH: &str = "cl.length";
/// `f32` per env: 1 if anticlockwise, -1 if clockwise, and 0 with no area.
pub const WINDING: &str = "cl.winding";
/// `f32`: the altitude.
pub const Z: &str = "cl.z";
/// `u32` per env: a bit for each rule that the env breaks.
pub const FAIL: &str = "valid.fail";
/// `bool` per env: whether the env breaks no rule.
pub const VALID: &str = "valid";
/// `i32` per env: the number of real anchors.
pub const ANCHOR_COUNT: &str = "anchors.count";
/// `Vec2`: the centres of gates, in any order.
pub const ANCHOR_XY: &str = "anchors.xy";
/// `i32` per env: the number of real gates.
pub const GATE_COUNT: &str = "gates.count";
/// `i32`: for each gate in course order, the index of its anchor.
pub const GATE_SOURCE: &str = "gates.source";
/// `Vec2`: the centres of the gates in plan view.
pub const GATE_XY: &str = "gates.xy";
/// `f32`: the altitude of each gate.
pub const GATE_Z: &str = "gates.z";
/// `f32`: half the side of each opening.
pub const GATE_HALF_SIZE: &str = "gates.half_size";
/// `f32` per env: half the least distance between two gates.
pub const GATE_RADIUS: &str = "gates.radius";
/// `Vec3`: the centre of each gate.
pub const GATE_POSITION: &str = "gates.position";
/// `Vec3`: the unit direction of the course.
pub const GATE_TANGENT: &str = "gates.tangent";
/// `Vec3`: the way that a gate faces.
pub const GATE_FORWARD: &str = "gates.forward";
/// `Vec3`: the left end of each gate's bar.
pub const GATE_LEFT: &str = "gates.left";
/// `Vec3`: the right end of each gate's bar.
pub const GATE_RIGHT: &str = "gates.right";
/// `[f32; 4]`: a gate's pose as a quaternion (x, y, z, w), with x forward, y left and z up.
pub const GATE_ORIENTATION: &str = "gates.orientation";
