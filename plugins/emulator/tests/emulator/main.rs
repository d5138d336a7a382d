//! Tests of the built library, through the driver's documented functions and with PTX of our own.
//!
//! With `SCRUTINEER_PTX_DEVICE=cuda` they run on the system's GPU instead. The tests whose names
//! start with `emulated::` are of what only the emulator does, so add `--skip emulated::` then.

#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod cuda;
mod driver;
mod emulated;
mod instructions;
mod random;
mod rig;
