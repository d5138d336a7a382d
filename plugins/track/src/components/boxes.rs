//! The plan-view boxes that the collision components test.

use scrutineer_sdk::Element;
use scrutineer_sdk::prelude::*;

use super::{flat, measured};
use crate::inputs::{BOX_POSITION, HALF_EXTENTS, ORIENTATION};
use crate::polyline::to_the_left;

/// The bound inputs that describe them.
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

    /// For a component on a course, along which the kit drives the boxes.
    pub(super) fn on_a_course(b: &Builder) -> Result<Self> {
        Self::bind(b, measured(BOX_POSITION), Channel::new(HALF_EXTENTS))
    }

    pub(super) fn bind(
        b: &Builder,
        positions: Channel<Vec3>,
        sizes: Channel<Vec2>,
    ) -> Result<Self> {
        let shape = [b.param("boxes")?];
        let turns = Channel::new(ORIENTATION).shape(shape);
        Ok(Self {
            position: b.bound_input(positions.shape(shape))?,
            orientation: b
                .bound_input_or(turns.within([-1.0; 4], [1.0; 4]), [0.0, 0.0, 0.0, 1.0])?,
            half_extents: b.bound_input(sizes.shape(shape))?,
        })
    }

    /// A field with an element for each box.
    #[track_caller]
    pub(super) fn output<T: Element>(self, b: &Builder, channel: Channel<T>) -> Result<Buffer<T>> {
        b.output(channel.shape([self.position.row_len()]))
    }

    pub(super) fn threads(self) -> Threads {
        Threads::per_env(self.position.row_len())
    }
}

#[device]
#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub(super) centre: Vec2,
    /// The unit direction of its length.
    ahead: Vec2,
    pub(super) half: Vec2,
}

#[device]
impl Rectangle {
    /// The quaternion need not be a unit. One that points straight up or down has no yaw.
    pub(super) fn new(position: Vec3, orientation: [f32; 4], half_extents: Vec2) -> Rectangle {
        let [x, y, z, w] = orientation;
        let ahead = vec2(w * w + x * x - y * y - z * z, 2.0 * (x * y + w * z));
        let ahead = if ahead.length() == 0.0 { vec2(1.0, 0.0) } else { ahead / ahead.length() };
        Rectangle { centre: flat(position), ahead, half: half_extents.max(-half_extents) }
    }

    pub(super) fn is_switched_off(self) -> bool {
        self.centre.x.is_nan() || self.centre.y.is_nan()
    }

    pub(super) fn is_active(self) -> bool {
        self.centre.is_finite() && self.ahead.is_finite() && self.half.is_finite()
    }

    #[inline]
    pub(super) fn to_local(self, point: Vec2) -> Vec2 {
        vec2(self.ahead.dot(point - self.centre), self.ahead.cross(point - self.centre))
    }

    #[inline]
    pub(super) fn to_world(self, local: Vec2) -> Vec2 {
        self.centre + self.ahead * local.x + to_the_left(self.ahead) * local.y
    }

    /// The four corners, in its own frame.
    pub(super) fn corners(self) -> [Vec2; 4] {
        let mirrored = vec2(self.half.x, -self.half.y);
        [self.half, mirrored, -self.half, -mirrored]
    }

    /// Its nearest point to one in its own frame.
    #[inline]
    pub(super) fn nearest_to(self, local: Vec2) -> Vec2 {
        local.min(self.half).max(-self.half)
    }
}
