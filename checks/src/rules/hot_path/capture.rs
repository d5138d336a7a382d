use crate::probes::breach::Breach;
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.capture", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code does not record or launch a graph.")
        .method("Watches the same calls as `hot_path.host_sync`.")
        .cure(
            "Enqueue the kernels themselves. The host records the graph, and CUDA cannot record \
             the launch of one graph into another.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    Trace::of(subject)?
        .forbid("no graph", |call, event| Breach::Capture.in_event(event, call.stream))
}
