//! The kit's building blocks, for code that the checks do not drive.

mod devices;
#[cfg(feature = "examples")]
mod examples;
mod fresh;

pub use devices::lacks_devices;
#[cfg(feature = "examples")]
pub use examples::Examples;
pub use fresh::{Finished, FreshProcess, ProcessError};
pub use scrutineer_checks::testing::*;
