//! Watches what an instance's hot code asks of the device.

use scrutineer_host::device::{Call, Event, Kernel, Launch, Op};
use scrutineer_host::{Device, Generation, Program, Stream};

use super::batches::{even_envs, odd_envs};
use super::long_runs::{COMPONENT_STEPS, makes_long_runs};
use crate::registry::{Finding, Outcome, counted};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::effort::Effort;
use crate::subject::events::{method_calls, plugin_events};
use crate::subject::run::{program_on, reseed};

const MAX_BREACHES_SHOWN: usize = 3;
/// The hot method of a generator or a stage.
const GENERATE: &str = "generate";
const HOT_METHODS_OF_COMPONENTS: [&str; 4] = ["on_generate", "reset", "step", "backward"];
const RECORDED_CALL: &str = "a recorded call";

/// What the plugin asked for during one hot call.
pub(crate) struct HotCall {
    /// The call's name in messages.
    pub(crate) label: String,
    pub(crate) method: &'static str,
    /// The id of the program that the instance belongs to.
    pub(crate) program: u64,
    /// The id of the stream that the call was given.
    pub(crate) stream: u64,
    pub(crate) events: Vec<Event>,
}

impl HotCall {
    fn new(
        label: &str,
        method: &'static str,
        program: &Program,
        stream: u64,
        events: Vec<Event>,
    ) -> Self {
        Self { label: label.to_owned(), method, program: program.id(), stream, events }
    }

    /// Runs one generation on `stream`, and watches it.
    pub(crate) fn watch(
        label: &str,
        program: &mut Program,
        stream: &Stream,
        generation: Generation,
    ) -> Result<Self, Finding> {
        let events = run_watched(stream.device(), || program.enqueue(stream, generation))?;
        Ok(Self::new(label, GENERATE, program, stream.id(), events))
    }

    /// Runs one backward pass of `unit` on `stream`, and watches it.
    fn watch_backward(
        label: &str,
        program: &mut Program,
        stream: &Stream,
        unit: &str,
    ) -> Result<Self, Finding> {
        let events = run_watched(stream.device(), || program.enqueue_backward(stream, unit))?;
        Ok(Self::new(label, "backward", program, stream.id(), events))
    }

    /// The hot calls of the player's component among `events`.
    pub(crate) fn split(player: &Player<'_>, events: &[Event]) -> Vec<Self> {
        let mut calls: Vec<Self> = Vec::new();
        for call in method_calls(player.name(), events) {
            if !HOT_METHODS_OF_COMPONENTS.contains(&call.method) {
                continue;
            }
            let earlier = calls.iter().filter(|earlier| earlier.method == call.method).count();
            let label = format!("call {} of `{}`", earlier + 1, call.method);
            let events = plugin_events(call.events.to_vec());
            calls.push(Self::new(
                &label,
                call.method,
                player.course.producer(),
                call.stream,
                events,
            ));
        }
        calls
    }

    fn asks(&self) -> impl Iterator<Item = &Call> {
        self.events.iter().map(|event| &event.call)
    }

    /// The events that a graph would record.
    pub(crate) fn work(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.call.is_recordable())
    }
}

/// Enqueues some work, waits for it, and gives what plugins asked for on the way.
fn run_watched(
    device: &Device,
    enqueue: impl FnOnce() -> scrutineer_host::Result<()>,
) -> Result<Vec<Event>, Finding> {
    let (enqueued, events) = device.watch(enqueue);
    enqueued?;
    device.synchronize()?;
    Ok(plugin_events(events))
}

/// The hot calls of one instance, from its very first.
pub(crate) struct Trace {
    pub(crate) calls: Vec<HotCall>,
}

/// One breach, and the labels of the calls that have it.
struct RepeatedBreach<'t> {
    finding: Finding,
    labels: Vec<&'t str>,
}

