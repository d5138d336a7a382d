//! Looks for fewer and simpler actions that lead to the same failure.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use super::incident::Retrial;
use crate::subject::course::actions::Number;
use crate::subject::play::{Play, Replay};

/// The steps of all envs together that one failure is worth.
const MAX_ENV_STEPS: usize = 200_000;
const MAX_INTERPRETED_STEPS: usize = 10_000;
/// How many of the actions of a play are tried in place of all the others.
const MAX_HELD_ACTIONS: usize = 5;

/// Makes another play of one, by changing some of its steps.
type Edit = fn(&Play, Range<usize>) -> Play;

/// The smallest form of `play` that is found to fail too.
pub(super) fn shrink(retrial: &Retrial<'_>, seed: u64, play: Play) -> Play {
    let budget = if retrial.is_interpreted() { MAX_INTERPRETED_STEPS } else { MAX_ENV_STEPS };
    let mut shrinker = Shrinker { retrial, seed, play, env_steps: 0, budget };
    let simple = shrinker.simple_plays();
    for candidates in simple.chunks(retrial.envs()) {
        shrinker.attempt(candidates);
    }
    let mut len = shrinker.play.steps() / 2;
    while len > 0 {
        shrinker.edit_each_stretch(len, without);
        shrinker.edit_each_stretch(len, with_earlier_action_held);
        len /= 2;
    }
    shrinker.play
}

struct Shrinker<'s, 'r> {
    retrial: &'s Retrial<'r>,
    seed: u64,
    /// The smallest play so far.
    play: Play,
    env_steps: usize,
    /// The most of those.
    budget: usize,
}

/// What shrinking lessens: the steps, and then the changes of action.
fn size(play: &Play) -> (usize, usize) {
    (play.steps(), play.runs().len())
}

impl Shrinker<'_, '_> {
    /// Plays that hold one action, and the play with every number at an end or at rest.
    fn simple_plays(&self) -> Vec<Play> {
        let numbers = &self.retrial.terms.space().numbers;
        let ways: [fn(&Number) -> f64; 3] = [Number::rest, |n| n.high, |n| n.low];
        let plain = ways.map(|way| numbers.iter().map(way).collect::<Vec<_>>());
        let mut runs = self.play.runs();
        runs.sort_by_key(|&(_, steps)| Reverse(steps));
        let longest = runs.iter().take(MAX_HELD_ACTIONS).map(|&(action, _)| action);
        let held = plain.iter().map(Vec::as_slice).chain(longest);
        let mut plays: Vec<Play> = held.map(|action| [action].into_iter().collect()).collect();

        let mut rounded = Play::default();
        for action in self.play.actions() {
            let round = |(number, &value): (&Number, &f64)| number.nearest_plain_value(value);
            rounded.push(&numbers.iter().zip(action).map(round).collect::<Vec<_>>());
        }
        plays.push(rounded);
        plays
    }

    /// Tries `edit` on each stretch of `len` steps in turn.
    fn edit_each_stretch(&mut self, len: usize, edit: Edit) {
        let mut next = 0;
        while self.env_steps < self.budget {
            let steps = self.play.steps();
            let starts = (next..steps).step_by(len);
            let edited =
                starts.map(|start| (start, edit(&self.play, start..steps.min(start + len))));
            let changed = edited.filter(|(_, play)| play.steps() > 0 && *play != self.play);
            let (starts, candidates): (Vec<_>, Vec<_>) = changed.take(self.retrial.envs()).unzip();
            let Some(&last) = starts.last() else { return };
            next = match self.attempt(&candidates) {
                // Other steps have moved into the place of those that are gone.
                Some(index) if self.play.steps() < steps => starts[index],
                Some(index) => starts[index] + len,
                None => last + len,
            };
        }
    }

    /// Gives the index of the candidate that fails first, and keeps that if it is smaller. Each
    /// holds its last action for as long as the present play lasts.
    fn attempt(&mut self, candidates: &[Play]) -> Option<usize> {
        let steps = self.play.steps();
        self.env_steps += steps * candidates.len();
        let replay_of = |play: &Play| {
            let last = play.actions().last().into_iter().flat_map(iter::repeat);
            Replay::new(self.seed, play.actions().chain(last).take(steps).collect())
        };
        let replays: Vec<_> = candidates.iter().map(replay_of).collect();
        let failure = self.retrial.first_failure(&replays, steps)?;
        if size(&failure.play) < size(&self.play) {
            self.play = failure.play;
        }
        Some(failure.env)
    }
}

fn without(play: &Play, steps: Range<usize>) -> Play {
    play.actions().take(steps.start).chain(play.actions().skip(steps.end)).collect()
}

fn with_earlier_action_held(play: &Play, steps: Range<usize>) -> Play {
    let held = play.at(steps.start.saturating_sub(1)).expect("the steps are the play's");
    let action_at = |(step, action)| if steps.contains(&step) { held } else { action };
    play.actions().enumerate().map(action_at).collect()
}
