//! Tells whether the last observations of episodes can be theirs.

use super::{Ending, Endings, Kind, MIN_ENDINGS};
use crate::probes::env::features::Ranges;
use crate::probes::env::terms::Terms;
use crate::registry::Finding;

/// By how much of its width the range of the first observations is widened, as few were seen.
const START_MARGIN: f32 = 0.25;
/// A change is a jump if it is so many times the greatest of any ordinary step.
const JUMP: f32 = 1.5;

/// Why some last observations cannot be those of their episodes.
pub(crate) enum Verdict {
    /// So many of them are all the next episode's first.
    NextFirst(usize),
    /// So many of them are all like first ones, and unlike what came just before.
    LikeFirst(usize),
    /// So many time-outs all gave the same, whatever came just before.
    AlwaysTheSame(usize),
}

impl Endings {
    /// Judges the last values of the observations at these places among all, taken together. A
    /// verdict comes with the failure at one of the endings.
    pub(crate) fn judge<'e>(
        &'e self,
        terms: &Terms,
        places: &[usize],
    ) -> Option<(Verdict, &'e Finding)> {
        let fields: Vec<_> =
            places.iter().map(|&place| terms.roles().observations[place]).collect();
        let is_judged = |(feature, field)| fields.contains(&field).then_some(feature);
        let features: Vec<_> = self.features.fields().enumerate().filter_map(is_judged).collect();
        let features = features.as_slice();
        let case = |kind: &'e Kind| Case { all: self, endings: &kind.endings, places, features };
        let (time_outs, terminations) = (case(&self.time_outs), case(&self.terminations));
        let example = |kind: &'e Kind| Some(&kind.examples[*places.first()?]);
        if let Some(verdict) = time_outs.verdict(true) {
            return Some((verdict, example(&self.time_outs)?));
        }
        let verdict = terminations.verdict(false)?;
        // A lap ends at its one start. Only a time-out can tell that from a reset.
        let may_be_laps = time_outs.endings.len() >= MIN_ENDINGS && !terminations.last_varies();
        if may_be_laps { None } else { Some((verdict, example(&self.terminations)?)) }
    }
}

/// Some observations at the endings of one kind.
struct Case<'c> {
    all: &'c Endings,
    endings: &'c [Ending],
    /// The places of the observations.
    places: &'c [usize],
    /// The features that are part of them.
    features: &'c [usize],
}

impl Case<'_> {
    fn verdict(&self, is_time_out: bool) -> Option<Verdict> {
        let count = self.endings.len();
        if count < MIN_ENDINGS || self.all.starts.is_empty() {
            return None;
        }
        let jumps: Vec<_> = self.features.iter().map(|&feature| self.jumps(feature)).collect();
        let telling = || jumps.iter().filter(|jumps| jumps.to_a_start >= MIN_ENDINGS / 2);
        // A reset would have changed such a feature, so the observation is the old episode's.
        if telling().any(|jumps| 4 * jumps.to_the_last < jumps.to_a_start) {
            return None;
        }
        let has_jumped = jumps.iter().any(|jumps| jumps.to_the_last >= MIN_ENDINGS);
        let first = &self.endings[0];
        let last_varies = self.last_varies();
        let before_varies = self.any(|ending| self.differs(&ending.before, &first.before));

        // An episode may end by coming back to its one start. A time-out cannot always do so.
        let is_next_first =
            !self.any(|ending| !self.is_same(&ending.last.digests, &ending.next_first));
        let has_moved = self.any(|ending| self.differs(&ending.before, &ending.last.features));
        if is_next_first
            && has_moved
            && (has_jumped || last_varies || (is_time_out && before_varies))
        {
            return Some(Verdict::NextFirst(count));
        }
        if !has_jumped {
            return None;
        }
        if last_varies {
            let is_telling = telling().next().is_some();
            return (is_telling && self.are_like_starts()).then_some(Verdict::LikeFirst(count));
        }
        // A terminal state may well be blank, since nothing is learned from it.
        (is_time_out && before_varies).then_some(Verdict::AlwaysTheSame(count))
    }

    fn last_varies(&self) -> bool {
        self.any(|ending| !self.is_same(&ending.last.digests, &self.endings[0].last.digests))
    }

    fn any(&self, test: impl Fn(&Ending) -> bool) -> bool {
        self.endings.iter().any(test)
    }

    fn is_same(&self, one: &[u64], other: &[u64]) -> bool {
        self.places.iter().all(|&place| one[place] == other[place])
    }

    fn differs(&self, one: &[f32], other: &[f32]) -> bool {
        self.features.iter().any(|&feature| one[feature] != other[feature])
    }

    /// How often a feature is further from what it was just before than any step takes it.
    fn jumps(&self, feature: usize) -> Jumps {
        let least = JUMP * self.all.greatest_steps[feature];
        let mut jumps = Jumps { to_a_start: 0, to_the_last: 0 };
        for (ending, start) in self.endings.iter().zip(self.all.starts.iter().rev().cycle()) {
            let is_jump = |to: &[f32]| (to[feature] - ending.before[feature]).abs() > least;
            jumps.to_a_start += usize::from(is_jump(start));
            jumps.to_the_last += usize::from(is_jump(&ending.last.features));
        }
        jumps
    }

    /// Whether nearly all last observations are within the range of first ones.
    fn are_like_starts(&self) -> bool {
        let mut ranges = Ranges::empty(self.all.features.len());
        self.all.starts.iter().for_each(|start| ranges.add(start));
        let is_like_start = |ending: &&Ending| {
            self.features.iter().all(|&feature| {
                let [low, high] = ranges.0[feature];
                let margin = START_MARGIN * (high - low);
                (low - margin..=high + margin).contains(&ending.last.features[feature])
            })
        };
        10 * self.endings.iter().filter(is_like_start).count() >= 9 * self.endings.len()
    }
}

/// In how many endings a feature would jump to get to a first observation, and does to the last.
struct Jumps {
    to_a_start: usize,
    to_the_last: usize,
}
