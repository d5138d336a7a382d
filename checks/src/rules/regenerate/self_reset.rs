//! The check `regenerate.self_reset`: a component that reads `generation` needs no reset.

use crate::probes::compare::same_envs;
use crate::probes::course::SelfReset;
use crate::registry::{Check, Judgement, Pass};
use crate::rules::{Units, is_component};
use crate::subject::Subject;
use crate::subject::course::player::Player;

/// The script of a [`SelfReset`] regenerates the even envs, and later all.
const REGENERATIONS: usize = 2;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("regenerate.self_reset", run)
        .only_for(is_component)
        .rule(
            "A stateful component that reads `generation` resets a regenerated env by itself, at \
             its next step.",
        )
        .method(
            "Regenerates the even envs and later all, once with a reset and once without. Each \
             later step must be the same.",
        )
        .reach("An env whose history matters, and two regenerations.")
        .cure(
            "Keep the generation that each env last saw. At the start of a step, do all that \
             `reset` does where it differs.",
        )
        .skipped(
            "When it is not stateful, does not declare `generation`, or no env's result depends \
             on its history.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let SelfReset { script, want } = SelfReset::of(subject)?;
    let got = Player::blocking(subject, want.snapshot.batch())?.play(&script)?;
    let situation = "with no reset, it differs from a run that has one";
    subject.expect_same(&got, &want, same_envs(&got), situation)?;
    let note = format!("{REGENERATIONS} regenerations need no reset");
    Ok(Pass::new(note).with_count("regenerations", REGENERATIONS))
}
