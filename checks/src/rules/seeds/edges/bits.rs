//! Finds a bit of a seed that changes nothing.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::space::{SeedSpace, at_seed};
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Finding, Judgement, Pass};
use crate::subject::Subject;

/// The check `diversity` covers the bits below this one.
const MIN_FLIPPED_BIT: u32 = 8;
/// The pairs of seeds from which a rate of collisions is taken.
const PAIRS: usize = 96;
/// At a low yield, seeds are drawn until so many are valid.
const WANTED_VALID: usize = 64;
/// With fewer pairs of unrelated seeds, not even a lost bit would be significant.
const MIN_PAIRS: usize = 16;
/// Besides the first flip that may be lost, so many of the last are tested.
const MAX_LAST_SUSPECTS: usize = 2;

/// A change of one bit of a seed.
#[derive(Clone, Copy)]
struct Flip {
    bit: u32,
    /// Whether the seed's top bit is set first.
    of_large_seed: bool,
}

/// A seed that passes through a float loses its lowest bit only when it is large.
const LOWEST_OF_LARGE: Flip = Flip { bit: 0, of_large_seed: true };

/// A valid seed, and the digest of what it gives.
#[derive(Clone, Copy)]
struct Output {
    seed: u64,
    digest: u64,
}

/// Flips bits of the subject's seeds.
pub(super) struct Flipper<'s> {
    subject: &'s Subject<'s>,
    space: SeedSpace,
    rng: ChaCha8Rng,
}

