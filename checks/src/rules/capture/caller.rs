//! Checks that hot code can be recorded into a caller's graph, and replayed.

use scrutineer_host::{Generation, Program};

use crate::probes::batches::usable_batches;
use crate::probes::course::played;
use crate::probes::long_runs::past_an_end;
use crate::probes::refusal::{expect_capture_refused, is_host_driven};
use crate::probes::replay::{expect_live_replays, expect_same_replays, record};
use crate::registry::{Check, Judgement, Pass};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{program_on, run_generation};

pub(crate) fn check() -> Check<Units> {
    Check::<Units>::with_evidence("capture.caller", run)
        .wrapped(past_an_end)
        .rule(
            "Hot code can be recorded into a caller's graph, whose replays equal running it, \
             before and after a reseed or a regeneration.",
        )
        .method(
            "Records on a stream that the instance has not seen, once after a call on another \
             stream and once as its very first call. Each graph is replayed into poisoned \
             outputs. The CPU device follows CUDA's rules for capture, so no GPU is needed. A \
             host-driven plugin must instead be refused, with the caller's capture unharmed. A \
             component is recorded as a training loop has it: a masked regeneration under a \
             conditional node, and a step.",
        )
        .reach("A valid env. For an environment, the end of an episode.")
        .cure(
            "Only enqueue work, on the context of each call. A replay runs no host code, so pass \
             seeds and dynamic parameters as buffers, not as values read from them.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    if is_host_driven(subject) {
        expect_capture_refused(subject)?;
        return Ok(Pass::new("declared host-driven, and refused before any work"));
    }
    if subject.is_component() { run_component(subject) } else { run_program(subject) }
}

fn run_program(subject: &Subject<'_>) -> Judgement {
    let [batch, other] = usable_batches(subject)?;
    for is_warm in [true, false] {
        let device = subject.devices.late()?;
        let mut program = program_on(subject, &device, batch)?;
        if is_warm {
            run_generation(subject, &mut program, batch, Generation::REPEAT)?;
        }
        let stream = device.stream()?;
        let (graph, events) = record(&stream, || program.enqueue(&stream, Generation::REPEAT))?;
        let replay = |_: &mut Program| stream.launch_graph(&graph);
        expect_live_replays(subject, &mut program, [batch, other], &events, replay)?;
    }
    Ok(Pass::new("2 graphs replay across a reseed").with_count("graphs", 2))
}

fn run_component(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let steps = subject.schedule.steps;
    // A long run gets past its ends before anything is regenerated.
    let undisturbed = subject.schedule.undisturbed_steps.unwrap_or(0);
    let period = ((steps - undisturbed) / 4).max(2);
    let mut script = Script::start();
    for step in 0..steps {
        let mask = match step.checked_sub(undisturbed) {
            Some(step) => regenerated_envs(batch.envs(), step, period),
            None => vec![false; batch.envs()],
        };
        script = script.then(Move::Cycle(mask, step)).look();
    }

    let want = played(subject, batch, script.clone())?;
    for is_warm in [true, false] {
        expect_same_replays(subject, &script, &want, is_warm)?;
    }

    let regenerations = (steps - undisturbed) / period;
    let note = format!("2 graphs replay {steps} steps and {regenerations} regenerations");
    Ok(Pass::new(note)
        .with_count("graphs", 2)
        .with_count("steps", steps)
        .with_count("regenerations", regenerations))
}

/// The mask of a step's regeneration. The last step of each period selects one env in three,
/// another each time. The other steps select none, so that their replays skip the regeneration.
fn regenerated_envs(envs: usize, step: usize, period: usize) -> Vec<bool> {
    let ends_period = step % period == period - 1;
    let turn = step / period % 3;
    (0..envs).map(|env| ends_period && env % 3 == turn).collect()
}
