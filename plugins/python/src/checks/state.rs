//! Checks that the global random generators are left alone.

use pyo3::prelude::*;
use scrutineer::checks::internal::play_watched;
use scrutineer::checks::{Consequence, Judgement, Pass};
use scrutineer::{Check, Subject};

use super::{call_for_seed, is_python, seed_at, with_seed};
use crate::loaded::Loaded;
use crate::player::under_watch;
use crate::witness::complaints_of;

const NAME: &str = "process.state";
const GENERATOR_SEEDS: u64 = 64;

pub(super) fn check() -> Check {
    Check::with_evidence(NAME, run)
        .only_for(is_python)
        .explains(Consequence::differences())
        .explains(Consequence::any_of(&["determinism", "diversity", "seeds", "env.info"]))
        .rule("No call seeds the global generator of `random`, NumPy or PyTorch, or draws from it.")
        .method(
            "Compares their states before and after each `reset` and `step`, or each call of a \
             generator. If one has changed, it follows a second run line by line.",
        )
        .reach("Whole episodes with the best plays of the search, or 64 seeds of a generator.")
        .cure(
            "Draw from the env's own `np_random`, or from `np.random.default_rng(seed)` or \
             `random.Random(seed)`. Other envs and the trainer use the global ones too.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    watch(subject, "globals").map_err(|finding| {
        let traced = finding.kind.breaks_rule().then(|| watch(subject, "lines_of_globals"));
        traced.and_then(Result::err).unwrap_or(finding)
    })
}

fn watch(subject: &Subject<'_>, watch: &'static str) -> Judgement {
    if subject.declaration().is_environment {
        return play_watched(subject, NAME, &|run| under_watch(watch, run), None);
    }
    let caller = Loaded::get().open(watch)?;
    for index in 0..GENERATOR_SEEDS {
        let seed = seed_at(subject, index);
        let mut complaints = call_for_seed(seed, |py| {
            let caller = caller.0.bind(py);
            caller.call_method1("results", (vec![seed],))?;
            complaints_of(caller)
        })?;
        if let Some(complaint) = complaints.pop() {
            return Err(with_seed(complaint.finding, seed));
        }
    }
    let note = format!("for {GENERATOR_SEEDS} seeds");
    Ok(Pass::new(note).with_count("seeds", GENERATOR_SEEDS as usize))
}
