//! Model plugins. Each file stands alone, so copy the one nearest to yours.

#![forbid(unsafe_code)]

mod maze;
mod terrain;

pub use maze::Maze;
pub use terrain::Terrain;
