//! Checks that hot code neither records nor launches a graph.

use scrutineer_host::device::Event;

use crate::probes::breach::Breach;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.capture", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code does not record or launch a graph.")
        .method("Watches the same calls as `hot_path.host_sync`.")
        .reach("The calls that `hot_path.host_sync` watches.")
        .cure(
            "Enqueue the kernels themselves. The host records the graph, and CUDA cannot record \
             the launch of one graph into another.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = trace.forbid("no graph", find_breach)?;
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn find_breach(call: &HotCall, event: &Event) -> Option<Finding> {
    Breach::Capture.in_event(event, call.stream)
}
