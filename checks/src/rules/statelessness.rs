//! The check `statelessness`: a call does not depend on the calls before it.

use scrutineer_host::Generation;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, find_difference, matches_baseline, require_repeatable, same_envs,
};
use crate::probes::long_runs::{COMPONENT_STEPS, long_variant, note_long_run};
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::{Units, is_generator};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::run::{reseed, run_generation};

/// Few of a component's steps are compared, since each needs a fresh instance.
const MAX_COMPARED_STEPS: usize = 8;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("statelessness", run)
        .by_results_of(is_generator)
        .rule(
            "A generation, or the step of a component that is not declared stateful, does not \
             depend on those before it.",
        )
        .method(
            "One instance generates a batch twice, then the other batch, then the first again. \
             Each must equal what a fresh instance gives. Steps along a component's run must each \
             equal the first step of a fresh instance that is attached beside it.",
        )
        .reach("A valid env. For a component, also a step that follows 1,024 others.")
        .cure(
            "Write scratch and outputs before reading or adding to them. Keep no counter or \
             random generator between calls, and read the seeds in a kernel, not during `build`. \
             Declare a component that needs state `stateful`.",
        )
        .cure_in_c(
            "Write scratch and outputs before reading or adding to them, as with a `fill`. Keep \
             no counter or random generator between calls, and read the seeds in a kernel, not \
             during `build`. Give a component that needs state the flag `SCR_STATEFUL`.",
        )
        .cure_in_python(
            "Make a new generator and new arrays in each call. Keep nothing in a global or a \
             default argument, and do not change what a cache gives.",
        )
        .skipped("When a component is declared stateful.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if subject.is_component() { judge_component(subject) } else { judge_program(subject) }
}

/// Judges a generator or a stage.
fn judge_program(subject: &Subject<'_>) -> Judgement {
    let [first, second] = usable_batches(subject)?;
    let mut program = subject.program(first)?;
    let mut previous = subject.baseline(first)?;
    let calls = [
        (first, "the first call"),
        (first, "a second call with the same seeds"),
        (second, "the call after a reseed"),
        (first, "the call after reseeding back"),
    ];
    for (batch, call) in calls {
        reseed(&mut program, batch)?;
        let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
        let situation = if matches_baseline(&got, &previous) {
            format!("{call} still gives the old batch")
        } else {
            format!("{call} differs from a fresh instance")
        };
        let want = subject.baseline(batch)?;
        subject.expect_same(&got, &want, same_envs(&got), &situation)?;
        previous = want;
    }
    let note = format!("{} calls match fresh instances", calls.len());
    Ok(Pass::new(note).with_count("calls", calls.len()))
}

fn judge_component(subject: &Subject<'_>) -> Judgement {
    if subject.declaration().stateful {
        skip!("declared stateful: see `reset.exact`");
    }
    let [batch, _] = usable_batches(subject)?;
    let steps = compared_steps(subject.schedule.steps);
    expect_like_first_steps(subject, batch, &steps)?;
    let note = format!("{} match fresh instances", counted(steps.len(), "step"));
    let pass = Pass::new(note).with_count("steps", steps.len());

    let Some(long) = long_variant(subject)? else { return Ok(pass) };
    expect_like_first_steps(&long, &long.batches()[0], &[COMPONENT_STEPS])?;
    note_long_run(subject, pass, long.envs(), COMPONENT_STEPS)
}

/// Fails unless each of `steps`, which must rise, equals the first step of a fresh instance.
fn expect_like_first_steps(
    subject: &Subject<'_>,
    batch: &Batch,
    steps: &[usize],
) -> Result<(), Finding> {
    let mut player = Player::blocking(subject, batch)?;
    player.play(&Script::start())?;
    let mut next_step = 0;
    for &step in steps {
        player.play(&Script::default().unseen(next_step..step))?;
        let [got, want] = player.step_beside_a_fresh_one(step)?;
        if let Some(difference) = find_difference(subject, &got, &want, same_envs(&got))? {
            let baseline = subject.baseline(batch)?;
            require_repeatable(subject, &baseline, REPEATS_BEFORE_BLAME)?;
            return Err(difference.headed("a later step differs from a fresh instance's first"));
        }
        next_step = step + 1;
    }
    Ok(())
}

/// Evenly spaced steps of a run of `steps` steps, with the last but without the first.
fn compared_steps(steps: usize) -> Vec<usize> {
    let stride = steps.div_ceil(MAX_COMPARED_STEPS);
    (1..steps).rev().step_by(stride).rev().collect()
}
