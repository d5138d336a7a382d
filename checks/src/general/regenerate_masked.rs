use scrutineer_host::Generation;
use scrutineer_host::device::Poison;

use crate::check::{fail, skip};
use crate::probes::compare::{first_difference, selected};
use crate::probes::course::{Move, Script};
use crate::probes::poison::fill;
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
             the same. A component is regenerated half way through its steps, under three masks: \
             selected envs must go on as in a fresh instance on their new source, and the others \
             as if nothing had happened.",
        )
        .cure(
            "The host keeps the unselected envs. A selected env goes wrong when it depends on \
             other envs or earlier calls, or when the seeds were copied during `build`. In a \
             component, refresh all that is derived from the source in `on_generate`, and change \
             only selected envs there and in `reset`.",
        )
        .skipped("When no env is valid, or no selected env changed.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if subject.is_component() {
        return of_component(subject);
    }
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
        fill(Poison::Second, program.outputs(), program.stream())?;
        let before = Snapshot::take(&program, batch)?;
        let advanced = batch.at_epoch(1);
        let after = subject.step(&mut program, &advanced, Generation::ADVANCE.masked())?;
        let (chosen, kept): (Vec<_>, Vec<_>) = (0..envs).partition(|&env| mask[env]);

        for env in kept {
            if let Some((_, change)) = first_difference(after.rows(env), before.rows(env)) {
                fail!("env {env} was not selected, but was rewritten: {change}");
            }
        }
        chosen.iter().for_each(|&env| epochs[env] += 1);
        let found = program.epochs()?;
        if let Some(env) = (0..envs).find(|&env| found[env] != epochs[env]) {
            fail!("env {env} is at epoch {}, not {}", found[env], epochs[env]);
        }
        if !chosen.is_empty() {
            let situation = "regenerated envs differ from a fresh instance with their new seeds";
            let pairs = selected(&mask, true);
            subject.expect_same(&after, &*subject.baseline(&advanced)?, pairs, situation)?;
            changed +=
                chosen.iter().filter(|&&env| after.digest(env) != initial.digest(env)).count();
        }
    }
    if changed == 0 {
        skip!("regenerating changed no env");
    }
    Ok(format!("{} changed under 3 masks", counted(changed, "env")))
}

fn of_component(subject: &Subject<'_>) -> Outcome {
    let ([batch, _], [before, after]) = (subject.usable_batches()?, subject.halves());
    let envs = batch.envs();
    let kept =
        subject.played(batch, Script::start().unseen(before.clone()).steps(after.clone()))?;
    let fresh =
        subject.played(&subject.rig.regenerated(batch), Script::start().steps(after.clone()))?;
    let even = alternating(envs);
    let odd = even.iter().map(|selected| !selected).collect();
    // With no state, `on_generate` must do it all.
    let bare = if subject.declaration().stateful {
        Move::Regenerate
    } else {
        Move::RegenerateWithoutReset
    };
    let usual: fn(_) -> _ = Move::Regenerate;
    for (mask, regenerate) in [(even, usual), (odd, bare), (vec![false; envs], usual)] {
        let script = Script::start().unseen(before.clone()).then(regenerate(mask.clone()));
        let got = subject.player(batch)?.play(&script.steps(after.clone()))?;
        subject.expect_same(
            &got,
            &kept,
            selected(&mask, false),
            "envs that were not selected were disturbed",
        )?;
        let situation = "regenerated envs differ from a fresh instance on their new source";
        subject.expect_same(&got, &fresh, selected(&mask, true), situation)?;
    }
    match (0..envs).filter(|&env| fresh.snapshot.digest(env) != kept.snapshot.digest(env)).count() {
        0 => skip!("regenerating changed no env"),
        changed => Ok(format!("{} changed under 3 masks", counted(changed, "env"))),
    }
}
