use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::refusal::is_host_driven;
use crate::probes::replay::{expect_live_replays, replay_poisoned, require_clean_graph};
use crate::registry::{Check, Finding, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, program_on};

pub(crate) fn check() -> Check<Units> {
    Check::new("capture.self_graph", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "The replays of a program's own graph equal a fresh instance, before and after a \
             reseed and from one epoch to the next.",
        )
        .method(
            "Calls `Program::generate`, which records once and then replays, over poisoned \
             outputs.",
        )
        .cure(
            "Mend any `hot_path` failure first. A replay runs no host code, so all that a call \
             does must be device work.",
        )
        .skipped("When the plugin is declared host-driven, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if is_host_driven(subject) {
        skip!("declared host-driven, so it has no graph");
    }
    let batches = usable_batches(subject)?;
    let device = subject.devices.late()?;
    let mut program = program_on(subject, &device, batches[0])?;
    let repeat = |program: &mut Program| program.generate(Generation::REPEAT);
    let (recorded, events) = device.watch(|| repeat(&mut program));
    require_clean_graph(&events, program.stream().id())?;
    recorded.map_err(Finding::not_recorded)?;
    expect_live_replays(subject, &mut program, batches, &events, repeat)?;

    for epoch in 1..=2 {
        let batch = batches[1].at_epoch(epoch);
        let got =
            replay_poisoned(subject, &mut program, &batch, |it| it.generate(Generation::ADVANCE))?;
        let want = baseline_of(subject, RunConfig::poisoned(&batch, Poison::First))?;
        let situation = format!("at epoch {epoch}, a replay differs from a fresh instance");
        subject.expect_same(&got, &want, same_envs(&got), &situation)?;
    }
    Ok("replays across a reseed and 2 epochs".to_owned())
}
