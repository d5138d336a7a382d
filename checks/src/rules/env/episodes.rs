use crate::probes::episodes::Episodes;
use crate::registry::{Check, Outcome, SoakRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("env.episodes", run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .rule(
            "Episodes end within their declared limit, and the step after an end starts a new \
             one.",
        )
        .method(
            "Takes random actions until every env has ended two episodes and twice the limit has \
             passed: for at most `--steps`, or else 10,000 steps, or 1,000 if no limit is \
             declared. A later episode may take one step more, in which to reset. 256 ends in a \
             row after longer episodes mean that no new one has started.",
        )
        .cure(
            "Set the terminal flag when time runs out too, and start the clock again in each \
             episode. Declare `resets_itself` only if `step` does.",
        )
        .skipped("When no env ends a second episode within those steps.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let run = Episodes::of(subject)?;
    if let Some(finding) = &run.bad_episode {
        return Err(finding.clone());
    }
    let lengths = run.lengths.iter().flatten();
    let ended = format!(
        "{} ended in {}",
        counted(lengths.clone().count(), "episode"),
        counted(run.steps, "step")
    );
    if !(0..subject.envs()).any(|env| run.has_restarted(env)) {
        skip!(
            "{ended}, and no env got through two: see that `terminal` is ever set, or allow more steps"
        );
    }
    Ok(format!("{ended}, the longest after {}", lengths.max().unwrap_or(&0)))
}
