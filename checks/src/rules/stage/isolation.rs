//! The check `stage.isolation`: a stage keeps its inputs, and ignores what its outputs held.

use scrutineer_host::Generation;
use scrutineer_host::device::Poison;
use scrutineer_sdk::Kind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::difference::first_difference;
use crate::registry::{Check, Judgement, Pass, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::run::{run_generation, run_over_poison};
use crate::subject::snapshot::Snapshot;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("stage.isolation", run)
        .only_for(|plugin| plugin.kind == Kind::Stage)
        .rule(
            "A stage leaves what it reads unchanged, and what it writes does not depend on what \
             was there.",
        )
        .method(
            "Runs the stage and compares its inputs with what they were. Then runs it again on the \
             same inputs over each of two poisons.",
        )
        .reach("A run over each poison, with a valid env.")
        .cure(
            "Write results only to outputs and scratch, and write every slot, padding included, \
             before reading it.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let mut program = subject.program(batch)?;
    let inputs = program.inputs_in_effect(subject.unit().name())?;

    let before = Snapshot::of(&inputs, program.stream(), batch)?;
    run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    let after = Snapshot::of(&inputs, program.stream(), batch)?;
    for env in 0..batch.envs() {
        if let Some(change) = first_difference(after.rows(env), before.rows(env)) {
            let at = change.location().in_env(subject.locate_env(batch, env));
            fail_at!(at, "it wrote to its input: in {}, {change}", subject.name_env(batch, env));
        }
    }

    let want = subject.baseline(batch)?;
    for poison in [Poison::First, Poison::Second] {
        let got = run_over_poison(subject, poison, &mut program, batch)?;
        subject.expect_same(&got, &want, same_envs(&got), "run again over markers, it differs")?;
    }

    let kept = inputs.iter().count();
    let rewritten = program.staging().iter().count();
    let note = format!("{} kept, {rewritten} rewritten alike", counted(kept, "input"));
    Ok(Pass::new(note).with_count("inputs", kept).with_count("outputs", rewritten))
}
