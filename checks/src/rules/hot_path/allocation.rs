use crate::probes::breach::Breach;
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.allocation", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code does not allocate or free device memory or create a stream, even once.")
        .method("Watches the same calls as `hot_path.host_sync`, the instance's first among them.")
        .cure(
            "Take the memory from `scratch` during `build`, at the largest size that a call needs.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    Trace::of(subject)?
        .forbid("no allocation", |call, event| Breach::Allocation.in_event(event, call.stream))
}
