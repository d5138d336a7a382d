use scrutineer_host::Generation;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, find_difference, matches_baseline, require_repeatable, same_envs,
};
use crate::registry::{Check, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::run::{reseed, run_generation};

/// Each of these needs a fresh instance.
const MOST_STEPS: usize = 8;

pub(crate) fn check() -> Check<Units> {
    Check::new("statelessness", run)
        .rule(
            "A generation, or the step of a component that is not declared stateful, does not \
             depend on those before it.",
        )
        .method(
            "One instance generates a batch twice, then the other batch, then the first again. \
             Each must equal what a fresh instance gives. Steps along a component's run must each \
             equal the first step of a fresh instance that is attached beside it.",
        )
        .cure(
            "Write scratch and outputs before reading or adding to them. Keep no counter or \
             random generator between calls, and read the seeds in a kernel, not during `build`. \
             Declare a component that needs state `stateful`.",
        )
        .skipped("When a component is declared stateful, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if subject.is_component() {
        return of_component(subject);
    }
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
        let situation = match matches_baseline(&got, &previous) {
            true => format!("{call} still gives the old batch"),
            false => format!("{call} differs from a fresh instance"),
        };
        previous = subject.baseline(batch)?;
        subject.expect_same(&got, &previous, same_envs(&got), &situation)?;
    }
    Ok(format!("{} calls match fresh instances", calls.len()))
}

fn of_component(subject: &Subject<'_>) -> Outcome {
    if subject.declaration().stateful {
        skip!("declared stateful: see `reset.exact`");
    }
    let ([batch, _], steps) = (usable_batches(subject)?, subject.schedule.steps);
    let mut player = Player::blocking(subject, batch)?;
    player.play(&Script::start())?;
    let (mut next, mut compared) = (0, 0);
    for step in (1..steps).rev().step_by(steps.div_ceil(MOST_STEPS)).rev() {
        player.play(&Script::default().unseen(next..step))?;
        let [got, want] = player.step_beside_a_fresh_one(step)?;
        if let Some(difference) = find_difference(subject, &got, &want, same_envs(&got))? {
            require_repeatable(subject, &*subject.baseline(batch)?, REPEATS_BEFORE_BLAME)?;
            return Err(difference.headed("a later step differs from a fresh instance's first"));
        }
        (next, compared) = (step + 1, compared + 1);
    }
    Ok(format!("{} match fresh instances", counted(compared, "step")))
}
