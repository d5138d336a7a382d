//! Actions that are linear in the observations. Many a balance is kept by one that chance finds.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::subject::course::actions::Number;

/// The most numbers of an agent's action that have weights of their own.
const MAX_OUTPUTS: usize = 16;
/// A weight of 1 copies a feature. Greater ones go to the ends of the action's range sooner.
const GAINS: [f32; 4] = [1.0, 3.0, 10.0, 50.0];

/// For each number of an agent's action, a weight for each feature and then a bias.
#[derive(Clone)]
pub(super) struct Controller(Vec<Vec<f32>>);

impl Controller {
    pub(super) fn draw(rng: &mut ChaCha8Rng, features: usize, outputs: usize) -> Self {
        let gain = *GAINS.choose(rng).expect("there are some");
        let is_sparse = features > 0 && rng.random();
        let mut rows = vec![vec![0.0; features + 1]; outputs.clamp(1, MAX_OUTPUTS)];
        for row in &mut rows {
            if is_sparse {
                let gain = if rng.random() { gain } else { -gain };
                // To chase something is to go by the difference of two places.
                if rng.random() {
                    row[rng.random_range(0..features)] = -gain;
                }
                row[rng.random_range(0..features)] = gain;
            } else {
                row[..features].fill_with(|| gain * rng.random_range(-1.0..1.0));
            }
        }
        Self(rows)
    }

    /// A controller near this one.
    pub(super) fn mutated(&self, rng: &mut ChaCha8Rng) -> Self {
        let mut rows = self.0.clone();
        for row in &mut rows {
            let greatest = row.iter().fold(1.0_f32, |greatest, weight| greatest.max(weight.abs()));
            let reach = greatest * rng.random_range(0.1..0.8);
            let (bias, weights) = row.split_last_mut().expect("a row has a bias");
            for weight in weights {
                if rng.random() {
                    *weight += reach * rng.random_range(-1.0..1.0);
                }
            }
            if rng.random_ratio(1, 4) {
                *bias += reach * rng.random_range(-0.2..0.2);
            }
        }
        Self(rows)
    }

    /// The value of the number at `slot` of an agent's action.
    pub(super) fn value(
        &self,
        scaled: impl Iterator<Item = f32>,
        slot: usize,
        number: &Number,
    ) -> f64 {
        let weights = &self.0[slot % self.0.len()];
        let sum: f32 = scaled.chain([1.0]).zip(weights).map(|(value, weight)| value * weight).sum();
        number.at(f64::from(sum + 1.0) / 2.0)
    }
}
