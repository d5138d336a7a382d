//! Learns which action has paid best when a feature had some value.

use super::round::Run;
use super::scale::{BINS, Scale};
use crate::subject::course::actions::{ActionSpace, Number};

/// The most numbers of an agent's action that are learned.
const MAX_SLOTS: usize = 4;
/// The most values of one number that are told apart, and those of one that is not discrete.
const MAX_LEVELS: usize = 16;
const CONTINUOUS_LEVELS: usize = 5;
/// How much the next step's worth adds to that of a step.
const DISCOUNT: f32 = 0.6;
/// A mean of few samples is drawn towards that of all actions, as by so many more samples.
const PRIOR_SAMPLES: f32 = 4.0;

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f32,
    count: f32,
}

/// The worth of each level of each number of an action, for each bin of each feature.
pub(super) struct Table {
    features: usize,
    means: Vec<[Mean; MAX_LEVELS]>,
    /// How much better than the others each level is, in the order of `means`.
    advantages: Vec<[f32; MAX_LEVELS]>,
}

fn levels(number: &Number) -> usize {
    if number.is_whole { (number.values() as usize).min(MAX_LEVELS) } else { CONTINUOUS_LEVELS }
}

impl Table {
    pub(super) fn new(features: usize) -> Self {
        let rows = MAX_SLOTS * features * BINS;
        let means = vec![[Mean::default(); MAX_LEVELS]; rows];
        Self { features, means, advantages: vec![[0.0; MAX_LEVELS]; rows] }
    }

    /// The row of each feature, for one number of the action.
    fn rows(&self, scale: &Scale, values: &[f32], slot: usize) -> impl Iterator<Item = usize> {
        let first = slot % MAX_SLOTS * self.features;
        let bins = scale.bins(values).map(|bin| bin.clamp(0, BINS as i32 - 1) as usize);
        bins.enumerate().map(move |(feature, bin)| (first + feature) * BINS + bin)
    }

    /// Learns from the random steps of some runs. Any others would show the habits of their style.
    pub(super) fn learn(&mut self, runs: &[Run], scale: &Scale, space: &ActionSpace) {
        let rewards = runs.iter().flat_map(|run| &run.steps).map(|step| step.reward.abs());
        let penalty = rewards.fold(1.0, f32::max);
        let mut rows = Vec::new();
        for run in runs {
            let mut worth = 0.0;
            for (index, step) in run.steps.iter().enumerate().rev() {
                worth = step.reward + if step.has_ended { 0.0 } else { DISCOUNT * worth };
                if step.is_terminal && step.reward <= 0.0 {
                    worth -= penalty;
                }
                let Some(action) = run.play.at(index).filter(|_| step.is_random) else { continue };
                let values = &run.features[index * self.features..][..self.features];
                for (slot, &place) in space.of_agents[0].iter().take(MAX_SLOTS).enumerate() {
                    let number = &space.numbers[place];
                    let level = number.share(action[place]) * (levels(number) - 1) as f64;
                    rows.clear();
                    rows.extend(self.rows(scale, values, slot));
                    for &row in &rows {
                        let mean = &mut self.means[row][level.round() as usize];
                        mean.sum += worth;
                        mean.count += 1.0;
                    }
                }
            }
        }
        for (means, advantages) in self.means.iter().zip(&mut self.advantages) {
            let sum: f32 = means.iter().map(|mean| mean.sum).sum();
            let count: f32 = means.iter().map(|mean| mean.count).sum();
            let usual = sum / count.max(1.0);
            *advantages =
                means.map(|mean| (mean.sum - usual * mean.count) / (mean.count + PRIOR_SAMPLES));
        }
    }

    /// The best value of the number at `slot` of an agent's action.
    pub(super) fn value(&self, scale: &Scale, values: &[f32], slot: usize, number: &Number) -> f64 {
        let mut scores = [0.0; MAX_LEVELS];
        for row in self.rows(scale, values, slot) {
            for (score, advantage) in scores.iter_mut().zip(self.advantages[row]) {
                *score += advantage;
            }
        }
        let best = (0..levels(number)).max_by(|&one, &other| scores[one].total_cmp(&scores[other]));
        number.at(best.unwrap_or(0) as f64 / (levels(number) - 1).max(1) as f64)
    }
}
