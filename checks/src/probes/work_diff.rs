//! Says how the work of two calls differs.

use scrutineer_host::device::{Call, Event, Launch, Op};

use crate::registry::Finding;

/// A failure for each change, as in "at operation 2: the launch of `draw` is missing".
pub(crate) fn changes<'e>(first: &'e [Event], later: &'e [Event]) -> impl Iterator<Item = Finding> {
    let first = recordable(first);
    let later = recordable(later);
    (0..first.len().max(later.len())).filter_map(move |index| {
        let change = change(first.get(index).copied(), later.get(index).copied())?;
        Some(change.headed(format_args!("at operation {}", index + 1)))
    })
}

fn recordable(events: &[Event]) -> Vec<&Event> {
    events.iter().filter(|event| event.call.is_recordable()).collect()
}

fn change(was: Option<&Event>, now: Option<&Event>) -> Option<Finding> {
    match (was, now) {
        (Some(was), Some(now)) if was.call == now.call => None,
        (Some(was), Some(now)) => Some(Finding::of_event(now, describe_change(was, now))),
        (Some(was), None) => Some(Finding::of_event(was, format!("{was} is missing"))),
        (None, Some(now)) => Some(Finding::of_event(now, format!("{now} is new"))),
        (None, None) => None,
    }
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

/// Says what a later launch of the same kernel has instead: a shape, or an argument.
fn launch_change(was: &Launch, now: &Launch) -> Option<String> {
    if was.kernel() != now.kernel() {
        return None;
    }
    if was.shape() != now.shape() {
        return Some(format!("{}, not {}", now.shape(), was.shape()));
    }
    let index = was.args().iter().zip(now.args()).position(|(was, now)| was != now)?;
    let label = &now.kernel().slots()[index].label;
    let was = format!("{:?}", was.args()[index]);
    let now = format!("{:?}", now.args()[index]);
    if was == now {
        return Some(format!("another {now} as {label}"));
    }
    Some(format!("{now} as {label}, not {was}"))
}
