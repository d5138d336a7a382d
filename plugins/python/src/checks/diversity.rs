//! Checks that the episodes and the sub-envs of one seed differ as much as seeds do.

use scrutineer::checks::internal::{Rate, SIGNIFICANCE};
use scrutineer::checks::{Judgement, Pass};
use scrutineer::{Check, Finding, Subject};

use super::{blaming, call_for_seed, is_python_env, seed_at};
use crate::loaded::Loaded;
use crate::player::NO_WATCH;

const SEEDS: u64 = 96;
/// A vector gives its sub-envs the seeds that follow its own.
const SEED_GAP: u64 = 1_009;
const EPISODES: usize = 3;
const STEPS: usize = 6;

/// For one seed, a digest of the start of each episode in each sub-env.
type Openings = Vec<Vec<u32>>;

pub(super) fn check() -> Check {
    Check::with_evidence("diversity", run)
        .only_for(is_python_env)
        .lengthy()
        .rule(
            "If seeds make episodes differ, then so do the resets that follow with no seed, and \
             the sub-envs of a vector differ from each other.",
        )
        .method(
            "Takes the same 6 actions after a reset with a seed, and after two more with none. It \
             fails if such starts are equal more often than those of other seeds, at p < 1e-9.",
        )
        .reach("96 seeds.")
        .cure(
            "Seed the generator only when `seed` is not None, and do not keep the seed for later. \
             In a vector, give each sub-env a seed of its own, such as `seed + i`.",
        )
        .skipped("When most seeds start alike.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let all = openings(subject)?;
    let of_two_seeds = |episode: usize| -> Rate {
        all.chunks(2).map(|pair| pair[0][episode][0] == pair[1][episode][0]).collect()
    };
    let of_one_seed = |is_same: &dyn Fn(&Openings) -> bool| all.iter().map(is_same).collect();
    let control = of_two_seeds(0);
    let suspects: [(&str, Rate); 4] = [
        (
            "two sub-envs start alike",
            of_one_seed(&|seed| seed[0].len() > 1 && seed[0][0] == seed[0][1]),
        ),
        (
            "a reset with no seed repeats the episode of the seed",
            of_one_seed(&|seed| seed[0][0] == seed[1][0]),
        ),
        (
            "two resets with no seed give the same episode",
            of_one_seed(&|seed| seed[1][0] == seed[2][0]),
        ),
        ("a reset with no seed gives the same episode after any seed", of_two_seeds(1)),
    ];
    for (fault, rate) in suspects {
        if rate.chance_given(control) < SIGNIFICANCE {
            let message = format!("{fault} in {rate} trials, but only {control} pairs of seeds do");
            return Err(blaming(Finding::Fail(message), "reset"));
        }
    }
    // Even a fault in every trial would not show.
    let always = Rate { hits: all.len(), trials: all.len() };
    if always.chance_given(control) >= SIGNIFICANCE {
        let reason = format!("too little entropy: {control} pairs of seeds start alike");
        return Err(Finding::unobserved(reason));
    }
    let note = format!("{EPISODES} episodes of {SEEDS} seeds");
    Ok(Pass::new(note).with_count("seeds", all.len()).with_count("collisions", control.hits))
}

fn openings(subject: &Subject<'_>) -> Result<Vec<Openings>, Finding> {
    let loaded = Loaded::get();
    let player = loaded.open(NO_WATCH)?;
    let of_seed = |index: u64| {
        let seed = seed_at(subject, index * SEED_GAP);
        let arguments = (&player.0, seed, EPISODES, STEPS);
        call_for_seed(seed, |py| {
            loaded.subject.call_method1(py, "openings", arguments)?.extract(py)
        })
    };
    (0..SEEDS).map(of_seed).collect()
}
