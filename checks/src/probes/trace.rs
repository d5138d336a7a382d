//! Watches what an instance's hot code asks of the device.

use scrutineer_host::device::{Call, Event};
use scrutineer_host::{ChannelLayout, Generation, Program, Stream};

use crate::check::{fail, skip};
use crate::subject::reseed;
use crate::{Batch, Finding, Outcome, Subject, counted};

const MOST_SHOWN: usize = 3;

/// What the plugin asked for during one hot call.
pub(crate) struct HotCall {
    pub(crate) label: &'static str,
    pub(crate) program: u64,
    /// The stream that the call was given.
    pub(crate) stream: u64,
    pub(crate) events: Vec<Event>,
}

impl HotCall {
    pub(crate) fn watch(
        label: &'static str,
        program: &mut Program,
        stream: &Stream,
        generation: Generation,
    ) -> Result<Self, Finding> {
        let (enqueued, events) = stream.device().watch(|| program.enqueue(stream, generation));
        enqueued.and_then(|()| stream.device().synchronize())?;
        Ok(Self { label, program: program.id(), stream: stream.id(), events: of_plugin(events) })
    }

    /// Only a graph shows what was done on the raw stream. If it cannot be recorded, that is for the
    /// capture checks to report.
    fn record(program: &mut Program) -> Option<Self> {
        let stream = &program.stream().clone();
        let (graph, events) = stream
            .device()
            .watch(|| stream.capture(|| program.enqueue(stream, Generation::REPEAT)));
        let (label, events) = ("a recorded call", of_plugin(events));
        graph.is_ok().then(|| Self { label, program: program.id(), stream: stream.id(), events })
    }

    /// The events that a graph would record.
    pub(crate) fn work(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.call.is_recordable())
    }
}

/// The plugin's own events. What was found in a graph is put at the line that last took the raw stream.
pub(crate) fn of_plugin(mut events: Vec<Event>) -> Vec<Event> {
    let raw_site = events
        .iter()
        .rfind(|event| event.call == Call::RawStream)
        .and_then(|event| event.site.clone());
    for event in events.iter_mut().filter(|event| matches!(event.call, Call::Unseen(_))) {
        event.site.clone_from(&raw_site);
    }
    events.retain(|event| event.site.is_some() || matches!(event.call, Call::Unseen(_)));
    events
}

/// The hot calls of one instance, from its very first.
pub(crate) struct Trace {
    pub(crate) calls: Vec<HotCall>,
}

impl Subject<'_> {
    pub(crate) fn trace(&self) -> Result<&Trace, Finding> {
        self.trace.get_or_init(|| Trace::record(self)).as_ref().map_err(Clone::clone)
    }

    /// A `fault` of one env's channel, with the env's seed and the lines that write the channel.
    pub(crate) fn locate(
        &self,
        batch: &Batch,
        env: usize,
        channel: &ChannelLayout,
        fault: &str,
    ) -> String {
        format!("in {}, {fault}{}", self.name_env(batch, env), self.written_by(channel))
    }

    /// A sentence to append that names the last writers of a channel, if any are known.
    pub(crate) fn written_by(&self, channel: &ChannelLayout) -> String {
        let Ok(trace) = self.trace() else { return String::new() };
        let writes = |event: &&Event| match &event.call {
            Call::Work(op) => {
                op.buffers().any(|(buffer, written)| written && buffer.label() == channel.name)
            }
            call => *call == Call::RawStream,
        };
        let mut writers: Vec<_> =
            trace.calls[0].work().filter(writes).map(Event::to_string).collect();
        writers.dedup();
        match &writers[writers.len().saturating_sub(MOST_SHOWN)..] {
            [] => ". No hot code writes this channel".to_owned(),
            last => format!(". It is the work of {}", last.join(", then ")),
        }
    }
}

impl Trace {
    fn record(subject: &Subject<'_>) -> Result<Self, Finding> {
        let [first, second] = subject.batches();
        let program = &mut subject.program(first)?;
        let own = program.stream().clone();
        let other = own.device().stream()?;
        let mut calls = vec![
            HotCall::watch("the first call", program, &own, Generation::REPEAT)?,
            HotCall::watch("the second call", program, &other, Generation::REPEAT)?,
        ];
        reseed(program, second)?;
        calls.push(HotCall::watch("the call after a reseed", program, &other, Generation::REPEAT)?);
        program.set_mask(&alternating(subject.envs()))?;
        calls.push(HotCall::watch("the masked call", program, &own, Generation::ADVANCE.masked())?);
        if calls.iter().flat_map(|call| &call.events).any(|event| event.call == Call::RawStream) {
            calls.extend(HotCall::record(&mut subject.program_on(&subject.late_device()?, first)?));
        }
        Ok(Self { calls })
    }

    /// Fails with the lines of the events that are a `breach`. Otherwise passes, saying `clean`.
    pub(crate) fn forbid(
        &self,
        clean: &str,
        breach: impl Fn(&HotCall, &Event) -> Option<String>,
    ) -> Outcome {
        let mut breaches: Vec<(String, Vec<&str>)> = Vec::new();
        for call in &self.calls {
            for found in call.events.iter().filter_map(|event| breach(call, event)) {
                match breaches.iter_mut().find(|(known, _)| *known == found) {
                    Some((_, calls)) if calls.contains(&call.label) => {}
                    Some((_, calls)) => calls.push(call.label),
                    None => breaches.push((found, vec![call.label])),
                }
            }
        }
        if breaches.is_empty() {
            self.require_work()?;
            return Ok(format!("{clean} in {}", counted(self.calls.len(), "call")));
        }
        let describe = |(what, calls): &(String, Vec<&str>)| match calls.len() == self.calls.len() {
            true => format!("{what}, in every call"),
            false => format!("{what}, in {}", calls.join(" and ")),
        };
        let mut shown: Vec<_> = breaches.iter().take(MOST_SHOWN).map(describe).collect();
        if breaches.len() > shown.len() {
            shown.push(format!("and {} more", breaches.len() - shown.len()));
        }
        fail!("{}", shown.join("; "))
    }

    pub(crate) fn require_work(&self) -> Result<(), Finding> {
        if self.calls.iter().all(|call| call.work().next().is_none()) {
            skip!("the hot code enqueues no work");
        }
        Ok(())
    }
}

/// A mask that selects the even envs.
pub(crate) fn alternating(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 0).collect()
}
