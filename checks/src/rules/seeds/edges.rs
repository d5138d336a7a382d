//! The check `seeds.edges`: extreme seeds work like any other, and each bit of a seed counts.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::probes::batches::usable_batches;
use crate::probes::episodes::by_seed_alone;
use crate::probes::long_runs::steps_past_an_end;
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Check, Finding, Judgement, Location, Pass};
use crate::rules::sweep_checks::SweepChecks;
use crate::rules::{Units, follows_its_seed};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;

/// The check `diversity` covers the bits below this one.
const MIN_FLIPPED_BIT: u32 = 8;
/// The pairs of seeds from which a rate of collisions is taken.
const PAIRS: usize = 96;
/// Besides the first flip that may be lost, so many of the last are tested.
const MAX_LAST_SUSPECTS: usize = 2;
/// So many seeds make 2e9 pairs, so a collision that none of them has is no chance.
const DISTINCT_SEEDS: usize = 1 << 16;
/// The search for a collision generates so many seeds at a time.
const SEARCH_BATCH: usize = 96;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(10);

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("seeds.edges", run)
        .only_for(follows_its_seed)
        .rule(
            "The least and the greatest seed work like any other, and every bit of a seed counts.",
        )
        .method(
            "Holds 0, the greatest seed and others at the edges of types to the rules of values. \
             0 may give what 1 or the greatest gives only if two of 65,536 other seeds agree too. \
             Then flips each high bit of one seed, and the lowest of a large one. If an output \
             stays the same, it compares 96 such pairs with 96 unrelated ones, and fails at p < \
             1e-9.",
        )
        .cure(
            "Use all 64 bits, as `Rng::new` does. For a generator that takes 32, use \
             `seed32(seed)` in place of a cast, or declare `seed_bits(32)`. Wrap any arithmetic \
             on seeds, and mix a seed instead of replacing 0 with 1.",
        )
        .skipped(
            "When the plugin is declared unseeded, no env is valid, or unrelated seeds collide \
             too often to tell.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    by_seed_alone(subject, steps_past_an_end(subject, 0), judge)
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
    judge_bits(subject, space, batch, valid_env)
}

/// The seeds that a plugin takes.
#[derive(Clone, Copy)]
struct SeedSpace {
    bits: u32,
    /// The input sample that every env gets, so that envs differ only in their seeds.
    sample: usize,
}

/// A change of one bit of a seed.
#[derive(Clone, Copy)]
struct Flip {
    bit: u32,
    /// Whether the seed's top bit is set first.
    of_large_seed: bool,
}

impl SeedSpace {
    fn greatest(self) -> u64 {
        u64::MAX >> (u64::BITS - self.bits)
    }

    fn top_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// An env for each of `seeds`, cut to the plugin's bits.
    fn batch(self, seeds: impl IntoIterator<Item = u64>) -> Batch {
        let batch = Batch::new(seeds.into_iter().map(|seed| seed & self.greatest()));
        batch.with_samples(vec![self.sample; batch.envs()])
    }

    /// The flips of each high bit, and of the lowest bit of a large seed.
    fn flips(self) -> Vec<Flip> {
        let high_bits = MIN_FLIPPED_BIT..self.bits;
        let mut flips: Vec<_> = high_bits.map(|bit| Flip { bit, of_large_seed: false }).collect();
        // A seed that passes through a float loses its lowest bit only when it is large.
        flips.push(Flip { bit: 0, of_large_seed: true });
        flips
    }

