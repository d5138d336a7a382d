//! Checks that hot code does not sleep, do I/O or register a kernel.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Call, Event};
use scrutineer_host::scope::Phase;

use crate::probes::long_runs::past_an_end;
use crate::probes::sightings::{sighted, watch_calls};
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;
use crate::system::calls::{Family, Sighting};
use crate::system::threads;

pub(crate) fn check() -> Check<Units> {
    Check::<Units>::with_evidence("hot_path.blocking", run)
        .wrapped(past_an_end)
        .rule(
            "Hot code does not sleep, open files, read, write or print, or register a kernel, \
             even in an instance's first call.",
        )
        .method(
            "Looks for kernels among the calls that `hot_path.host_sync` watches. On the CPU it \
             then watches the C library, on the calling thread, while a fresh instance runs. What \
             a process does only once is over by then.",
        )
        .cure(
            "Load files and register kernels in `build`, and report through an output instead of \
             printing.",
        )
        .skipped("When the hot code enqueues no work, or calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = trace.forbid("no kernel is registered", find_new_kernel)?;
    // A GPU's driver calls the system on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(Pass::new(note).with_count("calls", trace.calls.len()));
    }
    for batch in subject.batches() {
        let seen = blocking_calls(subject, batch)?;
        if !seen.is_empty() {
            return Err(sighted("it calls", &seen));
        }
    }
    Ok(Pass::new("no sleep, I/O or new kernel").with_count("calls", trace.calls.len()))
}

fn find_new_kernel(_: &HotCall, event: &Event) -> Option<Finding> {
    match event.call {
        Call::LoadKernel(_) => Some(Finding::of_event(event, event.to_string())),
        _ => None,
    }
}

/// The blocking functions of the C library that a fresh instance's hot code calls.
fn blocking_calls(subject: &Subject<'_>, batch: &Batch) -> Result<Vec<Sighting>, Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    let is_hot = |phase| phase != Phase::Cold;
    let mut watch = || watch_calls(subject, Family::Blocking, is_hot, || trial.play());
    // A worker has no test harness, and names the code that it dies in only on its own thread.
    if subject.process.isolation.is_some() {
        return watch();
    }
    match threads::bare(watch) {
        Ok(seen) => seen,
        Err(error) => Err(Finding::Error(format!("no thread: {error}"))),
    }
}
