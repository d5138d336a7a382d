//! Race-track plugins for Scrutineer, written on the SDK alone.
//!
//! A track generator emits a closed loop in [`channels::RAW_XY`]. Point 0 is not repeated, and the
//! loop may cross itself.

#![forbid(unsafe_code)]

mod circuit;
mod external;
mod loops;
mod polar;

pub use circuit::{Circuit, CircuitError};
pub use external::External;
pub use polar::Polar;

use scrutineer_sdk::Generator;

/// The names of the channels of track plugins.
pub mod channels {
    /// The points of the raw loop.
    pub const RAW_XY: &str = "raw.xy";
    /// How many of those points are real, where that varies.
    pub const RAW_COUNT: &str = "raw.count";
    /// Whether the generator accepts the env.
    pub const GENERATOR_VALID: &str = "gen.valid";
}

/// The longer side of a generated loop's bounding box, at scale 1.
pub const TARGET_EXTENT: f32 = 1.44;

/// Every built-in generator.
pub const GENERATORS: &[&dyn Generator] = &[&External, &Polar];