impl<'s> Flipper<'s> {
    pub(super) fn new(subject: &'s Subject<'s>, space: SeedSpace) -> Self {
        Self { subject, space, rng: ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]) }
    }

    /// Flips each high bit of `seed`, and tests those that seem to change nothing.
    pub(super) fn judge(mut self, seed: u64) -> Judgement {
        let bits = self.space.bits;
        let high_bits = (MIN_FLIPPED_BIT..bits).map(|bit| Flip { bit, of_large_seed: false });
        let flips: Vec<_> = high_bits.chain([LOWEST_OF_LARGE]).collect();
        let suspects = self.suspects(seed, &flips)?;

        let mut note = format!("0, the greatest, and {} bits of {bits}", flips.len());
        if !suspects.is_empty() {
            self.expect_equal_by_chance(&suspects, seed)?;
            note += ", some equal by chance";
        }
        Ok(Pass::new(note).with_count("bits", flips.len()).with_count("seed_bits", bits as usize))
    }

    /// Two seeds that are made from `seed`, and differ only by `flip`.
    fn pair(&self, seed: u64, flip: Flip) -> [u64; 2] {
        let seed = if flip.of_large_seed { seed | self.space.top_bit() } else { seed };
        [seed, seed ^ (1 << flip.bit)].map(|seed| seed & self.space.greatest())
    }

    /// Those of `flips` that leave the output of a valid seed as it is.
    fn suspects(&mut self, seed: u64, flips: &[Flip]) -> Result<Vec<Flip>, Finding> {
        let pairs: Vec<_> = flips.iter().map(|&flip| self.pair(seed, flip)).collect();
        let mut seeds = pairs.concat();
        seeds.sort_unstable();
        seeds.dedup();
        let digests = self.space.digests(self.subject, seeds.iter().copied())?;
        let digest_of = |seed: u64| digests[seeds.binary_search(&seed).ok()?];

        let mut suspects = Vec::new();
        for (&flip, pair) in flips.iter().zip(pairs) {
            let is_suspect = match pair.map(digest_of) {
                // Two rejected seeds say nothing, so a valid one is sought.
                [None, None] if flip.of_large_seed => {
                    let valid = self.draw_valid(1, true)?;
                    self.collision_rate(&valid[..valid.len().min(1)], flip)?.hits > 0
                }
                [one, other] => one == other,
            };
            if is_suspect {
                suspects.push(flip);
            }
        }
        Ok(suspects)
    }

    /// Draws seeds until at least `wanted` are valid, or until far more in a row are rejected than
    /// the subject's yield explains.
    fn draw_valid(&mut self, wanted: usize, are_large: bool) -> Result<Vec<Output>, Finding> {
        let round = if wanted > 1 { 2 * PAIRS } else { self.subject.envs() };
        let round = round.max(self.subject.searched_seeds / 8);
        let patience = (2 * PAIRS).max(2 * self.subject.searched_seeds);
        let top_bit = if are_large { self.space.top_bit() } else { 0 };
        let mut valid = Vec::new();
        let mut rejected_in_a_row = 0;
        while valid.len() < wanted && rejected_in_a_row < patience {
            let draw = |_| (u64::from(self.rng.next_u32()) | top_bit) & self.space.greatest();
            let seeds: Vec<_> = (0..round).map(draw).collect();
            let digests = self.space.digests(self.subject, seeds.iter().copied())?;
            for (seed, digest) in seeds.into_iter().zip(digests) {
                rejected_in_a_row = if digest.is_some() { 0 } else { rejected_in_a_row + 1 };
                valid.extend(digest.map(|digest| Output { seed, digest }));
            }
        }
        Ok(valid)
    }

    /// How many of the `valid` seeds keep their output after `flip`, of those that stay valid.
    fn collision_rate(&self, valid: &[Output], flip: Flip) -> Result<Rate, Finding> {
        let flipped = valid.iter().map(|output| self.pair(output.seed, flip)[1]);
        let digests = self.space.digests(self.subject, flipped)?;
        let pairs = valid.iter().zip(digests);
        Ok(pairs.filter_map(|(output, flipped)| Some(flipped? == output.digest)).collect())
    }

    /// Fails if seeds that differ by one of `suspects` give one output far more often than
    /// unrelated seeds do. The message makes its example from `example_seed`.
    fn expect_equal_by_chance(
        &mut self,
        suspects: &[Flip],
        example_seed: u64,
    ) -> Result<(), Finding> {
        let small = self.draw_valid(WANTED_VALID, false)?;
        let pairs = small.chunks_exact(2);
        let unrelated: Rate = pairs.map(|pair| pair[0].digest == pair[1].digest).collect();
        let add_unrelated = |finding: Finding| {
            finding
                .with_count("unrelated_pairs", unrelated.trials)
                .with_count("unrelated_collisions", unrelated.hits)
        };
        if unrelated.trials < MIN_PAIRS {
            let message = format!(
                "a bit of the seed seems to be lost, but only {} random seeds were valid, which is \
                 too few to tell: use parameters with a higher yield",
                small.len()
            );
            return Err(add_unrelated(Finding::fell_short(message)));
        }

        // Bits that are lost are nearly always the highest, so the first and the last suspects
        // stand for all.
        let start_of_last = suspects.len().saturating_sub(MAX_LAST_SUSPECTS).max(1);
        for &flip in suspects[..1].iter().chain(&suspects[start_of_last..]) {
            let mut valid = if flip.of_large_seed {
                self.draw_valid(WANTED_VALID, true)?
            } else {
                small.clone()
            };
            valid.truncate(PAIRS);
            let flipped = self.collision_rate(&valid, flip)?;
            // Any of a seed's bits might have been a suspect.
            if flipped.chance_given(unrelated) * f64::from(u64::BITS) < SIGNIFICANCE {
                let example = self.pair(example_seed, flip);
                return Err(add_unrelated(lost_bit(flip, example, flipped, unrelated)));
            }
        }
        if unrelated.hits * 2 >= unrelated.trials {
            let reason =
                format!("too little entropy: {unrelated} pairs of unrelated seeds collide");
            return Err(add_unrelated(Finding::unobserved(reason)));
        }
        Ok(())
    }
}

fn lost_bit(flip: Flip, [one, other]: [u64; 2], flipped: Rate, unrelated: Rate) -> Finding {
    let seeds = if flip.of_large_seed { "large seeds" } else { "seeds" };
    let bit = flip.bit;
    let message = format!(
        "{seeds} that differ only in bit {bit}, as {one} and {other} do, give one output in \
         {flipped} pairs, but unrelated seeds in {unrelated}"
    );
    Finding::Fail(message)
        .at(at_seed(one))
        .with_count("pairs", flipped.trials)
        .with_count("collisions", flipped.hits)
}
