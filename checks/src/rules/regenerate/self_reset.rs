use crate::probes::compare::same_envs;
use crate::probes::course::SelfReset;
use crate::registry::{Check, Outcome};
use crate::rules::{Units, is_component};
use crate::subject::Subject;
use crate::subject::course::player::Player;

pub(crate) fn check() -> Check<Units> {
    Check::new("regenerate.self_reset", run)
        .only_for(is_component)
        .rule(
            "A stateful component that reads `generation` resets a regenerated env by itself, at \
             its next step.",
        )
        .method(
            "Regenerates the even envs and later all, once with a reset and once without. Each \
             later step must be the same.",
        )
        .cure(
            "Keep the generation that each env last saw. At the start of a step, do all that \
             `reset` does where it differs.",
        )
        .skipped(
            "When it is not stateful, does not declare `generation`, or no env's result depends \
             on its history.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let SelfReset { script, want } = SelfReset::of(subject)?;
    let got = Player::blocking(subject, want.snapshot.batch())?.play(&script)?;
    subject.expect_same(
        &got,
        &want,
        same_envs(&got),
        "with no reset, it differs from a run that has one",
    )?;
    Ok("2 regenerations need no reset".to_owned())
}
