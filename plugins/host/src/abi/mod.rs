//! The host's side of the C ABI.

mod declaration;
mod domain;
mod foreign;
mod kernel;
mod loader;
mod read;
mod running;
mod status;
mod table;
mod tenant;

pub(crate) use foreign::Foreign;
pub use kernel::{CudaSource, Kernel, Language};
pub use loader::{LoadedLibrary, load, load_library};
pub(crate) use read::{require_name, site};
pub(crate) use running::Running;
pub(crate) use tenant::unfreed;
