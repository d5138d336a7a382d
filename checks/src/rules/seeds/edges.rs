use std::collections::HashSet;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::probes::batches::usable_batches;
use crate::probes::episodes::{by_seed_alone, steps_past_an_end};
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Check, Finding, Outcome};
use crate::rules::sweep_checks::SweepChecks;
use crate::rules::{Units, follows_its_seed};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::{fail, skip};

/// `diversity` covers the bits below.
const LOWEST_BIT: u32 = 8;
const PAIRS: usize = 96;
const MOST_SUSPECTS: usize = 2;
/// These make 2e9 pairs.
const MANY: usize = 1 << 16;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn check() -> Check<Units> {
    Check::new("seeds.edges", |it: &Subject<'_>| by_seed_alone(it, steps_past_an_end(it, 0), run))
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

fn run(subject: &Subject<'_>) -> Outcome {
    let plugin = subject.declaration();
    if !plugin.seeded {
        skip!("declared unseeded");
    }
    let ([batch, _], bits) = (usable_batches(subject)?, plugin.seed_bits);
    let env = subject.baseline(batch)?.snapshot.valid_envs().next().unwrap_or(0);
    let (greatest, top) = (u64::MAX >> (u64::BITS - bits), 1 << (bits - 1));
    let of_seeds = |seeds: Vec<u64>| {
        let samples = vec![batch.samples()[env]; seeds.len()];
        Batch::new(seeds.into_iter().map(|seed| seed & greatest)).with_samples(samples)
    };
    let edges = of_seeds(vec![0, 1, i32::MAX as u64 + 1, u32::MAX.into(), top, greatest]);
    let edges = subject.brief(subject.unit().clone(), edges);
    SweepChecks::of_values(subject).first_broken(&edges).map_or(Ok(()), Err)?;
    subject.effort.require_large_batches()?;
    let edges = &edges.baseline(&edges.batches()[0])?.snapshot;
    for (env, other) in [(1, 1), (5, greatest)] {
        if edges.digest(0).is_some()
            && edges.digest(0) == edges.digest(env)
            && never_collide(subject, of_seeds)?
        {
            fail!("seeds 0 and {other} give one output, but no two of {MANY} other seeds do");
        }
    }

    let spread = subject.fresh().on_all_cores();
    // Whether the two seeds of each pair give one output, where both are valid.
    let collide = |pairs: Vec<[u64; 2]>| -> Result<Vec<Option<bool>>, Finding> {
        let mut seeds = pairs.concat();
        seeds.sort_unstable();
        seeds.dedup();
        let snapshot = spread.generate(&of_seeds(seeds.clone()))?;
        let digest = |seed| snapshot.digest(seeds.binary_search(&seed).ok()?);
        Ok(pairs.into_iter().map(|[one, other]| Some(digest(one)? == digest(other)?)).collect())
    };
    // A seed that passes through a float loses its lowest bit only when it is large.
    let flips = Vec::from_iter((LOWEST_BIT..bits).map(|bit| (0, bit)).chain([(top, 0)]));
    let pair = |seed: u64, (large, bit): (u64, u32)| {
        [(seed | large) & greatest, ((seed | large) ^ 1 << bit) & greatest]
    };
    let screened = collide(flips.iter().map(|&flip| pair(batch.seeds()[env], flip)).collect())?;
    let suspects = flips.iter().zip(&screened).filter(|(_, collides)| **collides != Some(false));
    let suspects = Vec::from_iter(suspects.map(|(&flip, _)| flip));
    if suspects.is_empty() {
        return Ok(format!("0, the greatest, and {} bits of {bits}", flips.len()));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(batch.seeds()[0]);
    let mut draw = || u64::from(rng.next_u32()) & greatest;
    let rate = |pairs| collide(pairs).map(|it| it.into_iter().flatten().collect::<Rate>());
    let unrelated = rate((0..PAIRS).map(|_| [draw(), draw()]).collect())?;
    // Bits that are lost are nearly always the highest, so the lowest and the last suspects stand
    // for all.
    let last = suspects.len().saturating_sub(MOST_SUSPECTS).max(1);
    for &flip @ (large, bit) in suspects[..1].iter().chain(&suspects[last..]) {
        let flipped = rate((0..PAIRS).map(|_| pair(draw(), flip)).collect())?;
        if flipped.chance_given(unrelated) * f64::from(u64::BITS) < SIGNIFICANCE {
            let ([one, other], size) =
                (pair(batch.seeds()[env], flip), if large > 0 { "large " } else { "" });
            fail!(
                "{size}seeds that differ only in bit {bit}, as {one} and {other} do, give one output in {flipped} pairs, but unrelated seeds in {unrelated}"
            );
        }
    }
    if unrelated.hits * 2 >= unrelated.trials {
        skip!("too little entropy: {unrelated} pairs of unrelated seeds collide");
    }
    Ok(format!("0, the greatest, and {} bits of {bits}, some equal by chance", flips.len()))
}

/// Whether so many seeds give outputs of their own that no collision can be chance.
fn never_collide(
    subject: &Subject<'_>,
    of_seeds: impl Fn(Vec<u64>) -> Batch,
) -> Result<bool, Finding> {
    let (mut seen, mut seeds, start) = (HashSet::new(), 2.., Instant::now());
    while seen.len() < MANY {
        let snapshot = subject.generate(&of_seeds(seeds.by_ref().take(PAIRS).collect()))?;
        if !(0..PAIRS).filter_map(|env| snapshot.digest(env)).all(|digest| seen.insert(digest)) {
            return Ok(false);
        }
        if start.elapsed() > PATIENCE {
            skip!(
                "seed 0 gives what another edge does, and it takes too long to tell whether by chance"
            );
        }
    }
    Ok(true)
}