impl Trace {
    /// The trace of the subject, which all of its checks share.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| {
            let calls = if subject.is_component() {
                calls_of_component(subject)?
            } else {
                calls_of_program(subject)?
            };
            Ok(Self { calls })
        })
    }

    /// Each kernel that is launched, once.
    pub(crate) fn kernels(&self) -> Vec<&Kernel> {
        let mut kernels = Vec::new();
        for (_, launch) in self.first_calls().flat_map(|call| launches(&call.events)) {
            if !kernels.contains(&launch.kernel()) {
                kernels.push(launch.kernel());
            }
        }
        kernels
    }

    /// The first call of each method.
    pub(crate) fn first_calls(&self) -> impl Iterator<Item = &HotCall> {
        let methods = [GENERATE].into_iter().chain(HOT_METHODS_OF_COMPONENTS);
        methods.filter_map(|method| self.calls.iter().find(|call| call.method == method))
    }

    /// Skips the check if the hot code enqueues nothing.
    pub(crate) fn require_work(&self) -> Result<(), Finding> {
        if self.calls.iter().all(|call| call.work().next().is_none()) {
            skip!("the hot code enqueues no work");
        }
        Ok(())
    }

    /// Fails with the events that `judge` finds to be breaches, and is located at the first.
    /// Otherwise it passes, saying `clean`.
    pub(crate) fn forbid(
        &self,
        clean: &str,
        judge: impl Fn(&HotCall, &Event) -> Option<Finding>,
    ) -> Outcome {
        let breaches = self.breaches(judge);
        let Some(first) = breaches.first() else {
            self.require_work()?;
            return Ok(format!("{clean} in {}", counted(self.calls.len(), "call")));
        };
        let mut shown = Vec::new();
        for RepeatedBreach { finding, labels } in breaches.iter().take(MAX_BREACHES_SHOWN) {
            if labels.len() == self.calls.len() {
                shown.push(format!("{finding}, in every call"));
            } else {
                shown.push(format!("{finding}, in {}", labels.join(" and ")));
            }
        }
        if breaches.len() > shown.len() {
            shown.push(format!("and {} more", breaches.len() - shown.len()));
        }
        Err(first.finding.clone().reword(|_| shown.join("; ")))
    }

    fn breaches(
        &self,
        judge: impl Fn(&HotCall, &Event) -> Option<Finding>,
    ) -> Vec<RepeatedBreach<'_>> {
        let mut breaches: Vec<RepeatedBreach<'_>> = Vec::new();
        for call in &self.calls {
            let label = call.label.as_str();
            for finding in call.events.iter().filter_map(|event| judge(call, event)) {
                match breaches.iter_mut().find(|known| known.finding == finding) {
                    Some(known) if known.labels.contains(&label) => {}
                    Some(known) => known.labels.push(label),
                    None => breaches.push(RepeatedBreach { finding, labels: vec![label] }),
                }
            }
        }
        breaches
    }
}

fn calls_of_program(subject: &Subject<'_>) -> Result<Vec<HotCall>, Finding> {
    let [first, second] = subject.batches();
    let program = &mut subject.program(first)?;
    let own = program.stream().clone();
    let other = own.device().stream()?;
    let first_call = HotCall::watch("the first call", program, &own, Generation::REPEAT);
    let mut calls = vec![
        first_call.map_err(|finding| with_seed(subject, first, finding))?,
        HotCall::watch("the second call", program, &other, Generation::REPEAT)?,
    ];
    let name = subject.unit().name();
    if !program.gradients(name)?.is_empty() {
        calls.push(HotCall::watch_backward("the first backward pass", program, &own, name)?);
        calls.push(HotCall::watch_backward("the second", program, &other, name)?);
    }
    if subject.effort == Effort::Brief {
        return Ok(calls);
    }
    reseed(program, second)?;
    let reseeded = HotCall::watch("the call after a reseed", program, &other, Generation::REPEAT);
    calls.push(reseeded.map_err(|finding| with_seed(subject, second, finding))?);
    program.set_mask(&even_envs(subject.envs()))?;
    calls.push(HotCall::watch("the masked call", program, &own, Generation::ADVANCE.masked())?);
    if takes_raw_stream(&calls)
        && let Some(recorded) = recorded_generation(subject, first)?
    {
        calls.push(recorded);
    }
    Ok(calls)
}

/// Adds the seed and the input of the env of `batch` that `finding` names, if it names one.
fn with_seed(subject: &Subject<'_>, batch: &Batch, finding: Finding) -> Finding {
    match finding.at.env.filter(|&env| env < batch.envs()) {
        Some(env) => finding.relocate(|at| at.in_env(subject.locate_env(batch, env))),
        None => finding,
    }
}

