use super::is_component;
use crate::check::skip;
use crate::probes::compare::selected;
use crate::probes::course::{Move, Script};
use crate::probes::settings::another;
use crate::probes::trace::alternating;
use crate::{Batch, Check, Finding, Outcome, Subject, Units, counted};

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
    subject.past_an_end(subject.declaration().max_steps.unwrap_or(0) as usize, run)
}

fn run(subject: &Subject<'_>) -> Outcome {
    if !subject.declaration().stateful {
        skip!("not declared stateful");
    }
    let [batch, _] = subject.usable_batches()?;
    let (envs, half) = (batch.envs(), subject.steps / 2);
    let last = (0..envs).map(|env| env + 1 == envs).collect();
    let changed = reset_at(subject, batch, half, &[alternating(envs), last, vec![false; envs]])?;
    let changed = changed.max(reset_at(subject, batch, subject.late_step(), &[vec![true; envs]])?);
    for (param, value) in subject.unit().params().filter(|(param, _)| param.dynamic) {
        let Some(other) = another(param, value) else { continue };
        let (history, mask) = (
            Script::start().unseen(0..1).then(Move::Set(param.name.clone(), other)),
            alternating(envs),
        );
        let kept = subject.played(batch, history.clone().steps(1..3))?;
        let got =
            subject.player(batch)?.play(&history.then(Move::Reset(mask.clone())).steps(1..3))?;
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
    let (history, after) = (Script::start().unseen(0..step), step..subject.steps);
    let kept = subject.played(batch, history.clone().look().steps(after.clone()))?;
    let fresh = subject.played(batch, Script::start().look().steps(after.clone()))?;
    for mask in masks {
        let script = history.clone().then(Move::Reset(mask.clone())).look().steps(after.clone());
        let got = subject.player(batch)?.play(&script)?;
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
