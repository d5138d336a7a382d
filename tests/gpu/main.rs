//! The tests that need a GPU. `.ci/run` also runs them on a stand-in for the driver.

mod existing_code;
mod foreign_code;
mod pipelines;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../kit/support.rs"]
mod support;
mod translation;
mod verdicts;
