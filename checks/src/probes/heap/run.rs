//! Makes one run with a watched heap, in a new process or in this one.

use scrutineer_host::{scope, threads};

use super::words::{describe_block, reported};
use crate::probes::batches::further_batch;
use crate::probes::digests::with_digests;
use crate::probes::refusal::is_host_driven;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::subject::heap_run::{HeapReport, HeapRequest, Leg, Results};
use crate::subject::process::{Fingerprint, Isolation};
use crate::subject::trial::Trial;
use crate::system::heap::{self, Seen};
use crate::system::other_threads;

/// The neighbour that is run has so many more envs than the usual instance.
const MORE_ENVS: usize = 25;
/// The neighbour that is only built has so many envs, if its buffers fit in [`NEIGHBOUR_BYTES`].
const MOST_ENVS: usize = 1_025;
/// A component may keep much on the heap for each env, which the device does not count.
const MOST_ENVS_OF_A_COMPONENT: usize = 129;
const NEIGHBOUR_BYTES: usize = 8 << 20;

/// Where runs are made.
#[derive(Clone, Copy)]
pub(super) enum Runner<'s> {
    /// Only a new process has guard pages, and shows the blocks that are made once for a process
    /// and those of the plugin's own threads.
    NewProcess(&'s Isolation),
    ThisThread(&'s Subject<'s>),
}

impl<'s> Runner<'s> {
    pub(super) fn best_for(subject: &'s Subject<'s>) -> Self {
        subject.process.isolation.as_deref().map_or(Self::ThisThread(subject), Self::NewProcess)
    }

    /// Makes several runs. Those of a generator or a stage take little memory, so their new
    /// processes run at once.
    pub(super) fn run_all(
        self,
        subject: &Subject<'_>,
        requests: &[HeapRequest],
    ) -> Vec<Result<HeapReport, Finding>> {
        match self {
            Self::NewProcess(isolation) if !subject.is_component() => {
                threads::map_at_once(requests, |request| Runner::NewProcess(isolation).run(request))
            }
            _ => requests.iter().map(|request| self.run(request)).collect(),
        }
    }

    /// Makes the run. A failure of the plugin's code, even a crash, is part of the report.
    pub(super) fn run(self, request: &HeapRequest) -> Result<HeapReport, Finding> {
        match self {
            Self::NewProcess(isolation) => match (isolation.watch_heap_in_new_process)(request) {
                Err(death) if death.is_failure() => Ok(report(Err(death), Seen::default())),
                other => other,
            },
            Self::ThisThread(subject) => {
                let run = || scope::within(&"with its heap poisoned", || play(subject, request));
                let (results, seen) = heap::watch_thread(&request.plan, run);
                Ok(report(results, seen))
            }
        }
    }
}

/// Starts to watch the heap as `request` asks. A new worker calls this before it loads the plugin.
pub fn prepare_heap_run(request: &HeapRequest) {
    other_threads::follow();
    // The system's loader relies on the alignment of its blocks.
    if !request.plan.is_tight {
        heap::watch_process(&request.plan);
    }
}

/// Makes the run that this process was [prepared](prepare_heap_run) for.
pub fn heap_run(subject: &Subject<'_>, request: &HeapRequest) -> HeapReport {
    if request.plan.is_tight {
        heap::watch_process(&request.plan);
    }
    // Loading a large library may have used up the guard pages of the common sizes.
    heap::renew_guards();
    let results = play(subject, request);
    report(results, heap::seen_in_process())
}

fn report(results: Result<Results, Finding>, seen: Seen) -> HeapReport {
    HeapReport {
        results,
        blocks: seen.blocks,
        guarded: seen.guarded,
        fault: seen.first_fault.as_ref().map(reported),
        traced: seen.traced.as_ref().map(describe_block),
    }
}

fn play(subject: &Subject<'_>, request: &HeapRequest) -> Result<Results, Finding> {
    let subject = &with_digests(subject);
    let mut legs = Vec::new();
    for leg in &request.legs {
        legs.push(Fingerprint::of(&leg.variant(subject).generate(&leg.batch)?));
    }
    let mut beside_neighbours = None;
    if request.has_neighbours {
        // If it cannot be recorded, or fails beside another instance, other checks say so.
        let play = || play_beside_neighbours(subject, &request.legs[0]).ok();
        beside_neighbours = scope::within(&"beside a larger instance", play);
    }
    Ok(Results { legs, beside_neighbours })
}

/// Plays and records an instance, builds larger ones, and replays the first. Memory that all
/// instances share has then been moved, while the first or its graph may hold the old address.
fn play_beside_neighbours(subject: &Subject<'_>, leg: &Leg) -> Result<Fingerprint, Finding> {
    let usual = leg.variant(subject);
    let batch = &leg.batch;
    let device = usual.devices.blocking()?;
    let mut first = Trial::new(&usual, &device, batch)?;
    let bytes_per_env = device.allocated().div_ceil(batch.envs()).max(1);
    first.play()?;
    if !is_host_driven(subject) {
        first.record()?;
    }

    let larger_batch = further_batch(subject, batch.envs() + MORE_ENVS);
    let larger = subject.brief(subject.unit().clone(), larger_batch.clone());
    // A plugin may refuse a larger batch. The first instance must go on working all the same.
    drop(larger.generate(&larger_batch));
    let most_envs = if subject.is_component() { MOST_ENVS_OF_A_COMPONENT } else { MOST_ENVS };
    let most_envs = most_envs.min(NEIGHBOUR_BYTES / bytes_per_env);
    if subject.effort == Effort::Full && most_envs > larger_batch.envs() {
        let largest_batch = further_batch(subject, most_envs);
        drop(Trial::new(&larger, &subject.devices.blocking()?, &largest_batch));
    }
    Ok(Fingerprint::of(&first.play()?))
}
