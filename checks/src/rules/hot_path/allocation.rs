//! Checks that hot code allocates no device memory.

use scrutineer_host::device::Event;

use crate::probes::breach::Breach;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.allocation", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code does not allocate or free device memory or create a stream, even once.")
        .method("Watches the same calls as `hot_path.host_sync`, the instance's first among them.")
        .reach("The calls that `hot_path.host_sync` watches.")
        .cure(
            "Take the memory from `scratch` during `build`, at the largest size that a call needs.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = trace.forbid("no allocation", find_breach)?;
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn find_breach(call: &HotCall, event: &Event) -> Option<Finding> {
    Breach::Allocation.in_event(event, call.stream)
}
