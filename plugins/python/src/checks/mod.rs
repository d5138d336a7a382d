//! The checks that only Python code gets, each in a file of its own.

mod aliasing;
mod api;
mod diversity;
mod info;
pub(crate) mod invariant;
mod leaks;
mod render;
mod spaces;
mod state;

use pyo3::prelude::*;
use scrutineer::host::scope;
use scrutineer::sdk::Declaration;
use scrutineer::{Check, Finding, Subject};

use crate::failure::call;
use crate::loaded::Loaded;

pub(crate) fn all() -> Vec<Check> {
    vec![
        api::check(),
        spaces::check(),
        aliasing::check(),
        render::check(),
        info::check(),
        diversity::check(),
        state::check(),
        leaks::check(),
    ]
}

fn is_python(plugin: &Declaration) -> bool {
    plugin.interpreted
}

fn is_python_env(plugin: &Declaration) -> bool {
    plugin.interpreted && plugin.is_environment
}

/// Puts a broken rule at the line of the env's method with this name.
fn blaming(mut finding: Finding, method: &str) -> Finding {
    let site = call(|py| Loaded::get().subject.call_method1(py, "site_of", (method,))?.extract(py));
    if let Ok(Some((file, line))) = site
        && finding.kind.breaks_rule()
    {
        finding.at.file = Some(file);
        finding.at.line = Some(line);
    }
    finding
}

/// Runs Python code that works on one seed, so that any accident names that.
fn call_for_seed<T>(seed: u64, body: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Finding> {
    scope::for_seed(seed, || call(body)).map_err(|fault| with_seed(fault.into(), seed))
}

/// The subject's seed that is `offset` after the first of its run.
fn seed_at(subject: &Subject<'_>, offset: u64) -> u64 {
    subject.batches()[0].seeds()[0].wrapping_add(offset) & subject.declaration().seed_mask()
}

/// Says that a finding was made with this seed.
fn with_seed(mut finding: Finding, seed: u64) -> Finding {
    finding.at.seed = Some(seed);
    finding.reword(|message| format!("with seed {seed}, {message}"))
}
