//! The seeds that a plugin takes.

use crate::probes::batches::for_each_part;
use crate::registry::{Finding, Location};
use crate::subject::Subject;
use crate::subject::batch::Batch;

/// The seeds that a plugin takes.
#[derive(Clone, Copy)]
pub(super) struct SeedSpace {
    pub(super) bits: u32,
    /// The input sample that every env gets, so that envs differ only in their seeds.
    pub(super) sample: usize,
}

impl SeedSpace {
    pub(super) fn greatest(self) -> u64 {
        u64::MAX >> (u64::BITS - self.bits)
    }

    pub(super) fn top_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// An env for each of `seeds`, cut to the plugin's bits.
    pub(super) fn batch(self, seeds: impl IntoIterator<Item = u64>) -> Batch {
        let batch = Batch::new(seeds.into_iter().map(|seed| seed & self.greatest()));
        batch.with_samples(vec![self.sample; batch.envs()])
    }

    /// The digest of what each of `seeds` gives, if that is valid.
    pub(super) fn digests(
        self,
        subject: &Subject<'_>,
        seeds: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<Option<u64>>, Finding> {
        let mut digests = Vec::new();
        for_each_part(subject, &self.batch(seeds), |part| {
            digests.extend((0..part.batch().envs()).map(|env| part.digest(env)));
        })?;
        Ok(digests)
    }
}

pub(super) fn at_seed(seed: u64) -> Location {
    Location { seed: Some(seed), ..Location::default() }
}
