//! Watches what an instance's hot code asks of the device.

use scrutineer_host::device::{Call, Event, Kernel, Launch, Op};
use scrutineer_host::{ChannelLayout, Generation, Program, Stream};

use super::course::{Move, Player, Script};
use super::row::Row;
use crate::check::{fail, skip};
use crate::subject::reseed;
use crate::{Batch, Finding, Outcome, Snapshot, Subject, counted};

const MOST_SHOWN: usize = 3;
const HOT: [&str; 4] = ["on_generate", "reset", "step", "backward"];
const RECORDED: &str = "a recorded call";

/// What the plugin asked for during one hot call.
pub(crate) struct HotCall {
    pub(crate) label: String,
    pub(crate) method: &'static str,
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
        Self::of(label, "generate", program, stream, |program| program.enqueue(stream, generation))
    }

    fn of(
        label: &str,
        method: &'static str,
        program: &mut Program,
        stream: &Stream,
        call: impl FnOnce(&mut Program) -> scrutineer_host::Result<()>,
    ) -> Result<Self, Finding> {
        let (enqueued, events) = stream.device().watch(|| call(program));
        enqueued.and_then(|()| stream.device().synchronize())?;
        Ok(Self::new(label, method, program, stream.id(), of_plugin(events)))
    }

    fn new(
        label: &str,
        method: &'static str,
        program: &Program,
        stream: u64,
        events: Vec<Event>,
    ) -> Self {
        Self { label: label.to_owned(), method, program: program.id(), stream, events }
    }

    /// The hot calls of the player's component among `events`.
    pub(crate) fn split(player: &Player<'_>, events: &[Event]) -> Vec<Self> {
        let mut calls: Vec<Self> = Vec::new();
        for (method, stream, events) in
            methods_of(player.name(), events).filter(|it| HOT.contains(&it.0))
        {
            let earlier = calls.iter().filter(|call| call.method == method).count();
            let label = format!("call {} of `{method}`", earlier + 1);
            calls.push(Self::new(
                &label,
                method,
                player.course.producer(),
                stream,
                of_plugin(events.to_vec()),
            ));
        }
        calls
    }

    /// Only a graph shows what was done on the raw stream. If it cannot be recorded, that is for
    /// the capture checks to report.
    fn record(program: &mut Program) -> Option<Self> {
        let stream = &program.stream().clone();
        let (graph, events) = stream
            .device()
            .watch(|| stream.capture(|| program.enqueue(stream, Generation::REPEAT)));
        graph
            .is_ok()
            .then(|| Self::new(RECORDED, "generate", program, stream.id(), of_plugin(events)))
    }

    /// The events that a graph would record.
    pub(crate) fn work(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.call.is_recordable())
    }
}

/// The plugin's own events.
pub(crate) fn of_plugin(events: Vec<Event>) -> Vec<Event> {
    let mut events = with_unseen_placed(events);
    events.retain(|event| event.site.is_some() || matches!(event.call, Call::Unseen(_)));
    events
}

/// What was found in a graph is put at the line that last took the raw stream.
pub(crate) fn with_unseen_placed(mut events: Vec<Event>) -> Vec<Event> {
    let raw_site = events
        .iter()
        .rfind(|event| event.call == Call::RawStream)
        .and_then(|event| event.site.clone());
    for event in events.iter_mut().filter(|event| matches!(event.call, Call::Unseen(_))) {
        event.site.clone_from(&raw_site);
    }
    events
}

/// Each call of one component: its method, its stream, and all that happened during it.
fn methods_of<'e>(
    name: &str,
    events: &'e [Event],
) -> impl Iterator<Item = (&'static str, u64, &'e [Event])> {
    events.split(|event| event.call == Call::Return).filter_map(move |events| {
        let start = events.iter().position(|event| matches!(event.call, Call::Enter { .. }))?;
        let Call::Enter { component, method } = &events[start].call else { return None };
        (component == name).then_some((*method, events[start].stream?, &events[start + 1..]))
    })
}

/// The hot calls of one instance, from its very first.
pub(crate) struct Trace {
    pub(crate) calls: Vec<HotCall>,
}

