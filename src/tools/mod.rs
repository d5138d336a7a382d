//! What the kit does besides checking. Each tool is a cargo feature, and each that runs a plugin
//! does so as a job of the runner.

#[cfg(feature = "generate")]
pub(crate) mod generate;
#[cfg(feature = "record")]
pub(crate) mod record;
#[cfg(feature = "scan")]
pub(crate) mod scan;
#[cfg(feature = "soak")]
pub mod soak;
#[cfg(feature = "suites")]
pub(crate) mod suite;
