//! Checks that an environment's episodes end, and that new ones start.

use crate::probes::episodes::Episodes;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.episodes", run)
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

fn run(subject: &Subject<'_>) -> Judgement {
    let episodes = Episodes::of(subject)?;
    if let Some(finding) = &episodes.bad_episode {
        return Err(finding.clone());
    }
    let steps = episodes.steps;
    let ended = episodes.lengths.iter().flatten().count();
    let summary = format!("{} ended in {}", counted(ended, "episode"), counted(steps, "step"));

    if !(0..subject.envs()).any(|env| episodes.has_restarted(env)) {
        let reason = format!(
            "{summary}, and no env got through two: see that `terminal` is ever set, or allow \
             more steps"
        );
        return Err(Finding::Skip(reason).with_count("episodes", ended).with_count("steps", steps));
    }
    let longest = episodes.lengths.iter().flatten().copied().max().unwrap_or(0);
    Ok(Pass::new(format!("{summary}, the longest after {longest}"))
        .with_count("episodes", ended)
        .with_count("steps", steps)
        .with_count("longest_episode", longest))
}
