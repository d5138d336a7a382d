//! The host through its public interface.

mod courses;
mod cpu;
mod device_suite;
mod facts;
mod launches;
mod libraries;
mod programs;
mod soundness;
mod stages;
mod support;
mod tracker;
