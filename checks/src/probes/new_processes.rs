//! Repeats one run in many new processes, in some of them after another instance.
//!
//! The same processes serve two ends. Each has salts and addresses of its own. And in each, the
//! instance that comes first fills the caches that the process shares.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use scrutineer_host::device::Cpu;
use scrutineer_host::{DeviceKind, format_value, threads};

use super::batches::usable_batches;
use super::compare::{REPEATS_BEFORE_BLAME, require_repeatable};
use super::fingerprint::{Reference, variation};
use super::long_runs::long_variant;
use super::settings::another;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::process::{FingerprintRequest, Instance, Isolation};

/// A choice between two that each process makes by chance is the same in so many, and in this one,
/// once in 4,096 runs.
pub(crate) const PROCESSES: usize = 12;
/// An interpreter takes long to start. Such a choice is then missed once in 128 runs.
const INTERPRETED_PROCESSES: usize = 6;
/// Each process may need as much memory as this one.
const MAX_AT_ONCE: usize = 4;

/// The number of new processes that must agree.
pub(crate) fn wanted_processes(subject: &Subject<'_>) -> usize {
    if subject.declaration().interpreted { INTERPRETED_PROCESSES } else { PROCESSES }
}

/// What new processes gave for a run of the subject.
pub(crate) enum NewProcesses {
    /// All gave what this one does. `predecessors` of them had run another instance first.
    Agree { processes: usize, predecessors: usize },
    /// One differs, with nothing else run in it.
    Differ(Finding),
    /// One differs only because of the instance that ran first in it.
    DifferAfterAnother(Finding),
}

/// An instance that differs from the usual one in one thing.
struct Predecessor {
    /// That thing, as in "with `radius=3`".
    description: String,
    instance: Instance,
}

/// What one process gave.
enum Repeat {
    Same,
    Different(Finding),
    /// The predecessor does not run, which is for other checks to judge.
    NotMade,
}

impl NewProcesses {
    /// The result that all checks of a subject share.
    pub(crate) fn of<'s>(
        subject: &'s Subject<'_>,
        isolation: &Isolation,
    ) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| {
            let is_environment = subject.declaration().is_environment;
            let long = if is_environment { long_variant(subject)? } else { None };
            let subject = long.as_ref().unwrap_or(subject);
            let batch =
                if long.is_some() { &subject.batches()[0] } else { usable_batches(subject)?[0] };
            let baseline = subject.baseline(batch)?;
            let reference = Reference::new(subject, &baseline.snapshot);
            let result =
                Repeater { subject, isolation, reference }.run(&predecessors(subject, batch))?;
            if !matches!(result, Self::Agree { .. }) {
                require_repeatable(subject, &baseline, REPEATS_BEFORE_BLAME)?;
            }
            Ok(result)
        })
    }
}

/// One instance for each thing that the key of a cache may leave out.
fn predecessors(subject: &Subject<'_>, batch: &Batch) -> Vec<Predecessor> {
    let mut all = Vec::new();
    let mut add = |description: String, unit: &_, batch: &Batch| {
        all.push(Predecessor {
            description,
            instance: Instance::new(unit, batch, subject.schedule),
        });
    };
    let usual = subject.unit();
    for (param, value) in usual.params() {
        let Some(other) = another(param, value) else { continue };
        let mut unit = usual.clone();
        if unit.set_param(&param.name, other).is_ok() {
            add(format!("with `{}={}`", param.name, format_value(param, other)), &unit, batch);
        }
    }
    let [first, second] = subject.batches();
    let other = if batch == first { second } else { first };
    add("with other seeds and inputs".to_owned(), usual, other);
    add("with one more env".to_owned(), usual, &batch.clone().then(&other.pick([0])));
    all
}

/// Starts the processes that repeat one run.
struct Repeater<'s> {
    subject: &'s Subject<'s>,
    isolation: &'s Isolation,
    reference: Reference<'s>,
}

