use scrutineer_host::device::{Call, Event, Launch, Op};

use crate::check::{fail, skip};
use crate::probes::trace::HotCall;
use crate::{Check, Finding, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.topology", run)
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
    if subject.is_host_driven() {
        skip!("declared host-driven, so its work may vary");
    }
    let trace = subject.trace()?;
    trace.require_work()?;
    let calls = trace.calls.iter().filter(|call| call.program == trace.calls[0].program);
    for first in trace.first_calls() {
        for later in calls.clone().filter(|call| call.method == first.method) {
            require_same_work(first, later)?;
        }
    }
    let steps = trace.first_calls().flat_map(HotCall::work).count();
    Ok(format!("the same {} in {}", counted(steps, "operation"), counted(calls.count(), "call")))
}

fn require_same_work(first: &HotCall, call: &HotCall) -> Result<(), Finding> {
    let (first, later) = (Vec::from_iter(first.work()), Vec::from_iter(call.work()));
    for index in 0..first.len().max(later.len()) {
        let change = match (first.get(index), later.get(index)) {
            (Some(was), Some(now)) if was.call == now.call => continue,
            (Some(was), Some(now)) => describe_change(was, now),
            (Some(was), None) => format!("{was} is missing"),
            (None, now) => format!("{} is new", now.expect("an operation of either call")),
        };
        fail!("{} differs from the first at operation {}: {change}", call.label, index + 1);
    }
    Ok(())
}

fn describe_change(was: &Event, now: &Event) -> String {
    let detail = match (&was.call, &now.call) {
        (Call::Work(Op::Launch(was)), Call::Work(Op::Launch(now))) => launch_change(was, now),
        (Call::Work(Op::Fill(one, was)), Call::Work(Op::Fill(other, now))) if one == other => {
            Some(format!("the value {now:?}, not {was:?}"))
        }
        _ => None,
    };
    match detail {
        Some(detail) => format!("{now} has {detail}"),
        None if was.to_string() == now.to_string() => {
            format!("{now} uses a new kernel or buffer of the same name")
        }
        None => format!("{now} takes the place of {was}"),
    }
}

fn launch_change(was: &Launch, now: &Launch) -> Option<String> {
    if was.kernel() != now.kernel() {
        return None;
    }
    if was.shape() != now.shape() {
        return Some(format!("{}, not {}", now.shape(), was.shape()));
    }
    let mut args = now.kernel().slots().iter().zip(was.args().iter().zip(now.args()));
    let (slot, (was, now)) = args.find(|(_, (was, now))| was != now)?;
    let (label, was, now) = (&slot.label, format!("{was:?}"), format!("{now:?}"));
    Some(if was == now {
        format!("another {now} as {label}")
    } else {
        format!("{now} as {label}, not {was}")
    })
}
