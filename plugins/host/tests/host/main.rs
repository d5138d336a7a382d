//! The host through its public interface.

mod courses;
mod cpu;
mod device_suite;
mod launches;
mod libraries;
mod programs;
mod stages;
mod support;
mod tracker;
