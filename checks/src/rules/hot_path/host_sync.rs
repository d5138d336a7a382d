use scrutineer_host::device::Call;

use crate::probes::breach::Breach;
use crate::probes::refusal::is_host_driven;
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.host_sync", run)
        .in_sweep(SweepRole::Work)
        .rule(
            "Hot code does not wait for the device, read from it or upload to it. A plugin that is \
             declared host-driven may, on the stream of the call.",
        )
        .method(
            "Watches four calls of one instance, on two streams: its first, a repeat, one after a \
             reseed and a masked one. Of a component it watches two or three calls of each hot \
             method, its first among them. Calls from any thread count. If the plugin takes the \
             raw CUDA stream, one more call is recorded and the nodes of its graph are inspected.",
        )
        .cure("Branch on the data inside a kernel, launch a fixed size, and upload during `build`.")
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let is_host_driven = is_host_driven(subject);
    let clean =
        if is_host_driven { "only a host-driven plugin's waits" } else { "no wait or transfer" };
    Trace::of(subject)?.forbid(clean, |call, event| {
        let is_its_right = is_host_driven
            && event.stream == Some(call.stream)
            && !matches!(event.call, Call::Unseen(_));
        Breach::HostSync.in_event(event, call.stream).filter(|_| !is_its_right)
    })
}
