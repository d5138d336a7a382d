//! Model plugins. Each file or folder stands alone, so copy the one nearest to yours.
//!
//! Only the plugins that bring their own CUDA code, or call CUDA themselves, need `unsafe`.

#[allow(unsafe_code)]
mod bits;
mod discs;
#[allow(unsafe_code)]
mod dunes;
mod erosion;
mod height_sensor;
mod maze;
#[allow(unsafe_code)]
mod pebbles;
mod puck;
#[allow(unsafe_code)]
mod ridges;
#[allow(unsafe_code)]
mod ripples;
mod soften;
mod spawns;
mod terrain;

pub use bits::Bits;
pub use discs::Discs;
pub use dunes::Dunes;
pub use erosion::Erosion;
pub use height_sensor::HeightSensor;
pub use maze::Maze;
pub use pebbles::Pebbles;
pub use puck::puck;
pub use ridges::Ridges;
pub use ripples::Ripples;
pub use soften::Soften;
pub use spawns::Spawns;
pub use terrain::Terrain;
