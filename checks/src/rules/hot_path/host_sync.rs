//! Checks that hot code does not wait for the device or exchange data with it.

use scrutineer_host::device::{Call, Event};

use crate::probes::breach::Breach;
use crate::probes::refusal::is_host_driven;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.host_sync", run)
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
        .reach("An instance's first call of each hot method, and a later one.")
        .cure("Branch on the data inside a kernel, launch a fixed size, and upload during `build`.")
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = if is_host_driven(subject) {
        trace.forbid("only a host-driven plugin's waits", find_host_driven_breach)?
    } else {
        trace.forbid("no wait or transfer", find_breach)?
    };
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn find_breach(call: &HotCall, event: &Event) -> Option<Finding> {
    Breach::HostSync.in_event(event, call.stream)
}

/// A host-driven plugin may wait and transfer, through the host and on the stream of the call.
fn find_host_driven_breach(call: &HotCall, event: &Event) -> Option<Finding> {
    let is_through_host = !matches!(event.call, Call::Unseen(_));
    if is_through_host && event.stream == Some(call.stream) {
        return None;
    }
    find_breach(call, event)
}
