//! Checks that an environment's values are finite and within their ranges.

use crate::probes::episodes::Episodes;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.bounds", run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule(
            "An environment's observations and rewards are finite, and within their declared \
             ranges.",
        )
        .method(
            "Reads the observation after the first reset, and every field after each step of the \
             drive of `env.episodes`.",
        )
        .reach("Every step of that drive, with a valid env.")
        .cure(
            "Clamp the value, or declare the range that it really has. Look at the last step of \
             an episode.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let episodes = Episodes::of(subject)?;
    if let Some(finding) = &episodes.bad_value {
        return Err(finding.clone());
    }
    if episodes.valid_envs().next().is_none() && subject.effort != Effort::Soak {
        return Err(Finding::fell_short("no env of its drive is valid: try other seeds"));
    }
    let steps = episodes.steps;
    let envs = episodes.envs();
    let note = format!("{} of {}", counted(steps, "step"), counted(envs, "env"));
    Ok(Pass::new(note).with_count("steps", steps).with_count("envs", envs))
}
