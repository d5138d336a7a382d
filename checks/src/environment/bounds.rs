use crate::check::fail;
use crate::{Check, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("env.bounds", run)
        .only_for(|plugin| plugin.is_environment)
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
    let run = subject.episodes()?;
    if let Some(stray) = &run.stray {
        fail!("{stray}");
    }
    Ok(format!("{} of {}", counted(run.steps, "step"), counted(subject.envs(), "env")))
}
