use crate::probes::episodes::Episodes;
use crate::registry::{Check, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("env.bounds", run)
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
        .cure(
            "Clamp the value, or declare the range that it really has. Look at the last step of \
             an episode.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let run = Episodes::of(subject)?;
    if let Some(finding) = &run.bad_value {
        return Err(finding.clone());
    }
    Ok(format!("{} of {}", counted(run.steps, "step"), counted(subject.envs(), "env")))
}
