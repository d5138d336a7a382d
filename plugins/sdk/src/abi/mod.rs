//! The C ABI, through which every plugin is called, linked or loaded.
//!
//! Plugin authors need only [`export!`](crate::export). The rest is for hosts; `scrutineer.h` is
//! generated from it.

mod arena;
mod channels;
mod export;
mod export_domain;
mod failure;
mod gate;
mod handle;
#[cfg_attr(not(feature = "serde"), allow(dead_code, reason = "only `from_fn` borrows"))]
mod loan;
mod methods;
mod plain;
mod raw;

pub(crate) use arena::{Arena, c_string};
pub use export::{Exported, Lowered, entry};
pub use failure::{FailedThread, Failure, SourceLine};
pub use gate::panic_message;
pub(crate) use gate::{catch, guard, guard_kernel};
pub(crate) use handle::{Handle, InputSink};
pub use loan::Borrowed;
#[cfg(feature = "serde")]
pub(crate) use loan::{Code, Loan};
use methods::lower_instance;
pub use raw::*;
