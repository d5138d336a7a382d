//! Checks that every call of a hot method enqueues the same work.

use crate::probes::refusal::is_host_driven;
use crate::probes::trace::{HotCall, Trace};
use crate::probes::work_diff::changes;
use crate::registry::{Check, Judgement, Pass, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.topology", run)
        .in_sweep(SweepRole::Work)
        .rule(
            "Every call of a hot method enqueues the same work: the same kernels, shapes, buffers \
             and values.",
        )
        .method(
            "Compares the calls that `hot_path.host_sync` watches with the first of each method.",
        )
        .reach("At least two calls of each hot method, on one instance.")
        .cure(
            "A graph replays one call for ever. Keep what changes in device memory, and do not \
             swap buffers between calls or do set-up work on the first.",
        )
        .skipped("When the plugin is declared host-driven, or its hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if is_host_driven(subject) {
        skip!("declared host-driven, so its work may vary");
    }
    let trace = Trace::of(subject)?;
    trace.require_work()?;
    // A recorded call is another instance's, so it has other buffers.
    let program = trace.calls[0].program;
    let calls: Vec<_> = trace.calls.iter().filter(|call| call.program == program).collect();

    for first in trace.first_calls() {
        for later in calls.iter().filter(|call| call.method == first.method) {
            if let Some(change) = changes(&first.events, &later.events).next() {
                let label = &later.label;
                return Err(change.reword(|how| format!("{label} differs from the first {how}")));
            }
        }
    }

    let operations = trace.first_calls().flat_map(HotCall::work).count();
    let note = format!(
        "the same {} in {}",
        counted(operations, "operation"),
        counted(calls.len(), "call")
    );
    Ok(Pass::new(note).with_count("operations", operations).with_count("calls", calls.len()))
}
