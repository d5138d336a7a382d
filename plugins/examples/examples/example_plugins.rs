//! Exports the model plugins. Only one crate of a program may export, so this one does nothing
//! else.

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
