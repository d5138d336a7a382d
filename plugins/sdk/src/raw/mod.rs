//! The types and constants that cross the ABI.
//!
//! Doc comments here become the comments of the C header.

mod buffers;
mod constants;
mod domains;
mod envs;
mod helpers;
mod host;
mod kernels;
mod plugins;

pub use buffers::*;
pub use constants::*;
pub use domains::*;
pub use envs::*;
pub use host::*;
pub use kernels::*;
pub use plugins::*;
