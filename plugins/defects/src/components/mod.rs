//! Mistakes of components.

mod cart;
pub(crate) mod floats;
pub(crate) mod hot_path;
pub(crate) mod sources;
pub(crate) mod state;
