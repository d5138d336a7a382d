//! What buffers hold, and how they are named and declared.

mod buffer;
mod channel;
mod element;
mod role;
mod vector;
#[allow(unsafe_code)]
mod vector_layout;

pub use buffer::Buffer;
pub use channel::{Carry, Channel, ChannelInfo};
pub use element::{Element, ElementType, Scalar, ScalarType};
pub use role::Role;
pub use vector::{Vec2, Vec3, vec2, vec3};
