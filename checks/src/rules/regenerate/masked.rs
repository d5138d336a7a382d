use scrutineer_host::Generation;
use scrutineer_host::device::Poison;

use crate::probes::batches::{even_envs, usable_batches};
use crate::probes::compare::selected;
use crate::probes::course::played;
use crate::probes::difference::first_difference;
use crate::registry::{Check, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{poison_outputs, reseed, run_generation};
use crate::subject::snapshot::Snapshot;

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
    let [first, second] = usable_batches(subject)?;
    let envs = first.envs();
    let mut program = subject.program(first)?;
    let initial = run_generation(subject, &mut program, first, Generation::REPEAT)?;
    let even = even_envs(envs);
    let odd = even.iter().map(|selected| !selected).collect();
    let (mut epochs, mut changed) = (vec![0; envs], 0);

    for (batch, mask) in [(first, even), (second, odd), (second, vec![false; envs])] {
        reseed(&mut program, batch)?;
        program.set_mask(&mask)?;
        poison_outputs(Poison::Second, program.outputs(), program.stream())?;
        let before = Snapshot::take(&program, batch)?;
        let advanced = batch.at_epoch(1);
        let after = run_generation(subject, &mut program, &advanced, Generation::ADVANCE.masked())?;
        let (chosen, kept): (Vec<_>, Vec<_>) = (0..envs).partition(|&env| mask[env]);

        for env in kept {
            if let Some(change) = first_difference(after.rows(env), before.rows(env)) {
                fail_at!(
                    change.location().in_env(subject.locate_env(batch, env)),
                    "env {env} was not selected, but was rewritten: {change}"
                );
            }
        }
        chosen.iter().for_each(|&env| epochs[env] += 1);
        let found = program.epochs()?;
        if let Some(env) = (0..envs).find(|&env| found[env] != epochs[env]) {
            fail_at!(
                subject.locate_env(batch, env),
                "env {env} is at epoch {}, not {}",
                found[env],
                epochs[env]
            );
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
    let ([batch, _], [before, after]) = (usable_batches(subject)?, subject.schedule.halves());
    let envs = batch.envs();
    let kept = played(subject, batch, Script::start().unseen(before.clone()).steps(after.clone()))?;
    let fresh = played(
        subject,
        &subject.upstream.fixture.regenerated(batch),
        Script::start().steps(after.clone()),
    )?;
    let even = even_envs(envs);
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
        let got = Player::blocking(subject, batch)?.play(&script.steps(after.clone()))?;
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
