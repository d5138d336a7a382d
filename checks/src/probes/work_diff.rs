//! Says how the work of two calls differs.

use scrutineer_host::device::{Call, Event, Launch, Op};

/// Each change, as in "at operation 2: the launch of `draw` is missing".
pub(crate) fn changes<'e>(first: &'e [Event], later: &'e [Event]) -> impl Iterator<Item = String> {
    let work =
        |events: &'e [Event]| Vec::from_iter(events.iter().filter(|it| it.call.is_recordable()));
    let (first, later) = (work(first), work(later));
    (0..first.len().max(later.len())).filter_map(move |index| {
        let change = match (first.get(index), later.get(index)) {
            (Some(was), Some(now)) if was.call == now.call => return None,
            (Some(was), Some(now)) => describe_change(was, now),
            (Some(was), None) => format!("{was} is missing"),
            (None, now) => format!("{} is new", now?),
        };
        Some(format!("at operation {}: {change}", index + 1))
    })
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
