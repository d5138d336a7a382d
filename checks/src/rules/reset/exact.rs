use crate::probes::batches::{even_envs, usable_batches};
use crate::probes::compare::selected;
use crate::probes::course::played;
use crate::probes::episodes::past_an_end;
use crate::probes::settings::another;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};

const DISTURBED: &str = "envs that were not selected were disturbed";

pub(crate) fn check() -> Check<Units> {
    Check::new("reset.exact", past_the_limit)
        .only_for(is_component)
        .rule(
            "After a reset, the selected envs are as in a fresh instance, and the others as if \
             there had been none.",
        )
        .method(
            "Resets the even envs, only the last, and none half way through the steps, all near \
             their end, and some after a change of each dynamic parameter. The result is compared \
             straight after the reset and at each later step.",
        )
        .cure(
            "In `reset`, write all state and every field that a step writes, for the selected \
             envs and no others. Look for a warm start, a previous position or a value derived \
             from the state. Components are reset before those that they read, so do not read \
             their results.",
        )
        .skipped("When it is not declared stateful, or a reset would change nothing.")
}

/// A clock that a reset leaves running shows only at the limit of an episode.
fn past_the_limit(subject: &Subject<'_>) -> Outcome {
    past_an_end(subject, subject.declaration().max_steps.unwrap_or(0) as usize, run)
}

fn run(subject: &Subject<'_>) -> Outcome {
    if !subject.declaration().stateful {
        skip!("not declared stateful");
    }
    let [batch, _] = usable_batches(subject)?;
    let (envs, half) = (batch.envs(), subject.schedule.steps / 2);
    let last = (0..envs).map(|env| env + 1 == envs).collect();
    let changed = reset_at(subject, batch, half, &[even_envs(envs), last, vec![false; envs]])?;
    let changed =
        changed.max(reset_at(subject, batch, subject.schedule.late_step(), &[vec![true; envs]])?);
    for (param, value) in subject.unit().params().filter(|(param, _)| param.dynamic) {
        let Some(other) = another(param, value) else { continue };
        let (history, mask) = (
            Script::start().unseen(0..1).then(Move::Set(param.name.clone(), other)),
            even_envs(envs),
        );
        let kept = played(subject, batch, history.clone().steps(1..3))?;
        let got = Player::blocking(subject, batch)?
            .play(&history.then(Move::Reset(mask.clone())).steps(1..3))?;
        subject.expect_same(&got, &kept, selected(&mask, false), DISTURBED)?;
    }
    if changed == 0 {
        skip!("no env's result depended on its history");
    }
    Ok(format!("{} restored under 4 masks", counted(changed, "env")))
}

/// Gives the number of envs to which a reset before `step` makes a difference.
fn reset_at(
    subject: &Subject<'_>,
    batch: &Batch,
    step: usize,
    masks: &[Vec<bool>],
) -> Result<usize, Finding> {
    let (history, after) = (Script::start().unseen(0..step), step..subject.schedule.steps);
    let kept = played(subject, batch, history.clone().look().steps(after.clone()))?;
    let fresh = played(subject, batch, Script::start().look().steps(after.clone()))?;
    for mask in masks {
        let script = history.clone().then(Move::Reset(mask.clone())).look().steps(after.clone());
        let got = Player::blocking(subject, batch)?.play(&script)?;
        subject.expect_same(&got, &kept, selected(mask, false), DISTURBED)?;
        subject.expect_same(
            &got,
            &fresh,
            selected(mask, true),
            "envs that were reset differ from a fresh instance",
        )?;
    }
    Ok((0..batch.envs())
        .filter(|&env| fresh.snapshot.digest(env) != kept.snapshot.digest(env))
        .count())
}
