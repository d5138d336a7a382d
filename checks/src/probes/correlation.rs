//! Looks for values of one seed that tell something about those of a neighbouring seed.
//!
//! Each value is reduced to its rank: whether it is in the upper half of all seeds' values in that
//! place. So neither the range nor the distribution of a value matters. If seeds are independent,
//! the ranks of two places in disjoint pairs of seeds follow Fisher's exact test. A correlation is
//! reported if its chance, times the number of tests, is below 1e-9. That is then the most that a
//! run can have as its rate of false alarms.

use std::collections::HashMap;
use std::ops::Range;

use super::statistics::{Rate, SIGNIFICANCE};
use super::survey::{MIN_PAIRS, Survey};

/// Seeds up to so far apart are compared. Values that are drawn in groups of 3 line up at 3.
const MAX_LAG: usize = 6;
/// The lags at which a place may follow a short pattern of its own.
const NEAR_LAGS: Range<usize> = 1..33;
/// Seeds that are so far apart share no draw in their first values.
const FAR_LAGS: Range<usize> = 256..320;
/// Seeds are split into so many classes by their low bits.
const SEED_CLASSES: usize = 8;
/// With a stronger correlation, one value all but decides the other.
const FIXED_CORRELATION: f64 = 0.9;
/// The correlations of even and of odd seeds differ by less than this, if it is only by chance.
const MAX_PARITY_GAP: f64 = 0.3;
/// So many standard deviations are never significant, so the slow exact test is left out.
const MIN_DEVIATIONS: f64 = 6.0;
/// Far seeds that agree by so many standard deviations show a pattern.
const PATTERN_DEVIATIONS: f64 = 5.0;
/// Two places must agree by so much more than one of them does with itself.
const MIN_DEVIATIONS_BEYOND_A_PATTERN: f64 = 4.0;

/// Two places whose values go together in neighbouring seeds.
pub(crate) struct Correlation {
    /// The place in the earlier seed, for a message.
    pub(crate) earlier: String,
    /// The place in the later seed, for a message.
    pub(crate) later: String,
    /// The channel of the later place.
    pub(crate) channel: usize,
    pub(crate) lag: usize,
    /// From -1 to 1.
    pub(crate) strength: f64,
    pub(crate) pairs: usize,
}

/// For each env of a survey, whether one of its values is in the upper half.
struct Ranks {
    name: String,
    channel: usize,
    is_upper: Vec<bool>,
}

/// The ranks of each of a survey's columns, and of the step to it from the column before.
pub(crate) struct RankedSurvey<'s> {
    survey: &'s Survey,
    ranks: Vec<Ranks>,
}

impl<'s> RankedSurvey<'s> {
    pub(crate) fn of(survey: &'s Survey) -> Self {
        let mut ranks = Vec::new();
        for (index, column) in survey.columns.iter().enumerate() {
            let channel = column.place.channel;
            let is_upper = upper_half(survey, |numbers| numbers[index]);
            ranks.push(Ranks { name: column.name.clone(), channel, is_upper });
            // The steps of a walk are nearer to its draws than its places are.
            if let Some(previous) = column.previous {
                let is_upper = upper_half(survey, |numbers| numbers[index] - numbers[previous]);
                ranks.push(Ranks {
                    name: format!("the step to {}", column.name),
                    channel,
                    is_upper,
                });
            }
        }
        Self { survey, ranks }
    }

