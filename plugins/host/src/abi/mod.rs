//! The host's side of the C ABI.

mod declaration;
mod foreign;
mod kernel;
mod loader;
mod read;
mod status;
mod table;
mod tenant;

pub use foreign::ForeignGenerator;
pub(crate) use foreign::Running;
pub use kernel::{CudaSource, Kernel, Language};
pub use loader::load;
pub(crate) use read::require_name;
