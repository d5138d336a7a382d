//! The check `process.state`: the plugin leaves the settings of its process as they were.

use scrutineer_host::DeviceKind;

use crate::fail;
use crate::probes::sightings::sighted;
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::process::Isolation;
use crate::system::calls;
use crate::system::state::{FloatMode, ProcessState};

pub(crate) fn check() -> Check<Units> {
    Check::new("process.state", run)
        .once_on(DeviceKind::Cpu)
        .rule(
            "Loading, building and running leave the floating-point mode, environment, locale, \
             working directory and signal handlers as they were.",
        )
        .method(
            "A worker compares its state before loading, after loading and after a run. A linked \
             plugin shares its process with other tests, so only its thread's floating-point mode \
             is compared.",
        )
        .cure(
            "Leave these to the program, or set them back before you return. `-ffast-math` on the \
             line that links a library turns flush-to-zero on.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let is_cpu = subject.devices.kind()? == DeviceKind::Cpu;
    match &subject.process.isolation {
        None => judge_linked(subject),
        Some(isolation) if is_cpu => judge_in_worker(subject, isolation, &isolation.after_loading),
        // A GPU's driver may have changed the process as it started, so that does not count.
        Some(isolation) => judge_in_worker(subject, isolation, &ProcessState::now()),
    }
}

/// Judges a subject that shares its process with other tests.
fn judge_linked(subject: &Subject<'_>) -> Outcome {
    subject.generate(&subject.batches()[0])?;
    let changes = FloatMode::now().changes_since(subject.process.first_float_mode);
    if !changes.is_empty() {
        fail!("building or running it {}", changes.join(" and "));
    }
    Ok("linked, so only the floating-point mode".to_owned())
}

/// Judges a subject that has its process to itself.
fn judge_in_worker(
    subject: &Subject<'_>,
    isolation: &Isolation,
    before_running: &ProcessState,
) -> Outcome {
    subject.generate(&subject.batches()[0])?;
    let by_running = ProcessState::now().changes_since(before_running);
    let by_loading = isolation.after_loading.changes_since(&isolation.before_loading);

    let mut clauses = Vec::new();
    if !by_loading.is_empty() {
        clauses.push(format!("loading it {}", by_loading.join(" and ")));
    }
    if !by_running.is_empty() {
        clauses.push(format!("building or running it {}", by_running.join(" and ")));
    }
    if clauses.is_empty() {
        return Ok("unchanged by loading and running".to_owned());
    }
    let changes = clauses.join("; ");
    let sightings = calls::state_changes();
    if sightings.is_empty() {
        fail!("{changes}");
    }
    Err(sighted(&format!("{changes}. It calls"), &sightings))
}
