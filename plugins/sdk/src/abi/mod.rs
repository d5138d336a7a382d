//! The C ABI, through which every plugin is called, linked or loaded.
//!
//! Plugin authors need only [`export!`](crate::export). The rest is for hosts; `scrutineer.h` is
//! generated from it.

mod export;
mod gate;
mod handle;
mod plain;
mod raw;

pub use export::{Exported, Lowered, entry};
pub use gate::panic_message;
pub(crate) use gate::{catch, guard};
pub(crate) use handle::{Handle, InputSink, c_string};
pub use raw::*;
