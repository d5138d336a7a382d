//! The check `seeds.edges`: extreme seeds work like any other, and each bit of a seed counts.

mod bits;
mod space;
mod stuck;

use std::collections::HashSet;

use crate::probes::batches::usable_batches;
use crate::probes::episodes::by_seed_alone;
use crate::probes::long_runs::steps_past_an_end;
use crate::registry::{Check, Finding, Judgement};
use crate::rules::sweep_checks::SweepChecks;
use crate::rules::{Units, follows_its_seed, is_generator};
use crate::skip;
use crate::subject::Subject;
use bits::Flipper;
use space::{SeedSpace, at_seed};

/// So many seeds make 2e9 pairs, so a collision that none of them has is no chance.
const DISTINCT_SEEDS: usize = 1 << 16;
/// The search for a collision starts with so many seeds, and doubles them until it finds one.
const FIRST_ROUND: usize = 64;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("seeds.edges", run)
        .only_for(follows_its_seed)
        .by_results_of(is_generator)
        .rule(
            "The least and the greatest seed work like any other, and every bit of a seed counts.",
        )
        .method(
            "Holds 0, the greatest seed and others at the edges of types to the rules of values. \
             0 may give what 1 or the greatest gives only if two of 65,536 other seeds agree too. \
             An array of such a seed may be all but constant only if one of 8,192 others is too. \
             Then flips each high bit of one seed, and the lowest of a large one. If an output \
             stays the same, it compares 96 such pairs with 96 unrelated ones, and fails at p < \
             1e-9.",
        )
        .reach("The six edge seeds, and each flip on a valid seed.")
        .cure(
            "Use all 64 bits, as `Rng::new` does. For a generator that takes 32, use \
             `seed32(seed)` in place of a cast, or declare `seed_bits(32)`. Wrap any arithmetic \
             on seeds, and mix a seed instead of replacing 0 with 1. A xorshift that starts at 0 \
             stays there.",
        )
        .cure_in_c(
            "Keep the seed in a `uint64_t`. For a generator that takes 32 bits, mix the two \
             halves in place of a cast, or give `seed_bits`. Mix a seed instead of replacing 0 \
             with 1. A xorshift that starts at 0 stays there.",
        )
        .cure_in_python(
            "Give the whole seed to `np.random.default_rng`, or pass `seed_bits`. Write `if seed \
             is not None`, since `if seed` and `seed or 1` lose the seed 0.",
        )
        .skipped(
            "When the plugin is declared unseeded, or unrelated seeds collide too often to tell.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    by_seed_alone(subject, steps_past_an_end(subject), judge)
}

fn judge(subject: &Subject<'_>) -> Judgement {
    let plugin = subject.declaration();
    if !plugin.seeded {
        skip!("declared unseeded");
    }
    let [batch, _] = usable_batches(subject)?;
    let valid_env = subject.baseline(batch)?.snapshot.valid_envs().next().unwrap_or(0);
    let space = SeedSpace { bits: plugin.seed_bits, sample: batch.samples()[valid_env] };

    let edges = [0, 1, i32::MAX as u64 + 1, u32::MAX.into(), space.top_bit(), space.greatest()];
    let at_edges = subject.brief(subject.unit().clone(), space.batch(edges));
    if let Some(failure) = SweepChecks::of_values(subject).first_broken(&at_edges) {
        return Err(failure);
    }
    subject.effort.require_large_batches()?;
    expect_own_output_for_0(subject, &at_edges, space)?;
    stuck::expect_none_stuck(&at_edges, space)?;
    Flipper::new(subject, space).judge(batch.seeds()[valid_env])
}

/// Fails if seed 0 gives what 1 or the greatest seed gives, and that cannot be chance. In the batch
/// of `at_edges`, those are the first, the second and the last env.
fn expect_own_output_for_0(
    subject: &Subject<'_>,
    at_edges: &Subject<'_>,
    space: SeedSpace,
) -> Result<(), Finding> {
    let edges = &at_edges.batches()[0];
    let baseline = at_edges.baseline(edges)?;
    let Some(digest_of_0) = baseline.snapshot.digest(0) else { return Ok(()) };
    for env in [1, edges.envs() - 1] {
        if baseline.snapshot.digest(env) != Some(digest_of_0) {
            continue;
        }
        // An environment's run at the edges is brief, so the pair is taken as far as the others.
        let other = edges.seeds()[env];
        let pair = space.digests(subject, [0, other])?;
        if pair[0] == pair[1] && never_collide(subject, space)? {
            let message = format!(
                "seeds 0 and {other} give one output, but no two of {DISTINCT_SEEDS} other seeds do"
            );
            return Err(Finding::Fail(message).at(at_seed(0)).with_count("seeds", DISTINCT_SEEDS));
        }
    }
    Ok(())
}

/// Whether so many seeds give outputs of their own that no collision can be chance.
fn never_collide(subject: &Subject<'_>, space: SeedSpace) -> Result<bool, Finding> {
    let mut digests = HashSet::new();
    let mut tried = 0;
    while tried < DISTINCT_SEEDS {
        let round = tried.max(FIRST_ROUND);
        let seeds = (2 + tried as u64..).take(round);
        for digest in space.digests(subject, seeds)?.into_iter().flatten() {
            if !digests.insert(digest) {
                return Ok(false);
            }
        }
        tried += round;
    }
    Ok(true)
}
