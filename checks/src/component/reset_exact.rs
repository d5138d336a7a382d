use super::is_component;
use crate::check::skip;
use crate::probes::compare::selected;
use crate::probes::course::{Move, Script};
use crate::probes::trace::alternating;
use crate::{Check, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("reset.exact", run)
        .only_for(is_component)
        .rule(
            "After a reset, the selected envs are as in a fresh instance, and the others as if \
             there had been none.",
        )
        .method(
            "Resets half way through the steps: the even envs, only the last, all, and none. The \
             result is compared straight after the reset and at each later step.",
        )
        .cure(
            "In `reset`, write all state and every field that a step writes, for the selected \
             envs and no others. Look for a warm start, a previous position or a value derived \
             from the state.",
        )
        .skipped("When it is not declared stateful, or a reset would change nothing.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if !subject.declaration().stateful {
        skip!("not declared stateful");
    }
    let ([batch, _], [before, after]) = (subject.usable_batches()?, subject.halves());
    let (envs, history) = (batch.envs(), Script::start().unseen(before));
    let kept = subject.played(batch, history.clone().look().steps(after.clone()))?;
    let fresh = subject.played(batch, Script::start().look().steps(after.clone()))?;
    let last = (0..envs).map(|env| env + 1 == envs).collect();
    for mask in [alternating(envs), last, vec![true; envs], vec![false; envs]] {
        let script = history.clone().then(Move::Reset(mask.clone())).look().steps(after.clone());
        let got = subject.player(batch)?.play(&script)?;
        subject.expect_same(
            &got,
            &kept,
            selected(&mask, false),
            "envs that were not selected were disturbed",
        )?;
        subject.expect_same(
            &got,
            &fresh,
            selected(&mask, true),
            "envs that were reset differ from a fresh instance",
        )?;
    }
    match (0..envs).filter(|&env| fresh.snapshot.digest(env) != kept.snapshot.digest(env)).count() {
        0 => skip!("no env's result depended on its history"),
        changed => Ok(format!("{} restored under 4 masks", counted(changed, "env"))),
    }
}
