//! The check `regenerate.masked`: a masked regeneration renews the selected envs, and no others.

use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};

use crate::probes::batches::{even_envs, odd_envs, usable_batches};
use crate::probes::compare::selected;
use crate::probes::course::played;
use crate::probes::difference::first_difference;
use crate::probes::long_runs::{long_variant, note_long_run};
use crate::probes::restart::{Restart, Way};
use crate::registry::{Check, Finding, Judgement, Pass, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{poison_outputs, reseed, run_generation};
use crate::subject::snapshot::Snapshot;

/// The masks select the even envs, the odd ones and none.
const MASKS: usize = 3;
const NOT_FRESH: &str = "regenerated envs differ from a fresh instance on their new source";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("regenerate.masked", run)
        .rule(
            "A masked regeneration gives the selected envs what their next epoch gives in a fresh \
             instance, and leaves the bytes and epochs of the others alone.",
        )
        .method(
            "Advances the even envs, then after a reseed the odd ones, then none. The outputs are \
             poisoned each time, so that rewriting an unselected env shows even if its value is \
             the same. A component is regenerated half way through its steps, under three masks: \
             selected envs must go on as in a fresh instance on their new source, and the others \
             as if nothing had happened. A stateful one is also regenerated after a long run.",
        )
        .reach(
            "A valid env that a regeneration changes. After a regeneration, an environment's whole \
             episode, or 1,024 steps of any other stateful component.",
        )
        .cure(
            "The host keeps the unselected envs. A selected env goes wrong when it depends on \
             other envs or earlier calls, or when the seeds were copied during `build`. In a \
             component, refresh all that is derived from the source in `on_generate`, and change \
             only selected envs there and in `reset`.",
        )
        .skipped("When no selected env changed.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let changed =
        if subject.is_component() { judge_component(subject)? } else { judge_program(subject)? };
    let restart = judge_long_run(subject)?;
    if changed == 0 {
        skip!("regenerating changed no env");
    }
    let note = format!("{} changed under {MASKS} masks", counted(changed, "env"));
    let pass = Pass::new(note).with_count("envs", changed).with_count("masks", MASKS);
    match restart {
        Some(restart) => note_long_run(subject, pass, restart.batch.envs(), restart.future),
        None => Ok(pass),
    }
}

/// Judges a stateful component that is regenerated after a long run, and gives that run.
fn judge_long_run(subject: &Subject<'_>) -> Result<Option<Restart>, Finding> {
    if !subject.declaration().stateful {
        return Ok(None);
    }
    let Some(long) = long_variant(subject)? else { return Ok(None) };
    let restart = if subject.declaration().is_environment {
        Restart::at_first_end(subject, &long, 0)?
    } else {
        Restart::after_a_long_run(&long)
    };
    restart.expect_fresh(&long, Way::Regenerate, NOT_FRESH)?;
    Ok(Some(restart))
}

/// Judges a generator or a stage, and gives the number of envs that regenerating changed.
fn judge_program(subject: &Subject<'_>) -> Result<usize, Finding> {
    let [first, second] = usable_batches(subject)?;
    let envs = first.envs();
    let mut program = subject.program(first)?;
    let initial = run_generation(subject, &mut program, first, Generation::REPEAT)?;
    let mut epochs = vec![0; envs];
    let mut changed = 0;

    let rounds: [_; MASKS] =
        [(first, even_envs(envs)), (second, odd_envs(envs)), (second, vec![false; envs])];
    for (batch, mask) in rounds {
        let got = regenerate(subject, &mut program, batch, &mask)?;
        for env in (0..envs).filter(|&env| mask[env]) {
            epochs[env] += 1;
            if got.digest(env) != initial.digest(env) {
                changed += 1;
            }
        }
        expect_epochs(subject, &program, batch, &epochs)?;
        if mask.contains(&true) {
            let want = subject.baseline(got.batch())?;
            let situation = "regenerated envs differ from a fresh instance with their new seeds";
            subject.expect_same(&got, &want, selected(&mask, true), situation)?;
        }
    }
    Ok(changed)
}

/// Takes the envs of `batch` that `mask` selects to epoch 1, and fails if another is rewritten.
fn regenerate(
    subject: &Subject<'_>,
    program: &mut Program,
    batch: &Batch,
    mask: &[bool],
) -> Result<Snapshot, Finding> {
    reseed(program, batch)?;
    program.set_mask(mask)?;
    poison_outputs(Poison::Second, program.outputs(), program.stream())?;
    let before = Snapshot::take(program, batch)?;
    let after = run_generation(subject, program, &batch.at_epoch(1), Generation::ADVANCE.masked())?;
    for env in (0..batch.envs()).filter(|&env| !mask[env]) {
        if let Some(change) = first_difference(after.rows(env), before.rows(env)) {
            let at = change.location().in_env(subject.locate_env(batch, env));
            fail_at!(at, "env {env} was not selected, but was rewritten: {change}");
        }
    }
    Ok(after)
}

fn expect_epochs(
    subject: &Subject<'_>,
    program: &Program,
    batch: &Batch,
    epochs: &[u64],
) -> Result<(), Finding> {
    for (env, (got, want)) in program.epochs()?.iter().zip(epochs).enumerate() {
        if got != want {
            fail_at!(subject.locate_env(batch, env), "env {env} is at epoch {got}, not {want}");
        }
    }
    Ok(())
}

/// Judges a component, and gives the number of envs that regenerating changed.
fn judge_component(subject: &Subject<'_>) -> Result<usize, Finding> {
    let [batch, _] = usable_batches(subject)?;
    let envs = batch.envs();
    let [before, after] = subject.schedule.halves();
    let history = Script::start().unseen(before);
    let kept = played(subject, batch, history.clone().steps(after.clone()))?;
    let new_batch = subject.upstream.fixture.regenerated(batch);
    let fresh = played(subject, &new_batch, Script::start().steps(after.clone()))?;

    let judge = |regenerate: fn(Vec<bool>) -> Move, mask: Vec<bool>| {
        let script = history.clone().then(regenerate(mask.clone())).steps(after.clone());
        let got = Player::blocking(subject, batch)?.play(&script)?;
        let situation = "envs that were not selected were disturbed";
        subject.expect_same(&got, &kept, selected(&mask, false), situation)?;
        subject.expect_same(&got, &fresh, selected(&mask, true), NOT_FRESH)
    };
    judge(Move::Regenerate, even_envs(envs))?;
    if subject.declaration().stateful {
        judge(Move::Regenerate, odd_envs(envs))?;
    } else {
        // With no state, `on_generate` must do it all.
        judge(Move::RegenerateWithoutReset, odd_envs(envs))?;
    }
    judge(Move::Regenerate, vec![false; envs])?;

    Ok((0..envs).filter(|&env| fresh.snapshot.digest(env) != kept.snapshot.digest(env)).count())
}
