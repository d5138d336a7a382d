//! End-to-end tests, in one program so that it is linked once.

mod broken_libraries;
mod command_line;
mod components;
mod correct_plugins;
mod defect_table;
mod examples;
mod first_plugin;
mod generate;
mod generated;
mod kernel_subset;
mod options;
mod own_domain;
mod reports;
mod stages;
mod support;
mod with_nvrtc;
