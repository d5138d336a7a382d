//! The C ABI, through which every plugin is called, linked or loaded.
//!
//! Plugin authors need only [`export!`](crate::export). The rest is for hosts; `scrutineer.h` is
//! generated from it.

mod channels;
mod export;
mod gate;
mod handle;
mod methods;
mod plain;
mod raw;
mod strings;

pub use export::{Exported, Lowered, entry};
pub(crate) use gate::{catch, guard};
pub use gate::{describe_thread, panic_message};
pub(crate) use handle::{Handle, InputSink};
use methods::lower_instance;
pub use raw::*;
pub(crate) use strings::{Strings, c_string};
