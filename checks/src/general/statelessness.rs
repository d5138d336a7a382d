use scrutineer_host::Generation;

use crate::probes::compare::same_envs;
use crate::subject::reseed;
use crate::{Check, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("statelessness", run)
        .rule("A generation does not depend on the generations before it.")
        .method(
            "One instance generates a batch twice, then the other batch, then the first again. \
             Each must equal what a fresh instance gives.",
        )
        .cure(
            "Write scratch and outputs before reading or adding to them. Keep no counter or \
             random generator between calls, and read the seeds in a kernel, not during `build`.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [first, second] = subject.usable_batches()?;
    let mut program = subject.program(first)?;
    let mut previous = subject.baseline(first)?;
    let calls = [
        (first, "the first call"),
        (first, "a second call with the same seeds"),
        (second, "the call after a reseed"),
        (first, "the call after reseeding back"),
    ];
    for (batch, call) in calls {
        reseed(&mut program, batch)?;
        let got = subject.step(&mut program, batch, Generation::REPEAT)?;
        let situation = match subject.matches(&got, &previous) {
            true => format!("{call} still gives the old batch"),
            false => format!("{call} differs from a fresh instance"),
        };
        previous = subject.baseline(batch)?;
        subject.expect_same(&got, &previous, same_envs(&got), &situation)?;
    }
    Ok(format!("{} calls match fresh instances", calls.len()))
}
