//! End-to-end tests, in one program so that it is linked once.

mod broken_libraries;
mod command_line;
mod components;
mod correct_plugins;
mod defect_table;
mod digests;
mod environments;
mod examples;
mod expectations;
mod first_function;
mod first_plugin;
mod functions;
mod generate;
mod generated;
mod gradients;
mod invariants;
mod kernel_subset;
mod no_false_alarms;
mod options;
mod own_domain;
mod probes;
mod reports;
mod shrinking;
mod stages;
mod support;
mod with_nvrtc;
