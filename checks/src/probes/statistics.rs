//! Decides whether one rate is higher than another by more than chance.

use std::fmt;
use std::iter::Sum;

/// A statistical check fails only on evidence less likely than this.
pub const SIGNIFICANCE: f64 = 1e-9;

/// How often something happened in independent trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    /// The trials in which it happened.
    pub hits: usize,
    /// All trials.
    pub trials: usize,
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Self {
        trials.into_iter().map(|hit| Self { hits: hit.into(), trials: 1 }).sum()
    }
}

impl Sum for Rate {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        let mut total = Self::default();
        for rate in rates {
            total.hits += rate.hits;
            total.trials += rate.trials;
        }
        total
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.hits, self.trials)
    }
}

impl Rate {
    /// The chance of so many hits here if `control` had the same true rate: Fisher's exact test.
    pub fn chance_given(self, control: Self) -> f64 {
        let hits = self.hits + control.hits;
        let trials = self.trials + control.trials;
        let chance = |ours: usize| {
            let ln_ways = ln_choose(self.trials, ours) + ln_choose(control.trials, hits - ours);
            (ln_ways - ln_choose(trials, hits)).exp()
        };
        (self.hits..=hits.min(self.trials)).map(chance).sum()
    }
}

/// The chance of at least `wins` heads in `wins + losses` tosses of a fair coin: the sign test.
pub(crate) fn chance_of_wins(wins: usize, losses: usize) -> f64 {
    let tosses = wins + losses;
    (wins..=tosses).map(|heads| (ln_choose(tosses, heads) - tosses as f64 * 2_f64.ln()).exp()).sum()
}

/// The logarithm of the number of ways to choose `k` of `n`.
fn ln_choose(n: usize, k: usize) -> f64 {
    (1..=k).map(|i| ((n - k + i) as f64 / i as f64).ln()).sum()
}

#[cfg(test)]
mod tests {
    use super::Rate;

    fn chance(hits: usize, trials: usize, control_hits: usize, control_trials: usize) -> f64 {
        Rate { hits, trials }.chance_given(Rate { hits: control_hits, trials: control_trials })
    }

    #[test]
    fn matches_the_tea_tasting_table() {
        assert!((chance(4, 4, 0, 4) - 1.0 / 70.0).abs() < 1e-12);
        assert!((chance(3, 4, 1, 4) - 17.0 / 70.0).abs() < 1e-12);
        assert!((chance(0, 4, 4, 4) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn the_sign_test_counts_the_upper_tail() {
        assert!((super::chance_of_wins(3, 1) - 5.0 / 16.0).abs() < 1e-12);
        assert!((super::chance_of_wins(0, 0) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn no_trials_are_no_evidence() {
        assert_eq!(chance(0, 0, 0, 0), 1.0);
        assert!((chance(9, 9, 0, 0) - 1.0).abs() < 1e-12);
    }
}
