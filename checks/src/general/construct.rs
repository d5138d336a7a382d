use scrutineer_host::Generation;

use crate::probes::poison::Poison;
use crate::subject::reseed;
use crate::{Check, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("construct", run)
        .prerequisite()
        .rule("The plugin builds, generates and drops without an error or a panic.")
        .method(
            "One instance generates both batches, regenerates, generates into poisoned outputs \
             and is dropped. Unless this passes, the other checks are not run.",
        )
        .cure("Mend the line that the message names. To decline a setting, return `Error::refuse`.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [first, second, regenerated] = subject.judged_batches();
    let mut program = subject.program_on(&subject.late_device()?, first)?;
    subject.step(&mut program, first, Generation::REPEAT)?;
    reseed(&mut program, second)?;
    subject.step(&mut program, second, Generation::REPEAT)?;
    reseed(&mut program, first)?;
    subject.step(&mut program, regenerated, Generation::ADVANCE)?;
    let channels = subject.step_over(Poison::First, &mut program, regenerated)?.layouts().count();
    program.close()?;
    Ok(format!("{} for {}", counted(channels, "channel"), counted(subject.envs(), "env")))
}
