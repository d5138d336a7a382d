//! The tests that run CUDA code. Most run both on the emulator and on a GPU.

#[macro_use]
mod devices;

mod defaults;
mod existing_code;
mod foreign_code;
mod kernels;
mod pipelines;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../kit/support.rs"]
mod support;
mod sweeps;
mod translation;
mod verdicts;
