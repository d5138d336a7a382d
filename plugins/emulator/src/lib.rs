//! Runs PTX on the CPU, so that Scrutineer can check CUDA code without a GPU.
//!
//! The emulator is a shared library with the documented functions of the CUDA driver, and a few of
//! its own that [`control`] describes. It exists to test code that is meant for NVIDIA's GPUs.

pub mod control;
#[cfg(feature = "engine")]
#[allow(unsafe_code)]
mod driver;
#[cfg(feature = "engine")]
pub mod engine;

/// The bytes of the shared library.
#[cfg(not(as_driver))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/driver"));
