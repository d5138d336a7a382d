//! Checks that a graph may skip the windows of a bounded loop.

use scrutineer_host::device::{Lowering, Poison, Settings};
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::further_batch;
use crate::probes::compare::matches_baseline;
use crate::probes::loops::{EarlyStop, early_stops};
use crate::probes::refusal::is_host_driven;
use crate::probes::replay::expect_live_replays;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, program_on};

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("bounded.lowering", run)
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
        .reach("A graph for each batch on which the loop stops early.")
        .cure(
            "While a graph is recorded, the body's host code runs for every iteration, whatever \
             the device will skip. Let no later launch depend on what it leaves behind, such as \
             which of two buffers is the newer.",
        )
        .skipped("When `bounded.absorbing` is, or the plugin is host-driven.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let stops = early_stops(subject)?;
    if is_host_driven(subject) {
        skip!("declared host-driven, so no graph records its loop");
    }
    for EarlyStop { snapshot, .. } in stops {
        let batch = snapshot.batch();
        let full_loop = baseline_of(subject, RunConfig::poisoned(batch, Poison::First))?;
        if !matches_baseline(snapshot, &full_loop) {
            let cause = "the loop cannot be stopped early";
            return Err(Finding::blocked_by("bounded.absorbing", cause));
        }
        expect_conditional_replays(subject, batch)?;
    }
    let note = format!("{} with conditional windows", counted(stops.len(), "graph"));
    Ok(Pass::new(note).with_count("graphs", stops.len()))
}

/// Records a graph with conditional windows for `batch`, and replays it across a reseed.
fn expect_conditional_replays(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    let device = subject.devices.with(Settings {
        blocking: false,
        lowering: Some(Lowering::Conditional),
        ..subject.devices.settings()
    })?;
    let mut program = program_on(subject, &device, batch)?;
    let stream = device.stream()?;
    let graph = stream
        .capture(|| program.enqueue(&stream, Generation::REPEAT))
        .map_err(Finding::not_recorded)?;

    let other = further_batch(subject, batch.envs());
    let replay = |_: &mut Program| stream.launch_graph(&graph);
    expect_live_replays(subject, &mut program, [batch, &other], &[], replay)
        .map_err(|finding| finding.when("with conditional windows"))
}