impl Repeater<'_> {
    /// How many processes run at once. Each would take much of a GPU's memory for its context.
    fn at_once(&self) -> Result<usize, Finding> {
        let is_on_gpu = self.subject.devices.kind()? == DeviceKind::Cuda;
        Ok(if is_on_gpu { 1 } else { Cpu::cores().min(MAX_AT_ONCE) })
    }

    fn run(&self, predecessors: &[Predecessor]) -> Result<NewProcesses, Finding> {
        let mut agreeing = 0;
        let mut after_another = None;
        let at_once = self.at_once()?;
        let repeats = until_different(at_once, predecessors.len(), |index| {
            self.repeat_after(index, &predecessors[index].instance)
        })?;
        for (repeat, Predecessor { description, .. }) in repeats.into_iter().zip(predecessors) {
            match repeat {
                Repeat::Same => agreeing += 1,
                Repeat::NotMade => {}
                Repeat::Different(difference) => {
                    let situation =
                        format!("in a process whose first instance is one {description}");
                    after_another.get_or_insert(difference.when(situation));
                }
            }
        }

        // A predecessor is to blame only if many processes without one agree.
        let all = wanted_processes(self.subject);
        let wanted = if after_another.is_some() { all } else { all.saturating_sub(agreeing) };
        for repeat in
            until_different(at_once, wanted, |index| self.repeat(predecessors.len() + index, None))?
        {
            if let Repeat::Different(difference) = repeat {
                return Ok(NewProcesses::Differ(difference.when("in another process")));
            }
        }
        Ok(match after_another {
            Some(difference) => NewProcesses::DifferAfterAnother(difference),
            None => NewProcesses::Agree { processes: agreeing + wanted, predecessors: agreeing },
        })
    }

    /// Repeats the run in the process with this `index`. A failure there is a difference too.
    fn repeat(&self, index: usize, predecessor: Option<&Instance>) -> Result<Repeat, Finding> {
        let request = FingerprintRequest {
            // The first variation is that of the process which makes the other runs.
            variation: variation(self.subject, 1 + index)?,
            predecessor: predecessor.cloned(),
            instances: vec![self.reference.instance()],
        };
        let difference = match (self.isolation.run_in_new_process)(&request) {
            Ok(fingerprints) => self.reference.difference(&fingerprints[0]),
            Err(finding) if finding.is_failure() => Some(finding),
            Err(finding) => return Err(finding),
        };
        Ok(difference.map_or(Repeat::Same, Repeat::Different))
    }

    fn repeat_after(&self, index: usize, predecessor: &Instance) -> Result<Repeat, Finding> {
        let repeat = self.repeat(index, Some(predecessor));
        if matches!(repeat, Ok(Repeat::Same)) {
            return repeat;
        }
        let instances = vec![predecessor.clone()];
        let alone = FingerprintRequest { variation: None, predecessor: None, instances };
        match (self.isolation.run_in_new_process)(&alone) {
            Ok(_) => repeat,
            Err(_) => Ok(Repeat::NotMade),
        }
    }
}

/// Calls `repeat` with each index below `count`, a few at once. The results are in that order, and
/// end with the first difference.
fn until_different(
    at_once: usize,
    count: usize,
    repeat: impl Fn(usize) -> Result<Repeat, Finding> + Sync,
) -> Result<Vec<Repeat>, Finding> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    // A thread takes the next index as soon as it is free, so no core waits for a slower process.
    threads::map_at_once(0..at_once.min(count), |_| {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(slot) = results.get(index) else { break };
            let result = slot.get_or_init(|| repeat(index));
            if matches!(result, Ok(Repeat::Different(_)) | Err(_)) {
                next.store(count, Ordering::Relaxed);
            }
        }
    });

    // Each index before the first difference has been taken, whichever thread was faster.
    let mut repeats = Vec::new();
    for result in results.into_iter().map_while(OnceLock::into_inner) {
        repeats.push(result?);
        if matches!(repeats.last(), Some(Repeat::Different(_))) {
            break;
        }
    }
    Ok(repeats)
}
