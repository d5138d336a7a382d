use scrutineer_host::device::Event;
use scrutineer_host::{Generation, Program};

use crate::probes::breach;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Outcome};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::run::program_on;

const CLEAN: &str = "only its own buffers";

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.buffers", run)
        .rule(
            "Hot code works only on buffers of its own instance, and a component uses its bound \
             inputs only in a step.",
        )
        .method(
            "Builds two instances side by side, and sees who allocated each buffer that either \
             uses.",
        )
        .cure(
            "Allocate in each `build`. A buffer kept in a `static` or in the plugin value is \
             shared by instances that run at once, and may be on another device. `on_generate` \
             and `reset` run before the inputs are written, and in graphs that may outlive a \
             binding.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if subject.is_component() {
        return of_component(subject);
    }
    let [first, second] = subject.batches();
    let one = subject.program(first)?;
    let other = program_on(subject, one.stream().device(), second)?;
    let mut programs = [(one, "the first instance"), (other, "the second instance")];
    let watch = |(program, label): &mut (Program, &'static str)| {
        let stream = program.stream().clone();
        HotCall::watch(label, program, &stream, Generation::REPEAT)
    };
    let trace = Trace { calls: programs.iter_mut().map(watch).collect::<Result<_, Finding>>()? };
    trace.forbid(CLEAN, foreign_buffer)
}

fn of_component(subject: &Subject<'_>) -> Outcome {
    let (device, mut players) = (subject.devices.blocking()?, Vec::new());
    for batch in subject.batches() {
        players.push(Player::new(subject, &device, &batch.into())?);
    }
    let (mut calls, mut inputs) = (Vec::new(), Vec::new());
    for player in &mut players {
        let (played, events) =
            device.watch(|| player.play(&Script::usual(&subject.batches()[0], 4)));
        played?;
        calls.extend(HotCall::split(player, &events));
        inputs.extend(player.course.inputs().iter().map(|(_, buffer)| buffer.clone()));
    }
    Trace { calls }.forbid(CLEAN, |call, event| {
        let input = event
            .call
            .buffers()
            .into_iter()
            .find(|it| call.method != "step" && inputs.contains(it));
        let misuse = input.map(|input| {
            let message = format!("{event} uses the bound input `{}`", input.label());
            Finding::of_event(event, message).relocate(|at| at.in_buffer(input.label()))
        });
        foreign_buffer(call, event).or(misuse)
    })
}

fn foreign_buffer(call: &HotCall, event: &Event) -> Option<Finding> {
    breach::foreign_buffer(event, |it| it.owner() == Some(call.program))
}
