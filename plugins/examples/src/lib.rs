//! Model plugins. Each file stands alone, so copy the one nearest to yours.
//!
//! Only those that bring their own CUDA code need `unsafe`.

#[allow(unsafe_code)]
mod bits;
mod discs;
mod erosion;
mod height_sensor;
mod maze;
#[allow(unsafe_code)]
mod pebbles;
#[allow(unsafe_code)]
mod ripples;
mod soften;
mod spawns;
mod terrain;

pub use bits::Bits;
pub use discs::Discs;
pub use erosion::Erosion;
pub use height_sensor::HeightSensor;
pub use maze::Maze;
pub use pebbles::Pebbles;
pub use ripples::Ripples;
pub use soften::Soften;
pub use spawns::Spawns;
pub use terrain::Terrain;
