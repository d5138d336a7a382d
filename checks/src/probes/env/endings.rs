//! What the first agent observed around the ends of its episodes.

use std::mem;

use scrutineer_sdk::Resets;
use xxhash_rust::xxh3::xxh3_64;

use super::features::{Features, Ranges};
use super::referee::Referee;
use super::terms::Terms;
use crate::probes::locate::locate;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;

/// The most endings of each kind that are kept.
const MAX_ENDINGS: usize = 512;
/// Fewer endings than this show nothing.
pub(crate) const MIN_ENDINGS: usize = 16;
/// By how much of its width the range of the first observations is widened, as few were seen.
const START_MARGIN: f32 = 0.25;
/// A change is a jump if it is so many times the greatest of any ordinary step.
const JUMP: f32 = 1.5;

/// What one agent saw: some of its numbers, and a digest of each observation.
#[derive(Clone, Default)]
pub(super) struct View {
    pub(super) features: Vec<f32>,
    digests: Vec<u64>,
}

/// The end of an episode that had more than one step.
struct Ending {
    /// The features one step earlier.
    before: Vec<f32>,
    /// What is given as the episode's last observation.
    last: View,
    /// The digests of the next episode's first observation. If that is never shown, they are those
    /// of the env's first episode.
    next_first: Vec<u64>,
}

/// The endings of one kind.
#[derive(Default)]
struct Kind {
    endings: Vec<Ending>,
    /// For each observation, a failure that says where the first of them is.
    examples: Vec<Finding>,
}

/// Follows one env.
#[derive(Default)]
pub(super) struct Watcher {
    /// The features of the last frame.
    pub(super) now: Vec<f32>,
    before: Vec<f32>,
    first: Vec<u64>,
    /// The steps that the agent's episode had before the last frame.
    earlier_steps: usize,
    /// An ending that waits for the next step, and whether it was a time-out.
    unfinished: Option<(Ending, bool)>,
}

/// The endings of all envs.
pub(crate) struct Endings {
    pub(super) features: Features,
    /// The features of first observations, for some seeds.
    starts: Vec<Vec<f32>>,
    /// The greatest change of each feature in a step that ended nothing.
    greatest_steps: Vec<f32>,
    terminations: Kind,
    time_outs: Kind,
}

/// Why some last observations cannot be those of their episodes.
pub(crate) enum Verdict {
    /// So many of them are all the next episode's first.
    AreNextFirst(usize),
    /// So many of them are all like first ones, and unlike what came just before.
    AreLikeFirst(usize),
    /// So many time-outs all gave the same, whatever came just before.
    AreAlwaysTheSame(usize),
}

