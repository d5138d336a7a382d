//! Finds batches on which a bounded loop stops early.

use scrutineer_host::device::{Call, Lowering, Poison, Settings};

use super::batches::{further_batch, usable_batches};
use super::trace::Trace;
use crate::registry::Finding;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::run::{program_on, run_over_poison};
use crate::subject::snapshot::Snapshot;

const MORE_SEEDS: usize = 64;

/// A generation in which the host's poll ended a loop.
pub(crate) struct EarlyStop {
    pub(crate) snapshot: Snapshot,
    /// Names the poll, as in "the check before iteration 3 of the loop at relax.rs:40".
    pub(crate) poll: String,
}

/// The generations in which a loop of the subject stops early. With none, the check is skipped.
pub(crate) fn early_stops<'s>(subject: &'s Subject<'_>) -> Result<&'s [EarlyStop], Finding> {
    let stops: &Vec<EarlyStop> = subject.cache.get_or_compute(|| find_early_stops(subject))?;
    Ok(stops)
}

fn find_early_stops(subject: &Subject<'_>) -> Result<Vec<EarlyStop>, Finding> {
    let first_call = &Trace::of(subject)?.calls[0];
    if first_call.events.iter().all(|event| event.call != Call::Loop) {
        skip!("it runs no bounded loop");
    }
    let [first, second] = usable_batches(subject)?;
    let mut batches = vec![first.clone(), second.clone()];
    // A batch goes on until its slowest env is done, so envs alone stop sooner.
    batches.extend(first.spaced_envs().map(|env| first.pick([env])));
    let mut stops = Vec::new();
    for batch in &batches {
        if let Some(stop) = early_stop(subject, batch)? {
            stops.push(stop);
        }
    }
    if !stops.is_empty() {
        return Ok(stops);
    }
    let further = further_batch(subject, MORE_SEEDS);
    for env in 0..MORE_SEEDS {
        if let Some(stop) = early_stop(subject, &further.pick([env]))? {
            return Ok(vec![stop]);
        }
    }
    Err(Finding::unobserved(format!(
        "not exercised: the loop ran to its bound for the batches and {MORE_SEEDS} more seeds"
    )))
}

fn early_stop(subject: &Subject<'_>, batch: &Batch) -> Result<Option<EarlyStop>, Finding> {
    let settings = Settings { lowering: Some(Lowering::Poll), ..subject.devices.settings() };
    let device = subject.devices.with(settings)?;
    let mut program = program_on(subject, &device, batch)?;
    let (snapshot, events) =
        device.watch(|| run_over_poison(subject, Poison::First, &mut program, batch));
    let snapshot = snapshot?;
    let poll = events.iter().find(|event| matches!(event.call, Call::Poll { active: false, .. }));
    Ok(poll.map(|poll| EarlyStop { snapshot, poll: poll.to_string() }))
}
