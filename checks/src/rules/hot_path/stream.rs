//! Checks that hot code uses only the stream of the call.

use scrutineer_host::device::Event;

use crate::probes::breach::Breach;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.stream", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code enqueues all of its work on the stream of the call.")
        .method(
            "Watches the same calls as `hot_path.host_sync`, whose stream changes between calls.",
        )
        .reach("The calls that `hot_path.host_sync` watches.")
        .cure(
            "Launch through the context that each call is given, not a stream that was kept or \
             created.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = trace.forbid("only the call's stream", find_breach)?;
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn find_breach(call: &HotCall, event: &Event) -> Option<Finding> {
    Breach::Stream.in_event(event, call.stream)
}
