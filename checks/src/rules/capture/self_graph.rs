//! Checks that the replays of a program's own graph equal a fresh instance.

use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::refusal::is_host_driven;
use crate::probes::replay::{expect_live_replays, replay_poisoned, require_clean_graph};
use crate::registry::{Check, Finding, Judgement, Pass};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, program_on};

const EPOCHS: usize = 2;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("capture.self_graph", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "The replays of a program's own graph equal a fresh instance, before and after a \
             reseed and from one epoch to the next.",
        )
        .method(
            "Calls `Program::generate`, which records once and then replays, over poisoned \
             outputs.",
        )
        .reach("A valid env, a reseed and two epochs.")
        .cure(
            "Mend any `hot_path` failure first. A replay runs no host code, so all that a call \
             does must be device work.",
        )
        .skipped("When the plugin is declared host-driven.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if is_host_driven(subject) {
        skip!("declared host-driven, so it has no graph");
    }
    let [first, second] = usable_batches(subject)?;
    let device = subject.devices.late()?;
    let mut program = program_on(subject, &device, first)?;

    let repeat = |program: &mut Program| program.generate(Generation::REPEAT);
    let (recorded, events) = device.watch(|| repeat(&mut program));
    require_clean_graph(&events, program.stream().id())?;
    recorded.map_err(Finding::not_recorded)?;
    expect_live_replays(subject, &mut program, [first, second], &events, repeat)?;

    let advance = |program: &mut Program| program.generate(Generation::ADVANCE);
    for epoch in 1..=EPOCHS {
        let batch = second.at_epoch(epoch as u64);
        let got = replay_poisoned(subject, &mut program, &batch, advance)?;
        let want = baseline_of(subject, RunConfig::poisoned(&batch, Poison::First))?;
        let situation = format!("at epoch {epoch}, a replay differs from a fresh instance");
        subject.expect_same(&got, &want, same_envs(&got), &situation)?;
    }
    let note = format!("replays across a reseed and {EPOCHS} epochs");
    Ok(Pass::new(note).with_count("epochs", EPOCHS))
}
