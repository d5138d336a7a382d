//! Exports the model plugins as a shared library.
//!
//! Only one crate in a program may call `export!`, so this crate does nothing else.

use scrutineer_examples::{
    Bits, Discs, Erosion, HeightSensor, Maze, Pebbles, Ripples, Soften, Spawns, Terrain, puck,
};

scrutineer_sdk::export!(
    Maze,
    Terrain,
    Ripples,
    Bits,
    Pebbles,
    Erosion,
    Discs,
    Spawns,
    HeightSensor,
    Soften,
    puck()
);