/// Records a generation, since only a graph shows what was done on the raw stream. If it cannot be
/// recorded, that is for the capture checks to report.
fn recorded_generation(subject: &Subject<'_>, batch: &Batch) -> Result<Option<HotCall>, Finding> {
    let device = subject.devices.late()?;
    let mut program = program_on(subject, &device, batch)?;
    let stream = program.stream().clone();
    let (graph, events) =
        device.watch(|| stream.capture(|| program.enqueue(&stream, Generation::REPEAT)));
    if graph.is_err() {
        return Ok(None);
    }
    Ok(Some(HotCall::new(RECORDED_CALL, GENERATE, &program, stream.id(), plugin_events(events))))
}

fn calls_of_component(subject: &Subject<'_>) -> Result<Vec<HotCall>, Finding> {
    let batch = &subject.batches()[0];
    let device = subject.devices.blocking()?;
    let (player, events) = device.watch(|| call_each_method(subject, &device, batch));
    let mut player = player?;
    let mut calls = HotCall::split(&player, &events);
    if makes_long_runs(subject) {
        let unusual = first_unusual_step(subject, &mut player, &calls);
        calls.extend(unusual);
    }
    if takes_raw_stream(&calls)
        && let Some(recorded) = recorded_cycle(subject, batch)?
    {
        calls.push(recorded);
    }
    Ok(calls)
}

/// Attaches a component and calls each hot method at least twice, on two streams.
fn call_each_method<'s>(
    subject: &'s Subject<'s>,
    device: &Device,
    batch: &Batch,
) -> Result<Player<'s>, Finding> {
    let mut player = Player::new(subject, device, &batch.into())?;
    player.play(&Script::start().unseen(0..1))?;
    player.stream = device.stream()?;
    player.make(&Move::Step(1))?;
    player.make(&Move::Regenerate(even_envs(batch.envs())))?;
    player.make(&Move::Reset(odd_envs(batch.envs())))?;
    player.make(&Move::Step(2))?;
    let name = player.name();
    if !player.course.gradients(name)?.is_empty() {
        player.course.enqueue_backward(&player.stream, name)?;
        player.course.enqueue_backward(&player.stream, name)?;
    }
    Ok(player)
}

/// The first of many further steps that asks for something else than the last step in `calls` did.
/// A step that fails is for the checks that make long runs to report.
fn first_unusual_step(
    subject: &Subject<'_>,
    player: &mut Player<'_>,
    calls: &[HotCall],
) -> Option<HotCall> {
    let earlier_steps = || calls.iter().filter(|call| call.method == "step");
    let usual = earlier_steps().next_back()?;
    let device = player.stream.device().clone();
    for step in earlier_steps().count()..COMPONENT_STEPS {
        // A user's drive may have inputs for only the usual steps.
        let action = Move::Step(step % subject.schedule.steps);
        let (made, events) = device.watch(|| player.make(&action));
        made.ok()?;
        let call = HotCall::split(player, &events).pop()?;
        if !call.asks().eq(usual.asks()) {
            return Some(HotCall { label: format!("call {} of `step`", step + 1), ..call });
        }
    }
    None
}

/// Records a regeneration and a step of a component, unless they cannot be recorded.
fn recorded_cycle(subject: &Subject<'_>, batch: &Batch) -> Result<Option<HotCall>, Finding> {
    let mut player = Player::new(subject, &subject.devices.late()?, &batch.into())?;
    let script = Script::start().then(Move::Cycle(even_envs(batch.envs()), 0));
    let Ok(events) = player.record(&script) else { return Ok(None) };
    // The graph spans several methods, so it is compared with none.
    let method = "";
    let producer = player.course.producer();
    Ok(Some(HotCall::new(RECORDED_CALL, method, producer, player.stream.id(), events)))
}

fn takes_raw_stream(calls: &[HotCall]) -> bool {
    calls.iter().flat_map(|call| &call.events).any(|event| event.call == Call::RawStream)
}

/// The events that are launches, each with its launch.
pub(crate) fn launches(events: &[Event]) -> impl Iterator<Item = (&Event, &Launch)> {
    events.iter().filter_map(|event| match &event.call {
        Call::Work(Op::Launch(launch)) => Some((event, &**launch)),
        _ => None,
    })
}
