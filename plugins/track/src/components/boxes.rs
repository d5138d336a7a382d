//! The plan-view boxes that the collision components test.

use scrutineer_sdk::Element;
use scrutineer_sdk::prelude::*;

use super::nan_if_absent;
use crate::inputs::{BOX_POSITION, HALF_EXTENTS, ORIENTATION};
use crate::polyline::{flat, to_the_left};

/// The quaternion of a box whose orientation is not bound.
const NO_ROTATION: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

/// The bound inputs that describe each env's boxes.
#[derive(Clone, Copy)]
pub(super) struct Boxes {
    pub(super) position: Buffer<Vec3>,
    pub(super) orientation: Buffer<[f32; 4]>,
    pub(super) half_extents: Buffer<Vec2>,
}

impl Boxes {
    pub(super) fn param() -> Param {
        Param::int("boxes", 1).range(1, 4096).doc("The boxes of each env")
    }

    /// Binds the boxes of a component on a course, along which the kit drives them.
    pub(super) fn on_a_course(b: &Builder) -> Result<Self> {
        Self::bind(b, nan_if_absent(BOX_POSITION), Channel::new(HALF_EXTENTS))
    }

    pub(super) fn bind(
        b: &Builder,
        positions: Channel<Vec3>,
        sizes: Channel<Vec2>,
    ) -> Result<Self> {
        let shape = [b.param("boxes")?];
        let orientations = Channel::new(ORIENTATION).shape(shape).within([-1.0; 4], [1.0; 4]);
        Ok(Self {
            position: b.bound_input(positions.shape(shape))?,
            orientation: b.bound_input_or(orientations, NO_ROTATION)?,
            half_extents: b.bound_input(sizes.shape(shape))?,
        })
    }

    /// Declares a field with an element for each box.
    #[track_caller]
    pub(super) fn output<T: Element>(self, b: &Builder, channel: Channel<T>) -> Result<Buffer<T>> {
        b.output(channel.shape([self.position.row_len()]))
    }

    pub(super) fn threads(self) -> Threads {
        Threads::per_env(self.position.row_len())
    }
}

/// One box in plan view.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub(super) centre: Vec2,
    /// The unit direction of the box's length.
    ahead: Vec2,
    /// Half the box's length and half its width.
    pub(super) half: Vec2,
}

#[device]
impl Rectangle {
    /// The quaternion need not be a unit. One that points straight up or down has no yaw.
    pub(super) fn new(position: Vec3, orientation: [f32; 4], half_extents: Vec2) -> Rectangle {
        let [x, y, z, w] = orientation;
        let nose = vec2(w * w + x * x - y * y - z * z, 2.0 * (x * y + w * z));
        let ahead = if nose.length() == 0.0 { vec2(1.0, 0.0) } else { nose / nose.length() };
        let half = half_extents.max(-half_extents);
        Rectangle { centre: flat(position), ahead, half }
    }

    pub(super) fn is_switched_off(self) -> bool {
        self.centre.x.is_nan() || self.centre.y.is_nan()
    }

    pub(super) fn is_active(self) -> bool {
        self.centre.is_finite() && self.ahead.is_finite() && self.half.is_finite()
    }

    #[inline]
    pub(super) fn to_local(self, point: Vec2) -> Vec2 {
        let offset = point - self.centre;
        vec2(self.ahead.dot(offset), self.ahead.cross(offset))
    }

    #[inline]
    pub(super) fn to_world(self, local: Vec2) -> Vec2 {
        self.centre + self.ahead * local.x + to_the_left(self.ahead) * local.y
    }

    /// The four corners, in the box's own frame.
    pub(super) fn corners(self) -> [Vec2; 4] {
        let mirrored = vec2(self.half.x, -self.half.y);
        [self.half, mirrored, -self.half, -mirrored]
    }

    /// The point of the box that is nearest to `local`. Both are in the box's own frame.
    #[inline]
    pub(super) fn nearest_to(self, local: Vec2) -> Vec2 {
        local.min(self.half).max(-self.half)
    }
}
