//! The native module of the Python package: the kit, and its way to run Python code.

mod checks;
mod environment;
mod failure;
mod generator;
mod language;
mod loaded;
mod player;
mod report;
mod run;
mod witness;

use std::ffi::OsString;

use pyo3::prelude::*;
use scrutineer::sdk::{Declaration, Kind};

/// Teaches the kit in this process to run Python code. `command` starts another such process.
#[pyfunction]
fn install(command: Vec<OsString>, invariants: Vec<String>) {
    language::install(command, invariants);
}

/// Never returns if this process was started as a worker or a task.
#[pyfunction]
fn serve(py: Python<'_>) {
    py.detach(scrutineer::serve_for_language);
}

/// Runs the `scrutineer` command, and gives its exit status.
#[pyfunction]
#[pyo3(name = "main")]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| scrutineer::cli::run(arguments))
}

/// The checks that an environment or a generator may get.
#[pyfunction]
fn check_names(is_environment: bool) -> Vec<String> {
    language::install(Vec::new(), Vec::new());
    let mut plugin = Declaration::new("any");
    plugin.interpreted = true;
    if is_environment {
        plugin = plugin.environment(None);
        plugin.kind = Kind::Component;
    }
    scrutineer::checks_of(&plugin)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::report::Report;
    #[pymodule_export]
    use super::run::run;
    #[pymodule_export]
    use super::{check_names, install, run_command, serve};
}
