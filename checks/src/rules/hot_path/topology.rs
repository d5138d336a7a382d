use crate::probes::refusal::is_host_driven;
use crate::probes::trace::{HotCall, Trace};
use crate::probes::work_diff::changes;
use crate::registry::{Check, Outcome, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.topology", run)
        .in_sweep(SweepRole::Work)
        .rule(
            "Every call of a hot method enqueues the same work: the same kernels, shapes, buffers \
             and values.",
        )
        .method(
            "Compares the calls that `hot_path.host_sync` watches with the first of each method.",
        )
        .cure(
            "A graph replays one call for ever. Keep what changes in device memory, and do not \
             swap buffers between calls or do set-up work on the first.",
        )
        .skipped("When the plugin is declared host-driven, or its hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if is_host_driven(subject) {
        skip!("declared host-driven, so its work may vary");
    }
    let trace = Trace::of(subject)?;
    trace.require_work()?;
    let calls = trace.calls.iter().filter(|call| call.program == trace.calls[0].program);
    for first in trace.first_calls() {
        for later in calls.clone().filter(|call| call.method == first.method) {
            if let Some(change) = changes(&first.events, &later.events).next() {
                return Err(change
                    .reword(|change| format!("{} differs from the first {change}", later.label)));
            }
        }
    }
    let steps = trace.first_calls().flat_map(HotCall::work).count();
    Ok(format!("the same {} in {}", counted(steps, "operation"), counted(calls.count(), "call")))
}
