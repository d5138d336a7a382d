use scrutineer_host::Generation;
use scrutineer_host::device::Poison;
use scrutineer_sdk::Kind;

use crate::check::fail;
use crate::probes::compare::{first_difference, same_envs};
use crate::{Check, Outcome, Snapshot, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("stage.isolation", run)
        .only_for(|plugin| plugin.kind == Kind::Stage)
        .rule(
            "A stage leaves what it reads unchanged, and what it writes does not depend on what \
             was there.",
        )
        .method(
            "Runs the stage and compares its inputs with what they were. Then runs it again on the \
             same inputs over each of two poisons.",
        )
        .cure(
            "Write results only to outputs and scratch, and write every slot, padding included, \
             before reading it.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, _] = subject.usable_batches()?;
    let mut program = subject.program(batch)?;
    let (inputs, stream) =
        (program.inputs_in_effect(subject.unit().name())?, program.stream().clone());
    let before = Snapshot::of(&inputs, &stream, batch)?;
    subject.step(&mut program, batch, Generation::REPEAT)?;
    let after = Snapshot::of(&inputs, &stream, batch)?;
    for env in 0..batch.envs() {
        if let Some((_, change)) = first_difference(after.rows(env), before.rows(env)) {
            fail!("it wrote to its input: in {}, {change}", subject.name_env(batch, env));
        }
    }
    let want = subject.baseline(batch)?;
    for poison in [Poison::First, Poison::Second] {
        let got = subject.step_over(poison, &mut program, batch)?;
        subject.expect_same(&got, &want, same_envs(&got), "run again over markers, it differs")?;
    }
    let (read, written) = (inputs.iter().count(), program.staging().iter().count());
    Ok(format!("{} kept, {written} rewritten alike", counted(read, "input")))
}
