use scrutineer_host::device::{Lowering, Poison};
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::check::skip;
use crate::probes::loops::EarlyStop;
use crate::probes::replay::{expect_live_replays, not_recorded};
use crate::recipe::Recipe;
use crate::{Check, Finding, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("bounded.lowering", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "A graph that skips the windows of a bounded loop gives the bytes of one that runs \
             them all.",
        )
        .method(
            "Takes the batches on which `bounded.absorbing` stopped early. For each, records a \
             graph with conditional windows, and replays it into poisoned outputs before and after \
             a reseed. `capture.caller` does the same with the loop unrolled.",
        )
        .cure(
            "While a graph is recorded, the body's host code runs for every iteration, whatever \
             the device will skip. Let no later launch depend on what it leaves behind, such as \
             which of two buffers is the newer.",
        )
        .skipped("When `bounded.absorbing` is, or the plugin is host-driven.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let stops = subject.early_stops()?;
    if subject.is_host_driven() {
        skip!("declared host-driven, so no graph records its loop");
    }
    for EarlyStop { snapshot, .. } in stops {
        let batch = snapshot.batch();
        if !subject.matches(snapshot, &*subject.baseline(Recipe::poisoned(batch, Poison::First))?) {
            return Err(Finding::Error(
                "the loop cannot be stopped early: see `bounded.absorbing`".into(),
            ));
        }
        let device = subject.device(false, Lowering::Conditional)?;
        let (mut program, stream) = (subject.program_on(&device, batch)?, device.stream()?);
        let graph = stream
            .capture(|| program.enqueue(&stream, Generation::REPEAT))
            .map_err(not_recorded)?;
        let (other, replay) =
            (subject.further_batch(batch.envs()), |_: &mut Program| stream.launch_graph(&graph));
        expect_live_replays(subject, &mut program, [batch, &other], &[], replay).map_err(|it| {
            it.reword_failure(|cause| format!("with conditional windows, {cause}"))
        })?;
    }
    Ok(format!("{} with conditional windows", counted(stops.len(), "graph")))
}
