use scrutineer_host::Generation;

use crate::check::{fail, skip};
use crate::probes::compare::first_difference;
use crate::probes::poison::Poison;
use crate::probes::trace::alternating;
use crate::subject::reseed;
use crate::{Check, Outcome, Snapshot, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("regenerate.masked", run)
        .rule(
            "A masked regeneration gives the selected envs what their next epoch gives in a fresh \
             instance, and leaves the bytes and epochs of the others alone.",
        )
        .method(
            "Advances the even envs, then after a reseed the odd ones, then none. The outputs are \
             poisoned each time, so that rewriting an unselected env shows even if its value is \
             the same.",
        )
        .cure(
            "The host keeps the unselected envs. A selected env goes wrong when it depends on \
             other envs or earlier calls, or when the seeds were copied during `build`.",
        )
        .skipped("When no env is valid, or no selected env changed.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [first, second] = subject.usable_batches()?;
    let envs = first.envs();
    let mut program = subject.program(first)?;
    let initial = subject.step(&mut program, first, Generation::REPEAT)?;
    let even = alternating(envs);
    let odd = even.iter().map(|selected| !selected).collect();
    let (mut epochs, mut changed) = (vec![0; envs], 0);

    for (batch, mask) in [(first, even), (second, odd), (second, vec![false; envs])] {
        reseed(&mut program, batch)?;
        program.set_mask(&mask)?;
        Poison::Second.fill(program.outputs(), program.stream())?;
        let before = Snapshot::take(&program, batch)?;
        let advanced = batch.at_epoch(1);
        let after = subject.step(&mut program, &advanced, Generation::ADVANCE.masked())?;
        let (selected, kept): (Vec<_>, Vec<_>) = (0..envs).partition(|&env| mask[env]);

        for env in kept {
            if let Some((_, change)) = first_difference(after.rows(env), before.rows(env)) {
                fail!("env {env} was not selected, but was rewritten: {change}");
            }
        }
        selected.iter().for_each(|&env| epochs[env] += 1);
        let found = program.epochs()?;
        if let Some(env) = (0..envs).find(|&env| found[env] != epochs[env]) {
            fail!("env {env} is at epoch {}, not {}", found[env], epochs[env]);
        }
        if !selected.is_empty() {
            let situation = "regenerated envs differ from a fresh instance with their new seeds";
            let pairs = selected.iter().map(|&env| (env, env));
            subject.expect_same(&after, &*subject.baseline(&advanced)?, pairs, situation)?;
            changed +=
                selected.iter().filter(|&&env| after.digest(env) != initial.digest(env)).count();
        }
    }
    if changed == 0 {
        skip!("regenerating changed no env");
    }
    Ok(format!("{} changed under 3 masks", counted(changed, "env")))
}
