//! The host's side of the C ABI.

mod buffers;
mod channel;
mod declaration;
mod domain;
mod env;
mod exceptions;
mod foreign;
mod instance_state;
mod kernel;
mod loader;
mod looper;
mod provider;
mod raw_instance;
mod read;
mod running;
mod status;
mod table;

pub(crate) use foreign::Foreign;
pub use loader::{LoadedLibrary, load, load_library};
pub(crate) use looper::Looper;
pub(crate) use provider::{AllocateOutput, Provider};
pub(crate) use read::require_name;
pub(crate) use running::Running;