    /// The strongest significant correlation at the least lag that has one.
    pub(crate) fn find_correlation(&self) -> Option<Correlation> {
        let mut near = Patterns::new(self, NEAR_LAGS);
        let mut far = Patterns::new(self, FAR_LAGS);
        for lag in 1..=MAX_LAG {
            for (earlier, later, table) in self.suspects(lag) {
                // A shared stream moves a draw to another place. A linear generator that starts
                // from the bare seed does not, but each of its places follows a pattern.
                let own_pattern = near.strength(earlier).min(near.strength(later));
                if table.deviations() < own_pattern + MIN_DEVIATIONS_BEYOND_A_PATTERN
                    || far.strength(earlier).max(far.strength(later)) > PATTERN_DEVIATIONS
                    || !self.holds_in_each_class(earlier, later, lag, table)
                    || self.follows_lowest_bit(earlier)
                    || self.follows_lowest_bit(later)
                {
                    continue;
                }
                // Each test has two tails.
                let tests = 2 * MAX_LAG * self.ranks.len().pow(2);
                if table.chance() * (tests as f64) >= SIGNIFICANCE {
                    break;
                }
                return Some(Correlation {
                    earlier: self.ranks[earlier].name.clone(),
                    later: self.ranks[later].name.clone(),
                    channel: self.ranks[later].channel,
                    lag,
                    strength: table.correlation(),
                    pairs: table.pairs,
                });
            }
        }
        None
    }

    /// Whether a correlation is there whatever the low bits of the seed, as that of a shared stream
    /// is. That of a linear generator depends on them.
    fn holds_in_each_class(&self, earlier: usize, later: usize, lag: usize, table: Table) -> bool {
        let overall = table.correlation();
        let mut in_classes = self.by_class([earlier, later], lag, SEED_CLASSES);
        in_classes.all(|in_class| in_class * overall.signum() > 0.5 * overall.abs())
    }

    /// Whether the lowest bit of a seed changes a place in a fixed way, as it does in xorshift. The
    /// place then follows itself from even seeds to odd ones, but not alike from odd to even.
    fn follows_lowest_bit(&self, place: usize) -> bool {
        let by_parity: Vec<_> = self.by_class([place, place], 1, 2).collect();
        let [one, other] = by_parity[..] else { return false };
        one.abs().max(other.abs()) > FIXED_CORRELATION || (one - other).abs() > MAX_PARITY_GAP
    }

    /// The correlation of two places at `lag`, in each class of seeds that has enough valid pairs.
    fn by_class(
        &self,
        places: [usize; 2],
        lag: usize,
        classes: usize,
    ) -> impl Iterator<Item = f64> {
        (0..classes).filter_map(move |class| {
            let is_valid = |env: usize| self.survey.envs[env].is_some();
            // Adding the lag leaves the bits below its lowest one as they are.
            let is_in_class = |env: usize| (env >> lag.trailing_zeros()) % classes == class;
            let pairs: Vec<_> = (0..self.survey.envs.len() - lag)
                .filter(|&env| is_in_class(env) && is_valid(env) && is_valid(env + lag))
                .map(|env| [env, env + lag])
                .collect();
            let [earlier, later] =
                [0, 1].map(|side| Bits::of(&self.ranks[places[side]], &pairs, side));
            let table = Table::of(&earlier, &later, pairs.len());
            (pairs.len() >= MIN_PAIRS).then(|| table.correlation())
        })
    }

    /// The pairs of places that seem to go together at `lag`, the strongest first.
    fn suspects(&self, lag: usize) -> Vec<(usize, usize, Table)> {
        let pairs = self.survey.pairs(lag);
        if pairs.len() < MIN_PAIRS {
            return Vec::new();
        }
        let side = |side| -> Vec<_> {
            self.ranks.iter().map(|ranks| Bits::of(ranks, &pairs, side)).collect()
        };
        let in_later = side(1);
        let mut suspects = Vec::new();
        for (earlier, earlier_bits) in side(0).iter().enumerate() {
            for (later, later_bits) in in_later.iter().enumerate() {
                let table = Table::of(earlier_bits, later_bits, pairs.len());
                if table.deviations() > MIN_DEVIATIONS {
                    suspects.push((earlier, later, table));
                }
            }
        }
        suspects.sort_by(|one, other| other.2.deviations().total_cmp(&one.2.deviations()));
        suspects
    }
}

