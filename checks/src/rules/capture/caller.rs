use scrutineer_host::{Generation, Program};

use crate::probes::batches::usable_batches;
use crate::probes::course::played;
use crate::probes::refusal::{expect_capture_refused, is_host_driven};
use crate::probes::replay::{expect_live_replays, expect_same_replays, record};
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{program_on, run_generation};

pub(crate) fn check() -> Check<Units> {
    Check::new("capture.caller", run)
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
        .cure(
            "Only enqueue work, on the context of each call. A replay runs no host code, so pass \
             seeds and dynamic parameters as buffers, not as values read from them.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if is_host_driven(subject) {
        expect_capture_refused(subject)?;
        return Ok("declared host-driven, and refused before any work".to_owned());
    }
    let batches = usable_batches(subject)?;
    if subject.is_component() {
        return of_component(subject, batches[0]);
    }
    for warm in [true, false] {
        let device = subject.devices.late()?;
        let mut program = program_on(subject, &device, batches[0])?;
        if warm {
            run_generation(subject, &mut program, batches[0], Generation::REPEAT)?;
        }
        let stream = device.stream()?;
        let (graph, events) = record(&stream, || program.enqueue(&stream, Generation::REPEAT))?;
        let replay = |_: &mut Program| stream.launch_graph(&graph);
        expect_live_replays(subject, &mut program, batches, &events, replay)?;
    }
    Ok("2 graphs replay across a reseed".to_owned())
}

fn of_component(subject: &Subject<'_>, batch: &Batch) -> Outcome {
    let (envs, steps) = (batch.envs(), subject.schedule.steps);
    // Most replays skip the regeneration. The others select one env in three, another each time.
    let period = (steps / 4).max(2);
    let mask = |step: usize| {
        (0..envs).map(|env| step % period == period - 1 && env % 3 == step / period % 3).collect()
    };
    let script = (0..steps)
        .fold(Script::start(), |script, step| script.then(Move::Cycle(mask(step), step)).look());
    let want = played(subject, batch, script.clone())?;
    for warm in [true, false] {
        expect_same_replays(subject, &script, &want, warm)?;
    }
    Ok(format!("2 graphs replay {steps} steps and {} regenerations", steps / period))
}
