//! Small vectors for kernels.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use scrutineer_macros::device;

use crate::math;

/// Defines a vector type and its constructor. `dot` has an arm of its own, because a macro cannot
/// put `+` between repetitions and so must tell the first lane from the rest.
macro_rules! vector {
    ($(#[$doc:meta])* $name:ident, $new:ident, $first:ident $(, $rest:ident)+) => {
        vector!(@all $(#[$doc])* $name, $new, $first $(, $rest)+);

        #[device]
        impl $name {
            /// The dot product.
            #[inline]
            pub fn dot(self, other: Self) -> f32 {
                self.$first * other.$first $(+ self.$rest * other.$rest)+
            }
        }
    };
    (@all $(#[$doc:meta])* $name:ident, $new:ident, $($lane:ident),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C)]
        pub struct $name {
            $(#[doc = concat!("The ", stringify!($lane), " coordinate.")] pub $lane: f32),+
        }

        #[doc = concat!("Makes a [`", stringify!($name), "`].")]
        #[device]
        pub const fn $new($($lane: f32),+) -> $name {
            $name { $($lane),+ }
        }

        #[device]
        impl $name {
            /// All lanes 0.
            pub const ZERO: Self = Self { $($lane: 0.0),+ };
            /// All lanes NaN, the usual padding.
            pub const NAN: Self = Self { $($lane: f32::NAN),+ };

            /// The Euclidean length.
            #[inline]
            pub fn length(self) -> f32 {
                self.dot(self).sqrt()
            }

            /// The point a fraction `t` of the way to `other`.
            #[inline]
            pub fn lerp(self, other: Self, t: f32) -> Self {
                self + (other - self) * t
            }

            /// The lesser value of each lane.
            #[inline]
            pub fn min(self, other: Self) -> Self {
                Self { $($lane: math::min(self.$lane, other.$lane)),+ }
            }

            /// The greater value of each lane.
            #[inline]
            pub fn max(self, other: Self) -> Self {
                Self { $($lane: math::max(self.$lane, other.$lane)),+ }
            }

            /// Whether no lane is NaN or infinite.
            #[inline]
            pub fn is_finite(self) -> bool {
                $(self.$lane.is_finite())&&+
            }
        }

        impl Add for $name {
            type Output = Self;
            #[inline]
            fn add(self, other: Self) -> Self {
                Self { $($lane: self.$lane + other.$lane),+ }
            }
        }

        impl Sub for $name {
            type Output = Self;
            #[inline]
            fn sub(self, other: Self) -> Self {
                Self { $($lane: self.$lane - other.$lane),+ }
            }
        }

        impl Mul<f32> for $name {
            type Output = Self;
            #[inline]
            fn mul(self, factor: f32) -> Self {
                Self { $($lane: self.$lane * factor),+ }
            }
        }

        impl Div<f32> for $name {
            type Output = Self;
            #[inline]
            fn div(self, divisor: f32) -> Self {
                Self { $($lane: self.$lane / divisor),+ }
            }
        }

        impl Neg for $name {
            type Output = Self;
            #[inline]
            fn neg(self) -> Self {
                Self { $($lane: -self.$lane),+ }
            }
        }

        impl AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $name {
            #[inline]
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }
    };
}

vector!(
    /// A point or direction in the plane.
    Vec2, vec2, x, y
);
vector!(
    /// A point or direction in space.
    Vec3, vec3, x, y, z
);

#[device]
impl Vec2 {
    /// The signed area of the parallelogram: positive if `other` lies anticlockwise of `self`.
    #[inline]
    pub fn cross(self, other: Self) -> f32 {
        self.x * other.y - self.y * other.x
    }
}
