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

/// Declares a component that draws no random numbers.
fn component(name: &str, summary: &str) -> Declaration {
    Declaration::new(name).summary(summary).unseeded()
}

/// Reads which envs are valid. If the source has no such flag, all are.
#[track_caller]
fn read_validity(b: &Builder) -> Result<Buffer<bool>> {
    read_or(b, VALID, true)
}

/// A field or an input that is NaN where there is nothing to measure.
fn nan_if_absent<T: Element>(name: &str) -> Channel<T> {
    Channel::new(name).allow_non_finite()
}

/// The share of the way along a segment at which it is nearest to a point. `projection` is the
/// segment's dot product with the offset from its start to that point.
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