/// Measures how much each place goes together with itself in other seeds.
struct Patterns<'r> {
    ranked: &'r RankedSurvey<'r>,
    lags: Range<usize>,
    /// The strength of each place that has been measured.
    known: HashMap<usize, f64>,
}

impl<'r> Patterns<'r> {
    fn new(ranked: &'r RankedSurvey<'r>, lags: Range<usize>) -> Self {
        Self { ranked, lags, known: HashMap::new() }
    }

    /// The most standard deviations of a place's correlation with itself, at any of the lags.
    fn strength(&mut self, place: usize) -> f64 {
        let RankedSurvey { survey, ranks } = self.ranked;
        let at_lag = |lag| {
            let pairs = survey.pairs(lag);
            let [earlier, later] = [0, 1].map(|side| Bits::of(&ranks[place], &pairs, side));
            Table::of(&earlier, &later, pairs.len()).deviations()
        };
        *self
            .known
            .entry(place)
            .or_insert_with(|| self.lags.clone().map(at_lag).fold(0.0, f64::max))
    }
}

/// For each env, whether its `value` is above the median. Ties go to the side that they fill better.
fn upper_half(survey: &Survey, value: impl Fn(&[f64]) -> f64) -> Vec<bool> {
    let values: Vec<f64> = survey
        .envs
        .iter()
        .map(|env| env.as_ref().map_or(f64::NAN, |env| value(&env.numbers)))
        .collect();
    let mut known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    if known.is_empty() {
        return vec![false; values.len()];
    }
    let middle = known.len() / 2;
    let median = *known.select_nth_unstable_by(middle, f64::total_cmp).1;
    let above = known.iter().filter(|&&value| value > median).count();
    let below = known.iter().filter(|&&value| value < median).count();
    let ties_are_upper = below > above;
    values.iter().map(|&value| value > median || (ties_are_upper && value == median)).collect()
}

/// The ranks of one place on one side of some pairs, packed so that they can be compared quickly.
struct Bits {
    words: Vec<u128>,
    ones: usize,
}

impl Bits {
    fn of(ranks: &Ranks, pairs: &[[usize; 2]], side: usize) -> Self {
        let mut bits = Self { words: Vec::new(), ones: 0 };
        for chunk in pairs.chunks(u128::BITS as usize) {
            let mut word = 0;
            for pair in chunk {
                word = (word << 1) | ranks.is_upper[pair[side]] as u128;
            }
            bits.words.push(word);
            bits.ones += word.count_ones() as usize;
        }
        bits
    }
}

/// How often two places are in the upper half, each in its seed of a pair.
#[derive(Clone, Copy)]
struct Table {
    pairs: usize,
    earlier: usize,
    later: usize,
    both: usize,
}

impl Table {
    fn of(earlier: &Bits, later: &Bits, pairs: usize) -> Self {
        let mut both = 0;
        for (ours, theirs) in earlier.words.iter().zip(&later.words) {
            both += (ours & theirs).count_ones() as usize;
        }
        Self { pairs, earlier: earlier.ones, later: later.ones, both }
    }

    /// From -1 to 1, and 0 if either place never changes.
    fn correlation(self) -> f64 {
        let variance = |ones: usize| (ones * (self.pairs - ones)) as f64;
        let scale = (variance(self.earlier) * variance(self.later)).sqrt();
        let excess = (self.both * self.pairs) as f64 - (self.earlier * self.later) as f64;
        if scale == 0.0 { 0.0 } else { excess / scale }
    }

    fn deviations(self) -> f64 {
        self.correlation().abs() * (self.pairs as f64).sqrt()
    }

    /// The chance of so strong a correlation of this sign, if the seeds are independent.
    fn chance(self) -> f64 {
        let after_upper = Rate { hits: self.both, trials: self.earlier };
        let after_lower = Rate { hits: self.later - self.both, trials: self.pairs - self.earlier };
        if self.correlation() > 0.0 {
            after_upper.chance_given(after_lower)
        } else {
            after_lower.chance_given(after_upper)
        }
    }
}
