//! The host through its public interface.

mod courses;
mod cpu;
mod cuda_code;
mod device_suite;
#[cfg(target_os = "linux")]
mod drivers;
#[cfg(target_os = "linux")]
mod emulator;
mod facts;
mod hand_written;
mod launches;
mod libraries;
mod programs;
mod soundness;
mod stages;
mod support;
mod tracker;
