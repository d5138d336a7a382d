//! The seeds and input samples of a batch.

use std::sync::Arc;

use scrutineer_sdk::effective_seed;
use serde::{Deserialize, Serialize};

use super::play::{Play, Replay};

const MAX_SPACED_ENVS: usize = 8;

/// What each env of a batch is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    seeds: Vec<u64>,
    samples: Vec<usize>,
    /// The actions of each env that has some of its own.
    #[serde(default)]
    plays: Vec<(usize, Arc<Play>)>,
}

impl Batch {
    /// An env for each seed. If the plugin has inputs, env `e` gets sample `e`, wrapping around.
    pub fn new(seeds: impl IntoIterator<Item = u64>) -> Self {
        let seeds: Vec<_> = seeds.into_iter().collect();
        Self { samples: (0..seeds.len()).collect(), seeds, plays: Vec::new() }
    }

    /// An env for each seed, whose input follows from its seed alone.
    pub(crate) fn by_seed(seeds: impl IntoIterator<Item = u64>) -> Self {
        let batch = Self::new(seeds);
        batch.with_samples(batch.seeds.iter().map(|&seed| seed as u32 as usize))
    }

    /// An env for each replay, which takes its actions.
    pub(crate) fn of_replays(replays: &[Replay]) -> Self {
        let plays = replays.iter().map(|replay| Arc::clone(&replay.play)).enumerate().collect();
        Self { plays, ..Self::by_seed(replays.iter().map(|replay| replay.seed)) }
    }

    /// The actions of an env, if it has some of its own.
    pub(crate) fn play(&self, env: usize) -> Option<&Arc<Play>> {
        self.plays.iter().find(|(owner, _)| *owner == env).map(|(_, play)| play)
    }

    pub(crate) fn has_plays(&self) -> bool {
        !self.plays.is_empty()
    }

    /// `envs` envs with consecutive seeds from `first`, which wrap around.
    pub fn consecutive(first: u64, envs: usize) -> Self {
        Self::new((0..envs as u64).map(|env| first.wrapping_add(env)))
    }

    /// Each env's seed.
    pub fn seeds(&self) -> &[u64] {
        &self.seeds
    }

    /// Each env's input sample.
    pub fn samples(&self) -> &[usize] {
        &self.samples
    }

    /// The number of envs.
    pub fn envs(&self) -> usize {
        self.seeds.len()
    }

    /// These envs of the batch, in this order.
    pub(crate) fn pick(&self, envs: impl IntoIterator<Item = usize>) -> Self {
        let mut picked = Self::new([]);
        for env in envs {
            picked.plays.extend(self.play(env).map(|play| (picked.seeds.len(), Arc::clone(play))));
            picked.seeds.push(self.seeds[env]);
            picked.samples.push(self.samples[env]);
        }
        picked
    }

    /// Gives the env at `place` the seed and the sample that `env` has in `other`.
    pub(crate) fn replace_env(&mut self, place: usize, other: &Self, env: usize) {
        self.seeds[place] = other.seeds[env];
        self.samples[place] = other.samples[env];
    }

    /// The batch with its envs in the opposite order.
    pub(crate) fn reversed(&self) -> Self {
        self.pick((0..self.envs()).rev())
    }

    /// The batch with the envs of `other` after its own.
    pub(crate) fn then(mut self, other: &Self) -> Self {
        let first = self.envs();
        self.plays.extend(other.plays.iter().map(|(env, play)| (first + env, Arc::clone(play))));
        self.seeds.extend(&other.seeds);
        self.samples.extend(&other.samples);
        self
    }

    /// The batch with other input samples for its envs.
    pub(crate) fn with_samples(&self, samples: impl IntoIterator<Item = usize>) -> Self {
        Self { samples: samples.into_iter().collect(), ..self.clone() }
    }

    /// The batch whose seeds are those that a plugin sees for this one at `epoch`.
    pub(crate) fn at_epoch(&self, epoch: u64) -> Self {
        self.at_epochs(std::iter::repeat(epoch))
    }

    /// The batch whose seeds are those that a plugin sees when each env is at its own epoch.
    pub(crate) fn at_epochs(&self, epochs: impl Iterator<Item = u64>) -> Self {
        let seeds = self.seeds.iter().zip(epochs).map(|(&seed, epoch)| effective_seed(seed, epoch));
        Self { seeds: seeds.collect(), samples: self.samples.clone(), plays: Vec::new() }
    }

    /// Up to 8 envs at even steps, the last among them.
    pub(crate) fn spaced_envs(&self) -> impl Iterator<Item = usize> + use<> {
        let stride = self.envs().div_ceil(MAX_SPACED_ENVS);
        (0..self.envs()).rev().step_by(stride).rev()
    }
}
