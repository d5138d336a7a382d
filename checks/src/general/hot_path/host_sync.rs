use scrutineer_host::device::{Call, Unseen};

use crate::{Check, Generators, Outcome, Subject};

pub(crate) fn check() -> Check<Generators> {
    Check::new("hot_path.host_sync", run)
        .rule("Hot code does not wait for the device, read from it or upload to it.")
        .method(
            "Watches four calls of one instance, on two streams: its first, a repeat, one after a \
             reseed and a masked one. Calls from any thread count. If the plugin takes the raw \
             CUDA stream, a fifth call is recorded and the nodes of its graph are inspected.",
        )
        .cure("Branch on the data inside a kernel, launch a fixed size, and upload during `build`.")
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.trace()?.forbid("no wait or transfer", |_, event| {
        matches!(
            event.call,
            Call::Synchronize
                | Call::Read(_)
                | Call::Upload(_)
                | Call::Unseen(Unseen::HostFunction | Unseen::HostCopy)
        )
        .then(|| event.to_string())
    })
}
