//! Checks that hot code works only on the buffers of its own instance.

use scrutineer_host::device::Event;
use scrutineer_host::{Buffer, Generation, Program};

use crate::probes::breach::foreign_buffer;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::schedule::Schedule;
use crate::subject::course::script::Script;
use crate::subject::run::program_on;

const CLEAN: &str = "only its own buffers";
/// Enough steps for a component to have each of its hot methods called.
const STEPS: usize = 4;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.buffers", run)
        .rule(
            "Hot code works only on buffers of its own instance, and a component uses its bound \
             inputs only in a step.",
        )
        .method(
            "Builds two instances side by side, and sees who allocated each buffer that either \
             uses.",
        )
        .reach("A call of each hot method, on each of two instances.")
        .cure(
            "Allocate in each `build`. A buffer kept in a `static` or in the plugin value is \
             shared by instances that run at once, and may be on another device. `on_generate` \
             and `reset` run before the inputs are written, and in graphs that may outlive a \
             binding.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if subject.is_component() { run_component(subject) } else { run_program(subject) }
}

fn run_program(subject: &Subject<'_>) -> Judgement {
    let device = subject.devices.blocking()?;
    let [first_batch, second_batch] = subject.batches();
    let mut first = program_on(subject, &device, first_batch)?;
    let mut second = program_on(subject, &device, second_batch)?;
    let calls = vec![
        watch_generation("the first instance", &mut first)?,
        watch_generation("the second instance", &mut second)?,
    ];

    let trace = Trace { calls };
    let note = trace.forbid(CLEAN, find_foreign_buffer)?;
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn watch_generation(label: &str, program: &mut Program) -> Result<HotCall, Finding> {
    let stream = program.stream().clone();
    HotCall::watch(label, program, &stream, Generation::REPEAT)
}

fn run_component(subject: &Subject<'_>) -> Judgement {
    let device = subject.devices.blocking()?;
    let mut players = Vec::new();
    for batch in subject.batches() {
        players.push(Player::new(subject, &device, &batch.into())?);
    }

    let schedule = Schedule { steps: STEPS, ..Schedule::default() };
    let script = Script::usual(&subject.batches()[0], &schedule);
    let mut calls = Vec::new();
    let mut inputs = Vec::new();
    for player in &mut players {
        let (played, events) = device.watch(|| player.play(&script));
        played?;
        calls.extend(HotCall::split(player, &events));
        inputs.extend(player.course.inputs().iter().map(|(_, buffer)| buffer.clone()));
    }

    let trace = Trace { calls };
    let note = trace.forbid(CLEAN, |call, event| {
        find_foreign_buffer(call, event).or_else(|| find_input_outside_step(call, event, &inputs))
    })?;
    Ok(Pass::new(note).with_count("calls", trace.calls.len()))
}

fn find_foreign_buffer(call: &HotCall, event: &Event) -> Option<Finding> {
    foreign_buffer(event, |buffer| buffer.owner() == Some(call.program))
}

fn find_input_outside_step(call: &HotCall, event: &Event, inputs: &[Buffer]) -> Option<Finding> {
    if call.method == "step" {
        return None;
    }
    let input = event.call.buffers().into_iter().find(|buffer| inputs.contains(buffer))?;
    let message = format!("{event} uses the bound input `{}`", input.label());
    Some(Finding::of_event(event, message).relocate(|at| at.in_buffer(input.label())))
}
