//! The check `reset.exact`: a reset makes the selected envs fresh, and leaves the others alone.

use crate::probes::batches::{even_envs, usable_batches};
use crate::probes::compare::selected;
use crate::probes::course::played;
use crate::probes::long_runs::{finished_drive, long_variant, note_long_run};
use crate::probes::restart::{Restart, Way};
use crate::probes::settings::another;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::effort::Effort;

const DISTURBED: &str = "envs that were not selected were disturbed";
const NOT_FRESH: &str = "envs that were reset differ from a fresh instance";
/// The steps for which a reset env is followed if its scratch still differs from a fresh one's.
const STEPS_AFTER_A_TRACE: usize = 16_384;
/// So many seeds of an environment are reset after so many steps, and followed for as many.
const MANY_SEEDS: usize = 64;
const FEW_STEPS: usize = 4;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("reset.exact", run)
        .only_for(is_component)
        .by_results()
        .rule(
            "After a reset, the selected envs are as in a fresh instance, and the others as if \
             there had been none.",
        )
        .method(
            "Resets the even envs, only the last, and none half way through the steps, all near \
             their end, and some after a change of each dynamic parameter. The result is compared \
             straight after the reset and at each later step. An environment is also reset just as \
             an episode ends, in the middle of the next before its best plays are taken again, and after \
             4 steps of 64 seeds. Any other component is reset after 1,024 steps.",
        )
        .reach(
            "An env whose history matters. After a reset, an environment's whole episode and its \
             declared limit. For any other component 1,024 steps, or 16,384 if its scratch still \
             differs from a fresh instance's.",
        )
        .cure(
            "In `reset`, write all state and every field that a step writes, for the selected \
             envs and no others. Look for a warm start, a previous position or a value derived \
             from the state. Components are reset before those that they read, so do not read \
             their results.",
        )
        .cure_in_python(
            "Set every attribute in `reset` that `step` changes. Copy a list or an array that \
             holds the first state, and do not only name it.",
        )
        .skipped("When it is not declared stateful, or a reset would change nothing.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if !subject.declaration().stateful {
        skip!("not declared stateful");
    }
    let [batch, _] = usable_batches(subject)?;
    let envs = batch.envs();
    let only_last = (0..envs).map(|env| env + 1 == envs).collect();
    let half_way_masks = [even_envs(envs), only_last, vec![false; envs]];
    let late_masks = [vec![true; envs]];
    let restored_half_way =
        reset_before(subject, batch, subject.schedule.steps / 2, &half_way_masks)?;
    let restored_late = reset_before(subject, batch, subject.schedule.late_step(), &late_masks)?;

    for (param, value) in subject.unit().params().filter(|(param, _)| param.dynamic) {
        if let Some(other) = another(param, value) {
            reset_after_change(subject, batch, &param.name, other)?;
        }
    }

    let restored = restored_half_way.max(restored_late);
    let masks = half_way_masks.len() + late_masks.len();
    let note = format!("{} restored under {masks} masks", counted(restored, "env"));
    let mut pass = Pass::new(note).with_count("envs", restored).with_count("masks", masks);
    if let Some(long) = long_variant(subject)? {
        let longest = judge_long_runs(subject, &long)?;
        pass = note_long_run(subject, pass, longest.batch.envs(), longest.future)?;
    }
    if restored == 0 {
        skip!("no env's result depended on its history");
    }
    Ok(pass)
}

/// Judges resets that have a long history or a long future, and gives the longest.
fn judge_long_runs(subject: &Subject<'_>, long: &Subject<'_>) -> Result<Restart, Finding> {
    if subject.declaration().is_environment {
        let longest = Restart::at_first_end(subject, long, 0)?;
        let shortest = Restart::at_first_end(subject, long, long.envs() - 1)?;
        // What a second episode leaves behind is unlike what the reset makes of the first seed.
        let second_episode = longest.history + longest.history.div_ceil(2);
        let history = second_episode.min(finished_drive(subject)?.steps);
        // What the best plays have used up shows only if they are taken again.
        let in_second_episode = Restart { history, repeats_actions: true, ..longest.clone() };
        let mut restarts = vec![&longest, &shortest, &in_second_episode];
        restarts.dedup();
        for restart in restarts {
            restart.expect_fresh(long, Way::Reset, NOT_FRESH)?;
        }
        judge_many_seeds(subject)?;
        return Ok(longest);
    }
    let mut restart = Restart::after_a_long_run(long);
    restart.expect_fresh(long, Way::Reset, NOT_FRESH)?;
    if restart.leaves_a_trace(long)? {
        restart.future = STEPS_AFTER_A_TRACE;
        restart.expect_fresh(long, Way::Reset, NOT_FRESH)?;
    }
    Ok(restart)
}

/// Resets an environment after a few steps. What that leaves behind may show only for some seeds.
fn judge_many_seeds(subject: &Subject<'_>) -> Result<(), Finding> {
    if subject.effort != Effort::Full {
        return Ok(());
    }
    let seeds = Batch::consecutive(subject.batches()[0].seeds()[0], MANY_SEEDS);
    for part in seeds.seeds().chunks(subject.envs()) {
        let batch = Batch::by_seed(part.iter().copied());
        let restart =
            Restart { batch, history: FEW_STEPS, future: FEW_STEPS, repeats_actions: false };
        restart.expect_fresh(subject, Way::Reset, NOT_FRESH)?;
    }
    Ok(())
}

/// Judges a reset before `step` under each of `masks`. Gives the number of envs to which a reset
/// there makes a difference.
fn reset_before(
    subject: &Subject<'_>,
    batch: &Batch,
    step: usize,
    masks: &[Vec<bool>],
) -> Result<usize, Finding> {
    let history = Script::start().unseen(0..step);
    let finish = |script: Script| script.look().steps(step..subject.schedule.steps);
    let kept = played(subject, batch, finish(history.clone()))?;
    let fresh = played(subject, batch, finish(Script::start()))?;
    for mask in masks {
        let script = finish(history.clone().then(Move::Reset(mask.clone())));
        let got = Player::blocking(subject, batch)?.play(&script)?;
        subject.expect_same(&got, &kept, selected(mask, false), DISTURBED)?;
        subject.expect_same(&got, &fresh, selected(mask, true), NOT_FRESH)?;
    }
    let envs = 0..batch.envs();
    Ok(envs.filter(|&env| fresh.snapshot.digest(env) != kept.snapshot.digest(env)).count())
}

/// Fails if a reset disturbs the other envs just after the dynamic `param` is set to `value`.
fn reset_after_change(
    subject: &Subject<'_>,
    batch: &Batch,
    param: &str,
    value: f64,
) -> Result<(), Finding> {
    let history = Script::start().unseen(0..1).then(Move::Set(param.to_owned(), value));
    let kept = played(subject, batch, history.clone().steps(1..3))?;
    let mask = even_envs(batch.envs());
    let script = history.then(Move::Reset(mask.clone())).steps(1..3);
    let got = Player::blocking(subject, batch)?.play(&script)?;
    subject.expect_same(&got, &kept, selected(&mask, false), DISTURBED)
}
