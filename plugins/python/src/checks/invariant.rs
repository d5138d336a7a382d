//! A rule of the user's own, which is given Python's own objects.

use pyo3::prelude::*;
use scrutineer::checks::internal::require_no_complaint;
use scrutineer::{Check, Finding, Subject};

use super::call_for_seed;
use crate::failure::kept_for_ever;
use crate::loaded::Loaded;
use crate::player::NO_WATCH;

pub(crate) fn check(name: &str) -> Check {
    let name = kept_for_ever(name.to_owned());
    Check::with_evidence(name, move |subject: &Subject<'_>| {
        // An env's adapter holds each step to the invariants, and complains.
        if subject.declaration().is_environment {
            return require_no_complaint(subject, name);
        }
        let mask = subject.declaration().seed_mask();
        Check::invariant(name, move |sample| holds(name, sample.seed() & mask)).run(subject)
    })
}

/// The kit keeps only a copy of a result, so the generator is called again.
fn holds(name: &str, seed: u64) -> Result<bool, Finding> {
    let loaded = Loaded::get();
    let caller = loaded.open(NO_WATCH)?;
    let failure = call_for_seed(seed, |py| {
        let results = caller.0.bind(py).call_method1("results", (vec![seed],))?;
        loaded.judge(name, &results.get_item(0)?)
    })?;
    failure.map_or(Ok(true), Err)
}
