use scrutineer_host::device::{Lowering, Poison, Settings};
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::further_batch;
use crate::probes::compare::matches_baseline;
use crate::probes::loops::{EarlyStop, early_stops};
use crate::probes::refusal::is_host_driven;
use crate::probes::replay::expect_live_replays;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, program_on};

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
    let stops = early_stops(subject)?;
    if is_host_driven(subject) {
        skip!("declared host-driven, so no graph records its loop");
    }
    for EarlyStop { snapshot, .. } in stops {
        let batch = snapshot.batch();
        if !matches_baseline(
            snapshot,
            &*baseline_of(subject, RunConfig::poisoned(batch, Poison::First))?,
        ) {
            return Err(Finding::blocked_by(
                "bounded.absorbing",
                "the loop cannot be stopped early",
            ));
        }
        let device = subject.devices.with(Settings {
            blocking: false,
            lowering: Some(Lowering::Conditional),
            ..subject.devices.settings()
        })?;
        let (mut program, stream) = (program_on(subject, &device, batch)?, device.stream()?);
        let graph = stream
            .capture(|| program.enqueue(&stream, Generation::REPEAT))
            .map_err(Finding::not_recorded)?;
        let (other, replay) =
            (further_batch(subject, batch.envs()), |_: &mut Program| stream.launch_graph(&graph));
        expect_live_replays(subject, &mut program, [batch, &other], &[], replay).map_err(|it| {
            it.reword_failure(|cause| format!("with conditional windows, {cause}"))
        })?;
    }
    Ok(format!("{} with conditional windows", counted(stops.len(), "graph")))
}