impl Subject<'_> {
    pub(crate) fn trace(&self) -> Result<&Trace, Finding> {
        self.known.trace.get_or_init(|| Trace::record(self)).as_ref().map_err(Clone::clone)
    }

    /// The subject's part of `events`, without that of the host or of other components.
    pub(crate) fn own_events(&self, events: Vec<Event>) -> Vec<Event> {
        if !self.is_component() {
            return of_plugin(events);
        }
        let called = methods_of(self.unit().name(), &events).flat_map(|(.., events)| events);
        let unseen = events.iter().filter(|event| matches!(event.call, Call::Unseen(_)));
        of_plugin(called.chain(unseen).cloned().collect())
    }

    /// A `fault` of one env's channel, with the env's seed, the lines that write the channel, and
    /// for a component the step and the calls that led to it.
    pub(crate) fn locate(
        &self,
        frame: &Snapshot,
        env: usize,
        channel: &ChannelLayout,
        fault: &str,
    ) -> String {
        let found = format!(
            "in {}, {fault}{}",
            self.name_env(frame.batch(), env),
            self.written_by(channel)
        );
        match frame.moment() {
            Some(moment) => format!("{} {found}. {}", moment.when(), moment.calls()),
            None => found,
        }
    }

    /// Says where the first of these envs' rows is not finite or not in its range, if one is.
    pub(crate) fn first_unlawful<'r>(
        &self,
        frame: &Snapshot,
        mut rows: impl Iterator<Item = (usize, Row<'r>)>,
    ) -> Option<String> {
        rows.find_map(|(env, row)| {
            let fault = row
                .head(frame.real_len(row.layout, env)?.min(row.bytes.len()))
                .count_lawful()
                .err()?;
            Some(self.locate(frame, env, row.layout, &fault))
        })
    }

    /// A sentence to append that names the last writers of a channel, if any are known.
    pub(crate) fn written_by(&self, channel: &ChannelLayout) -> String {
        match self.work_on(&channel.name, true) {
            Some(work) if work.is_empty() => ". No hot code writes this channel".to_owned(),
            Some(work) => format!(". It is the work of {work}"),
            None => String::new(),
        }
    }

    /// The same for the work that is given a channel to read.
    pub(crate) fn used_by(&self, channel: &ChannelLayout) -> String {
        let work = self.work_on(&channel.name, false).filter(|work| !work.is_empty());
        work.map(|work| format!(". It is given to {work}")).unwrap_or_default()
    }

    pub(crate) fn work_on(&self, label: &str, writes: bool) -> Option<String> {
        let touches = |event: &&Event| match &event.call {
            Call::Work(op) => {
                op.buffers().any(|(buffer, written)| written == writes && buffer.label() == label)
            }
            call => *call == Call::RawStream,
        };
        let work = self.trace().ok()?.first_calls().flat_map(HotCall::work);
        let mut work = Vec::from_iter(work.filter(touches).map(Event::to_string));
        work.dedup();
        let joint = if self.is_component() { " and " } else { ", then " };
        Some(work[work.len().saturating_sub(MOST_SHOWN)..].join(joint))
    }
}

impl Trace {
    fn record(subject: &Subject<'_>) -> Result<Self, Finding> {
        let [first, second] = subject.batches();
        if subject.is_component() {
            return Self::of_component(subject, first);
        }
        let program = &mut subject.program(first)?;
        let own = program.stream().clone();
        let other = own.device().stream()?;
        let mut calls = vec![
            HotCall::watch("the first call", program, &own, Generation::REPEAT)?,
            HotCall::watch("the second call", program, &other, Generation::REPEAT)?,
        ];
        let name = subject.unit().name();
        if !program.gradients(name)?.is_empty() {
            for (label, stream) in [("the first backward pass", &own), ("the second", &other)] {
                calls.push(HotCall::of(label, "backward", program, stream, |it| {
                    it.enqueue_backward(stream, name)
                })?);
            }
        }
        if subject.is_brief {
            return Ok(Self { calls });
        }
        reseed(program, second)?;
        calls.push(HotCall::watch("the call after a reseed", program, &other, Generation::REPEAT)?);
        program.set_mask(&alternating(subject.envs()))?;
        calls.push(HotCall::watch("the masked call", program, &own, Generation::ADVANCE.masked())?);
        if takes_raw_stream(&calls) {
            calls.extend(HotCall::record(&mut subject.program_on(&subject.late_device()?, first)?));
        }
        Ok(Self { calls })
    }

    fn of_component(subject: &Subject<'_>, batch: &Batch) -> Result<Self, Finding> {
        let (device, even) = (subject.blocking_device()?, alternating(batch.envs()));
        let (player, events) = device.watch(|| {
            let mut player = Player::new(subject, &device, &batch.into())?;
            player.play(&Script::start().unseen(0..1))?;
            player.stream = device.stream()?;
            let odd = even.iter().map(|selected| !selected).collect();
            let moves =
                [Move::Step(1), Move::Regenerate(even.clone()), Move::Reset(odd), Move::Step(2)];
            moves.iter().try_for_each(|next| player.make(next))?;
            let name = subject.unit().name();
            for _ in 0..if player.course.gradients(name)?.is_empty() { 0 } else { 2 } {
                player.course.enqueue_backward(&player.stream, name)?;
            }
            Ok::<_, Finding>(player)
        });
        let mut calls = HotCall::split(&player?, &events);
        if takes_raw_stream(&calls) {
            let mut player = Player::new(subject, &subject.late_device()?, &batch.into())?;
            let recorded = player.record(&Script::start().then(Move::Cycle(even, 0)));
            let call = |events| {
                HotCall::new(RECORDED, "", player.course.producer(), player.stream.id(), events)
            };
            calls.extend(recorded.ok().map(call));
        }
        Ok(Self { calls })
    }

    /// Each kernel that is launched, once.
    pub(crate) fn kernels(&self) -> Vec<&Kernel> {
        let mut kernels = Vec::new();
        for (_, launch) in self.first_calls().flat_map(|call| launches(&call.events)) {
            kernels.extend(Some(launch.kernel()).filter(|it| !kernels.contains(it)));
        }
        kernels
    }

    /// The first call of each method.
    pub(crate) fn first_calls(&self) -> impl Iterator<Item = &HotCall> {
        let methods = ["generate"].into_iter().chain(HOT);
        methods.filter_map(|method| self.calls.iter().find(|call| call.method == method))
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
                    Some((_, calls)) if calls.contains(&&*call.label) => {}
                    Some((_, calls)) => calls.push(&call.label),
                    None => breaches.push((found, vec![&call.label])),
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

pub(crate) fn launches(events: &[Event]) -> impl Iterator<Item = (&Event, &Launch)> {
    events.iter().filter_map(|event| match &event.call {
        Call::Work(Op::Launch(launch)) => Some((event, &**launch)),
        _ => None,
    })
}

fn takes_raw_stream(calls: &[HotCall]) -> bool {
    calls.iter().flat_map(|call| &call.events).any(|event| event.call == Call::RawStream)
}

/// A mask that selects the even envs.
pub(crate) fn alternating(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 0).collect()
}
