use crate::probes::breach::Breach;
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.stream", run)
        .in_sweep(SweepRole::Work)
        .rule("Hot code enqueues all of its work on the stream of the call.")
        .method(
            "Watches the same calls as `hot_path.host_sync`, whose stream changes between calls.",
        )
        .cure(
            "Launch through the context that each call is given, not a stream that was kept or \
             created.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    Trace::of(subject)?
        .forbid("only the call's stream", |call, event| Breach::Stream.in_event(event, call.stream))
}