impl Endings {
    pub(super) fn new(features: Features) -> Self {
        Self {
            starts: Vec::new(),
            greatest_steps: vec![0.0; features.len()],
            features,
            terminations: Kind::default(),
            time_outs: Kind::default(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.terminations.endings.len() + self.time_outs.endings.len()
    }

    /// Whether those of either kind can be judged.
    pub(crate) fn are_enough(&self) -> bool {
        self.terminations.endings.len().max(self.time_outs.endings.len()) >= MIN_ENDINGS
    }

    /// Starts to follow an env that has just been reset.
    pub(super) fn watch(&mut self, terms: &Terms, frame: &Snapshot, env: usize) -> Watcher {
        let first = digests(terms, frame, env, false);
        let mut watcher = Watcher { first, ..Watcher::default() };
        self.features.read(frame, env, 0, &mut watcher.now);
        if self.starts.len() < MAX_ENDINGS && frame.is_valid(env) {
            self.starts.push(watcher.now.clone());
        }
        watcher
    }

    /// Follows a step that `referee` has followed.
    pub(super) fn follow(
        &mut self,
        subject: &Subject<'_>,
        terms: &Terms,
        (watcher, referee): (&mut Watcher, &Referee),
        (frame, env): (&Snapshot, usize),
    ) {
        mem::swap(&mut watcher.before, &mut watcher.now);
        self.features.read(frame, env, 0, &mut watcher.now);
        if let Some((ending, is_time_out)) = watcher.unfinished.take() {
            let next_first = digests(terms, frame, env, false);
            self.kind(is_time_out).endings.push(Ending { next_first, ..ending });
        }
        let agent = &referee.agents[0];
        let earlier_steps = mem::replace(&mut watcher.earlier_steps, agent.steps);
        if earlier_steps == 0 || !agent.has_acted {
            return;
        }
        let flags = terms.roles().flags(frame, env);
        if !flags.has_ended(0) {
            let changes = watcher.now.iter().zip(&watcher.before).map(|(now, then)| now - then);
            for (greatest, change) in self.greatest_steps.iter_mut().zip(changes) {
                *greatest = greatest.max(change.abs());
            }
            return;
        }
        let is_at_limit = terms.limit.is_some_and(|limit| earlier_steps + 1 >= limit);
        let is_time_out = is_at_limit || !flags.is_terminal(0);
        // An agent that leaves while others go on has no next episode yet.
        let has_left = terms.roles().alive.is_some() && !referee.is_over;
        if has_left || self.kind(is_time_out).endings.len() >= MAX_ENDINGS {
            return;
        }
        let features = self.features.read_final(frame, env);
        let last = View { features, digests: digests(terms, frame, env, true) };
        let next_first = match terms.roles().finals.is_empty() {
            true => watcher.first.clone(),
            false => digests(terms, frame, env, false),
        };
        let ending = Ending { before: watcher.before.clone(), last, next_first };
        let kind = self.kind(is_time_out);
        if kind.examples.is_empty() {
            let example = |&observation| {
                let row = frame.row_at(last_field(terms, observation), env);
                locate(subject, frame, env, row.layout, "an episode ends".to_owned())
            };
            kind.examples = terms.roles().observations.iter().map(example).collect();
        }
        if terms.resets == Some(Resets::NextStep) && referee.is_over {
            watcher.unfinished = Some((ending, is_time_out));
        } else {
            kind.endings.push(ending);
        }
    }

    fn kind(&mut self, is_time_out: bool) -> &mut Kind {
        if is_time_out { &mut self.time_outs } else { &mut self.terminations }
    }

    /// Judges the last values of the observations at these places among all, taken together. A
    /// verdict comes with the failure at one of the endings.
    pub(crate) fn judge(&self, terms: &Terms, places: &[usize]) -> Option<(Verdict, &Finding)> {
        let fields: Vec<_> =
            places.iter().map(|&place| terms.roles().observations[place]).collect();
        let is_judged = |(feature, field)| fields.contains(&field).then_some(feature);
        let features: Vec<_> = self.features.fields().enumerate().filter_map(is_judged).collect();
        [(&self.time_outs, true), (&self.terminations, false)].into_iter().find_map(
            |(kind, is_time_out)| {
                let case = Case { all: self, endings: &kind.endings, places, features: &features };
                Some((case.verdict(is_time_out)?, &kind.examples[*places.first()?]))
            },
        )
    }
}

/// The field that has the last value of an observation.
fn last_field(terms: &Terms, observation: usize) -> usize {
    let link = terms.roles().finals.iter().find(|link| link.about == observation);
    link.map_or(observation, |link| link.field)
}

/// A digest of each observation of the first agent, or else of its final value.
fn digests(terms: &Terms, frame: &Snapshot, env: usize, is_final: bool) -> Vec<u64> {
    let digest = |&field: &usize| {
        let row = frame.row_at(if is_final { last_field(terms, field) } else { field }, env);
        xxh3_64(&row.bytes[terms.part_of(0, row.layout, row.bytes.len())])
    };
    terms.roles().observations.iter().map(digest).collect()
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
        let last_varies =
            self.any(|ending| !self.is_same(&ending.last.digests, &first.last.digests));
        let before_varies = self.any(|ending| self.differs(&ending.before, &first.before));

        // An episode may end by coming back to its one start. A time-out cannot always do so.
        let is_next_first =
            !self.any(|ending| !self.is_same(&ending.last.digests, &ending.next_first));
        let has_moved = self.any(|ending| self.differs(&ending.before, &ending.last.features));
        if is_next_first
            && has_moved
            && (has_jumped || last_varies || (is_time_out && before_varies))
        {
            return Some(Verdict::AreNextFirst(count));
        }
        if !has_jumped {
            return None;
        }
        if last_varies {
            let is_telling = telling().next().is_some();
            return (is_telling && self.are_like_starts()).then_some(Verdict::AreLikeFirst(count));
        }
        // A terminal state may well be blank, since nothing is learned from it.
        (is_time_out && before_varies).then_some(Verdict::AreAlwaysTheSame(count))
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
