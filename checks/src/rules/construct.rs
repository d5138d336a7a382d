use scrutineer_host::Generation;
use scrutineer_host::device::Poison;

use crate::registry::{Check, Finding, Outcome, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::run::{program_on, reseed, run_generation, run_over_poison};

/// The name of the check `construct`.
pub const NAME: &str = "construct";

pub(crate) fn check() -> Check<Units> {
    Check::new(NAME, run)
        .prerequisite()
        .in_soak(SoakRole::Runs)
        .rule("The plugin builds, runs and drops without an error or a panic.")
        .method(
            "One instance generates both batches, regenerates, generates into poisoned outputs \
             and is dropped. A component is attached, bound, stepped, reset and regenerated. \
             Unless this passes, the other checks are not run.",
        )
        .cure("Mend the line that the message names. To decline a setting, return `Error::refuse`.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if subject.is_component() {
        return of_component(subject);
    }
    let [first, second] = subject.batches();
    let regenerated = &first.at_epoch(1);
    let mut program = program_on(subject, &subject.devices.late()?, first)?;
    run_generation(subject, &mut program, first, Generation::REPEAT)?;
    reseed(&mut program, second)?;
    run_generation(subject, &mut program, second, Generation::REPEAT)?;
    reseed(&mut program, first)?;
    run_generation(subject, &mut program, regenerated, Generation::ADVANCE)?;
    let channels =
        run_over_poison(subject, Poison::First, &mut program, regenerated)?.layouts().count();
    program.close()?;
    Ok(format!("{} for {}", counted(channels, "channel"), counted(subject.envs(), "env")))
}

fn of_component(subject: &Subject<'_>) -> Outcome {
    let recording = &subject.upstream.fixture.recording;
    if recording.valid_envs().next().is_none() {
        let cure = "use more envs, or other seeds or parameters";
        return Err(Finding::Error(format!(
            "its source has no valid env, so nothing can be judged: {cure}"
        )));
    }
    let mut fields = 0;
    for batch in subject.batches() {
        let mut player = Player::new(subject, &subject.devices.late()?, &batch.into())?;
        fields = player.play(&player.usual_script())?.layouts().count();
        player.course.close()?;
    }
    let (envs, steps) = (counted(subject.envs(), "env"), counted(subject.schedule.steps, "step"));
    Ok(format!("{} for {envs}, over {steps}", counted(fields, "field")))
}
