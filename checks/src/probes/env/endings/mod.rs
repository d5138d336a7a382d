//! What the first agent observed around the ends of its episodes.

mod verdict;

use std::mem;

use scrutineer_sdk::Resets;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::verdict::Verdict;
use super::features::Features;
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
                let text = format!("`{}` is such a last observation", row.layout.name);
                locate(subject, frame, env, row.layout, text)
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
