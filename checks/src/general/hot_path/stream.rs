use scrutineer_host::device::Call;

use crate::{Check, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.stream", run)
        .rule("Hot code enqueues all of its work on the stream of the call.")
        .method("Watches the same calls as `hot_path.host_sync`, whose stream changes between calls.")
        .cure("Launch through the context that each call is given, not a stream that was kept or created.")
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.trace()?.forbid("only the call's stream", |call, event| {
        let is_work = event.call.is_recordable() || event.call == Call::LaunchGraph;
        (is_work && event.stream != Some(call.stream))
            .then(|| format!("{event} went to another stream"))
    })
}
