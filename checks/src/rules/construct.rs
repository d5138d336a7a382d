//! Checks that a plugin can be built, run and dropped at all.

use scrutineer_host::Generation;
use scrutineer_host::device::Poison;

use crate::probes::batches::no_valid_env;
use crate::registry::{Check, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::run::{program_on, reseed, run_generation, run_over_poison};

/// The name of the check `construct`.
pub const NAME: &str = "construct";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .prerequisite()
        .in_soak(SoakRole::Runs)
        .by_results()
        .rule("The plugin builds, runs and drops without an error or a panic.")
        .method(
            "One instance generates both batches, regenerates, generates into poisoned outputs \
             and is dropped. A component is attached, bound, stepped, reset and regenerated. \
             Unless this passes, the other checks are not run, apart from one that is about its \
             fault in CUDA code.",
        )
        .reach(
            "Both batches, and a regeneration. For a component, a valid source and all of its \
             usual steps.",
        )
        .cure("Mend the line that the message names. To decline a setting, return `Error::refuse`.")
        .cure_in_c(
            "Mend the line that the message names. To decline a setting, return `SCR_REFUSED`, or \
             a reason from `configure`.",
        )
        .cure_in_python("Mend the line that the message names.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if subject.is_component() { run_component(subject) } else { run_program(subject) }
}

fn run_program(subject: &Subject<'_>) -> Judgement {
    let [first, second] = subject.batches();
    let mut program = program_on(subject, &subject.devices.late()?, first)?;
    run_generation(subject, &mut program, first, Generation::REPEAT)?;

    reseed(&mut program, second)?;
    run_generation(subject, &mut program, second, Generation::REPEAT)?;

    let regenerated = first.at_epoch(1);
    reseed(&mut program, first)?;
    run_generation(subject, &mut program, &regenerated, Generation::ADVANCE)?;
    let result = run_over_poison(subject, Poison::First, &mut program, &regenerated)?;
    program.close()?;

    let channels = result.layouts().count();
    let envs = subject.envs();
    let note = format!("{} for {}", counted(channels, "channel"), counted(envs, "env"));
    Ok(Pass::new(note).with_count("channels", channels).with_count("envs", envs))
}

fn run_component(subject: &Subject<'_>) -> Judgement {
    let source = &subject.upstream.fixture.recording;
    if source.valid_envs().next().is_none() {
        return Err(no_valid_env(subject));
    }
    let mut fields = 0;
    for batch in subject.batches() {
        let mut player = Player::new(subject, &subject.devices.late()?, &batch.into())?;
        let result = player.play(&player.usual_script())?;
        fields = result.layouts().count();
        player.course.close()?;
    }

    let envs = subject.envs();
    let steps = subject.schedule.steps;
    let note = format!(
        "{} for {}, over {}",
        counted(fields, "field"),
        counted(envs, "env"),
        counted(steps, "step")
    );
    Ok(Pass::new(note)
        .with_count("fields", fields)
        .with_count("envs", envs)
        .with_count("steps", steps))
}
