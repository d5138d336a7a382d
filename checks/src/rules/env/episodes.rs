//! Checks that an environment's episodes end, and that new ones start.

use crate::probes::episodes::{Episodes, MAX_LIMIT, reachable_limit};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.episodes", run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .rule(
            "Episodes end within their declared limit, and the step after an end starts a new \
             one.",
        )
        .method(
            "Drives the first batch with random actions. A later episode may take one step more \
             than the limit, in which to reset. 256 ends in a row after longer episodes mean that \
             no new one has started.",
        )
        .reach(
            "Two episodes of every env, twice the declared limit, and at least 1,000 steps. With \
             no limit, it stops at 10,000 steps. `--steps` sets the most steps, and a limit above \
             1,000,000 needs it.",
        )
        .cure(
            "Set the terminal flag when time runs out too, and start the clock again in each \
             episode. Declare `resets_itself` only if `step` does.",
        )
        .skipped(
            "When no env ends a second episode, and either no limit is declared or the run was \
             narrowed.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let episodes = Episodes::of(subject)?;
    if let Some(finding) = &episodes.bad_episode {
        return Err(finding.clone());
    }
    let steps = episodes.steps;
    let ended = episodes.ended();
    let summary = format!("{} ended in {}", counted(ended, "episode"), counted(steps, "step"));

    if let Some(limit) = subject.declaration().max_steps
        && reachable_limit(subject).is_none()
        && subject.effort != Effort::Quick
    {
        let reason = format!(
            "{summary}, short of the declared limit of {limit} steps, since a drive gets to no \
             limit above {MAX_LIMIT}: give the most steps with `--steps`, or declare no limit"
        );
        return Err(Finding::fell_short(reason).with_count("steps", steps));
    }
    if !(0..episodes.envs()).any(|env| episodes.has_restarted(env)) {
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
