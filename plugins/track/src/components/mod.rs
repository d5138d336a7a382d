//! The components that read a track or a course of gates at every step.

mod band;
mod boxes;
mod checkpoints;
mod discs;
mod localizer;
mod progress;

pub use band::BandCollision;
pub use checkpoints::{Checkpoints, GateCheckpoints};
pub use discs::{DiscCollision, PostCollision};
pub use localizer::Localizer;
pub use progress::Progress;

use scrutineer_sdk::Element;
use scrutineer_sdk::prelude::*;

use crate::channels::VALID;
use crate::points::read_or;

fn component(name: &str, summary: &str) -> Declaration {
    Declaration::new(name).summary(summary).unseeded()
}

/// A source with no such flag has only valid envs.
#[track_caller]
fn validity(b: &Builder) -> Result<Buffer<bool>> {
    read_or(b, VALID, true)
}

/// A field or an input that is NaN where there is nothing to measure.
fn measured<T: Element>(name: &str) -> Channel<T> {
    Channel::new(name).allow_non_finite()
}

#[device]
#[inline]
fn flat(point: Vec3) -> Vec2 {
    vec2(point.x, point.y)
}

/// How far along a segment its nearest point to another lies, given the segment's squared length
/// and its dot product with the offset to that other point.
#[device]
#[inline]
fn nearest_fraction(projection: f32, squared_length: f32) -> f32 {
    if projection <= 0.0 {
        0.0
    } else if projection >= squared_length {
        1.0
    } else {
        projection / squared_length
    }
}