    /// Two seeds that are made from `seed`, and differ only by `flip`.
    fn pair(self, seed: u64, flip: Flip) -> [u64; 2] {
        let seed = if flip.of_large_seed { seed | self.top_bit() } else { seed };
        let flipped = seed ^ (1 << flip.bit);
        [seed & self.greatest(), flipped & self.greatest()]
    }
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
        if baseline.snapshot.digest(env) == Some(digest_of_0) && never_collide(subject, space)? {
            let other = edges.seeds()[env];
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
    let mut seeds = 2..;
    let start = Instant::now();
    while digests.len() < DISTINCT_SEEDS {
        let snapshot = subject.generate(&space.batch(seeds.by_ref().take(SEARCH_BATCH)))?;
        for digest in (0..SEARCH_BATCH).filter_map(|env| snapshot.digest(env)) {
            if !digests.insert(digest) {
                return Ok(false);
            }
        }
        if start.elapsed() > MAX_SEARCH_TIME {
            skip!(
                "seed 0 gives what another edge does, and it takes too long to tell whether by \
                 chance"
            );
        }
    }
    Ok(true)
}

/// Flips bits of the seed of one valid env, and tests those that seem to change nothing.
fn judge_bits(subject: &Subject<'_>, space: SeedSpace, batch: &Batch, env: usize) -> Judgement {
    let subject = subject.fresh().on_all_cores();
    let seed = batch.seeds()[env];
    let flips = space.flips();
    let pairs: Vec<_> = flips.iter().map(|&flip| space.pair(seed, flip)).collect();
    let mut suspects = Vec::new();
    for (&flip, collides) in flips.iter().zip(collisions(&subject, space, &pairs)?) {
        if collides != Some(false) {
            suspects.push(flip);
        }
    }

    let mut note = format!("0, the greatest, and {} bits of {}", flips.len(), space.bits);
    if !suspects.is_empty() {
        let rng = ChaCha8Rng::seed_from_u64(batch.seeds()[0]);
        expect_equal_by_chance(&subject, space, &suspects, seed, rng)?;
        note += ", some equal by chance";
    }
    Ok(Pass::new(note).with_count("bits", flips.len()).with_count("seed_bits", space.bits as usize))
}

/// Fails if seeds that differ by one of `suspects` give one output far more often than unrelated
/// seeds do. The message makes its example from `example_seed`.
fn expect_equal_by_chance(
    subject: &Subject<'_>,
    space: SeedSpace,
    suspects: &[Flip],
    example_seed: u64,
    mut rng: ChaCha8Rng,
) -> Result<(), Finding> {
    let mut draw = || u64::from(rng.next_u32()) & space.greatest();
    let pairs: Vec<_> = (0..PAIRS).map(|_| [draw(), draw()]).collect();
    let unrelated = collision_rate(subject, space, &pairs)?;
    let add_unrelated = |finding: Finding| {
        finding
            .with_count("unrelated_pairs", unrelated.trials)
            .with_count("unrelated_collisions", unrelated.hits)
    };

    // Bits that are lost are nearly always the highest, so the first and the last suspects stand
    // for all.
    let start_of_last = suspects.len().saturating_sub(MAX_LAST_SUSPECTS).max(1);
    for &flip in suspects[..1].iter().chain(&suspects[start_of_last..]) {
        let pairs: Vec<_> = (0..PAIRS).map(|_| space.pair(draw(), flip)).collect();
        let flipped = collision_rate(subject, space, &pairs)?;
        // Any of a seed's bits might have been a suspect.
        if flipped.chance_given(unrelated) * f64::from(u64::BITS) < SIGNIFICANCE {
            let [one, other] = space.pair(example_seed, flip);
            let seeds = if flip.of_large_seed { "large seeds" } else { "seeds" };
            let bit = flip.bit;
            let message = format!(
                "{seeds} that differ only in bit {bit}, as {one} and {other} do, give one output \
                 in {flipped} pairs, but unrelated seeds in {unrelated}"
            );
            let failure = Finding::Fail(message)
                .at(at_seed(one))
                .with_count("pairs", flipped.trials)
                .with_count("collisions", flipped.hits);
            return Err(add_unrelated(failure));
        }
    }
    if unrelated.hits * 2 >= unrelated.trials {
        let reason = format!("too little entropy: {unrelated} pairs of unrelated seeds collide");
        return Err(add_unrelated(Finding::Skip(reason)));
    }
    Ok(())
}

/// For each pair of seeds, whether both give one output, or `None` unless both are valid.
fn collisions(
    subject: &Subject<'_>,
    space: SeedSpace,
    pairs: &[[u64; 2]],
) -> Result<Vec<Option<bool>>, Finding> {
    let mut seeds = pairs.concat();
    seeds.sort_unstable();
    seeds.dedup();
    let snapshot = subject.generate(&space.batch(seeds.iter().copied()))?;
    let digest = |seed: &u64| snapshot.digest(seeds.binary_search(seed).ok()?);
    Ok(pairs.iter().map(|[one, other]| Some(digest(one)? == digest(other)?)).collect())
}

/// How many of the pairs of valid seeds give one output.
fn collision_rate(
    subject: &Subject<'_>,
    space: SeedSpace,
    pairs: &[[u64; 2]],
) -> Result<Rate, Finding> {
    Ok(collisions(subject, space, pairs)?.into_iter().flatten().collect())
}

fn at_seed(seed: u64) -> Location {
    Location { seed: Some(seed), ..Location::default() }
}
