//! Checks that an env keeps to the interface of Gymnasium or PettingZoo.

use pyo3::prelude::*;
use scrutineer::checks::internal::{makes_long_runs, play_watched, require_no_complaint};
use scrutineer::checks::{Consequence, Judgement, SoakRole};
use scrutineer::{Check, Subject, Symptom};

use super::is_python_env;
use crate::failure::{call, complaint_of};
use crate::loaded::Loaded;
use crate::player::under_watch;

const NAME: &str = "env.api";

pub(super) fn check() -> Check {
    Check::with_evidence(NAME, run)
        .only_for(is_python_env)
        .in_soak(SoakRole::Judge)
        .explains(Consequence::any_of(&["determinism", "diversity", "seeds"]).of(Symptom::LostSeed))
        .rule(
            "Rewards are numbers, flags are bools and the info is a dict. `reset` takes a seed and \
             options, and a seed restarts `np_random`. `close` may be called twice.",
        )
        .method(
            "Reads the result of every call. It also resets a fresh env with no seed, reads the \
             metadata and any `state`, and tries a vector with 1 and with 8 sub-envs.",
        )
        .reach("Every step of the drive and the search of `env.episodes`.")
        .cure(
            "Return plain values, as with `bool(done)` and `float(reward)`. Declare `reset(self, *, \
             seed=None, options=None)`, and pass both on to `super().reset` or to the env inside.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    // A soak only reads its many steps.
    if !makes_long_runs(subject) {
        return require_no_complaint(subject, NAME);
    }
    let first_complaint = call(|py| {
        let complaints = Loaded::get().subject.bind(py).call_method0("try_interface")?;
        complaints.try_iter()?.next().map(|complaint| complaint_of(&complaint?)).transpose()
    })?;
    if let Some(complaint) = first_complaint {
        return Err(complaint.finding);
    }
    let pass = require_no_complaint(subject, NAME)?;
    if call(|py| Loaded::get().subject.getattr(py, "has_state")?.extract(py))? {
        play_watched(subject, NAME, &|run| under_watch("state", run), None)?;
    }
    Ok(pass)
}
