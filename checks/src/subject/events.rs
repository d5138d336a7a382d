//! Tells the subject's calls to the device from those of the host and of other components.

use scrutineer_host::device::{Call, Event};

use super::Subject;

/// One call of a component's method.
pub(crate) struct MethodCall<'e> {
    pub(crate) method: &'static str,
    /// The id of the stream that the call was given.
    pub(crate) stream: u64,
    /// All that happened during the call.
    pub(crate) events: &'e [Event],
}

/// The calls of the component `name` among `events`.
pub(crate) fn method_calls<'e>(
    name: &str,
    events: &'e [Event],
) -> impl Iterator<Item = MethodCall<'e>> {
    events.split(|event| event.call == Call::Return).filter_map(move |events| {
        let start = events.iter().position(|event| matches!(event.call, Call::Enter { .. }))?;
        match &events[start].call {
            Call::Enter { component, method } if component == name => Some(MethodCall {
                method,
                stream: events[start].stream?,
                events: &events[start + 1..],
            }),
            _ => None,
        }
    })
}

/// The subject's part of `events`, without that of the host or of other components.
pub(crate) fn own_events(subject: &Subject<'_>, events: Vec<Event>) -> Vec<Event> {
    if !subject.is_component() {
        return plugin_events(events);
    }
    let in_calls = method_calls(subject.unit().name(), &events).flat_map(|call| call.events);
    let unseen = events.iter().filter(|event| is_unseen(event));
    plugin_events(in_calls.chain(unseen).cloned().collect())
}

/// The part of `events` that plugins caused, without that of the host.
pub(crate) fn plugin_events(events: Vec<Event>) -> Vec<Event> {
    let mut events = with_unseen_placed(events);
    events.retain(|event| event.site.is_some() || is_unseen(event));
    events
}

/// Gives the work that was only found in a graph the line that last took the raw stream.
pub(crate) fn with_unseen_placed(mut events: Vec<Event>) -> Vec<Event> {
    let last_taking = events.iter().rfind(|event| event.call == Call::RawStream);
    let site = last_taking.and_then(|event| event.site.clone());
    for event in events.iter_mut().filter(|event| is_unseen(event)) {
        event.site.clone_from(&site);
    }
    events
}

fn is_unseen(event: &Event) -> bool {
    matches!(event.call, Call::Unseen(_))
}
