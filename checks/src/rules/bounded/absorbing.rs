//! Checks that stopping a bounded loop early changes nothing.

use scrutineer_host::device::Poison;
use scrutineer_sdk::Kind;

use crate::probes::compare::same_envs;
use crate::probes::loops::{EarlyStop, early_stops};
use crate::registry::{Check, Judgement, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::run::baseline_of;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("bounded.absorbing", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "Stopping a bounded loop once no env is active gives the bytes of running it to its \
             bound.",
        )
        .method(
            "Generates both batches and envs alone, with the host polling the flags, which start \
             at 0. If no loop stops early, it tries 64 more seeds. Every other check runs loops to \
             their bound.",
        )
        .reach("A batch with a valid env on which the loop stops early.")
        .cure(
            "Have every kernel of the loop leave an env alone once it is not active, and set the \
             flags before the first check of each generation.",
        )
        .skipped("When the plugin runs no bounded loop, or it never stops early.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let stops = early_stops(subject)?;
    for EarlyStop { snapshot, poll } in stops {
        let want = baseline_of(subject, RunConfig::poisoned(snapshot.batch(), Poison::First))?;
        let situation = format!("stopping at {poll} differs from running on");
        subject.expect_same(snapshot, &want, same_envs(snapshot), &situation)?;
    }
    let note = format!("{} match the full loop", counted(stops.len(), "early stop"));
    Ok(Pass::new(note).with_count("early_stops", stops.len()))
}
