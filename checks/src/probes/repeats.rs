//! Finds the outputs that a survey has more than once, and runs them again for a closer look.

use std::collections::{BTreeMap, HashMap};

use scrutineer_sdk::TERMINAL;

use super::episodes::by_seed_alone;
use super::labels::digest_without;
use super::long_runs::steps_past_an_end;
use super::places::sampled_data;
use super::survey::{SURVEY_SEEDS, Survey};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::recorder::Recorder;
use crate::subject::course::schedule::Retention;
use crate::subject::snapshot::Snapshot;

/// An output that more seeds give may be a fallback, which says nothing of the other outputs.
const MAX_SEEDS_OF_A_RARE_REPEAT: usize = 3;
/// For 1,025 seeds and 2^32 equally likely outputs, so many repeats have a chance of 3e-13.
const MIN_RARE_REPEATS: usize = 3;
const RERUN_PAIRS: usize = 8;

/// The valid envs of a survey, grouped by their outputs.
pub(crate) struct Repeats {
    pub(crate) envs: usize,
    /// The envs of each output that more than one has, in the order of their first envs.
    repeated: Vec<Vec<usize>>,
    /// The number of outputs that only one env has.
    unique: usize,
}

impl Repeats {
    pub(crate) fn of(survey: &Survey) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (env, surveyed) in survey.valid() {
            groups.entry(surveyed.digest).or_default().push(env);
        }
        let (mut repeated, unique): (Vec<_>, Vec<_>) =
            groups.into_values().partition(|envs| envs.len() > 1);
        repeated.sort();
        Self { envs: survey.valid().count(), repeated, unique: unique.len() }
    }

    pub(crate) fn distinct(&self) -> usize {
        self.repeated.len() + self.unique
    }

    /// Whether most outputs repeat, or more of the rare ones than chance allows in a large set.
    pub(crate) fn are_from_a_small_set(&self) -> bool {
        let most_repeat = self.repeated.len() > self.unique.max(1);
        most_repeat || self.rare() >= MIN_RARE_REPEATS * self.envs.div_ceil(SURVEY_SEEDS)
    }

    /// Whether there are rare repeats, but too few to decide by.
    pub(crate) fn may_be_from_a_small_set(&self) -> bool {
        self.rare() > 0 && !self.are_from_a_small_set()
    }

    fn rare(&self) -> usize {
        self.repeated.iter().filter(|envs| envs.len() <= MAX_SEEDS_OF_A_RARE_REPEAT).count()
    }

    /// Pairs of envs with equal outputs, one after the other, and of as many outputs as can be.
    fn pairs(&self) -> Vec<usize> {
        let pair_of_each = |round: usize| {
            self.repeated.iter().filter_map(move |envs| envs.get(2 * round..2 * round + 2))
        };
        (0..RERUN_PAIRS).flat_map(pair_of_each).take(RERUN_PAIRS).flatten().copied().collect()
    }
}

/// What some pairs of seeds with equal outputs give in a small batch.
pub(crate) struct Rerun {
    /// The first pair.
    pub(crate) seeds: [u64; 2],
    /// Whether each pair is equal, which for an environment means all through its first episode.
    pub(crate) is_repeated: bool,
    /// The values of an output, of which a long row gives only a sample.
    pub(crate) values: usize,
    /// In how many of them two different outputs typically differ.
    pub(crate) differing_values: usize,
}

impl Rerun {
    /// There must be an output that repeats.
    pub(crate) fn of(
        subject: &Subject<'_>,
        survey: &Survey,
        repeats: &Repeats,
    ) -> Result<Self, Finding> {
        let batch = survey.batch(repeats.pairs());
        let (start, is_repeated) = if subject.is_component() {
            let steps = steps_past_an_end(subject);
            by_seed_alone(subject, steps, |subject| play_first_episodes(subject, survey, &batch))?
        } else {
            (generate_again(subject, survey, &batch)?, true)
        };
        let outputs = repeats.repeated.len().min(RERUN_PAIRS);
        let mut distances: Vec<_> =
            (1..outputs).map(|pair| distance(&start, 2 * pair - 2, 2 * pair)).collect();
        distances.sort_unstable();
        Ok(Self {
            seeds: [batch.seeds()[0], batch.seeds()[1]],
            is_repeated,
            values: sampled_data(&start, 0).len(),
            differing_values: distances.get(distances.len() / 2).copied().unwrap_or(0),
        })
    }
}

/// Generates the pairs, which must be as equal as they were in the survey's large batch.
fn generate_again(
    subject: &Subject<'_>,
    survey: &Survey,
    batch: &Batch,
) -> Result<Snapshot, Finding> {
    let result = subject.generate(batch)?;
    if (0..batch.envs()).step_by(2).all(|env| equals_next(survey, &result, env)) {
        return Ok(result);
    }
    let cause = "seeds that give one output in a large batch do not in a small one";
    Err(Finding::blocked_by("batch_independence.sizes", cause))
}

/// The start of the pairs, and whether each stays equal to the end of its first episode.
fn play_first_episodes(
    subject: &Subject<'_>,
    survey: &Survey,
    batch: &Batch,
) -> Result<(Snapshot, bool), Finding> {
    let mut start = None;
    let mut running: Vec<_> = (0..batch.envs()).step_by(2).collect();
    let mut is_repeated = true;
    let mut player = Player::blocking(subject, batch)?;
    let mut recorder = Recorder::new(Retention::Digests { detailed_step: None });
    player.play_into(&player.usual_script(), &mut recorder, |frame| {
        start.get_or_insert_with(|| frame.clone());
        is_repeated &= running.iter().all(|&env| equals_next(survey, frame, env));
        running.retain(|&env| frame.row(TERMINAL, env).is_ok_and(|flag| flag.number() == 0.0));
        Ok(())
    })?;
    Ok((start.unwrap_or_else(|| Snapshot::empty(batch)), is_repeated))
}

fn equals_next(survey: &Survey, frame: &Snapshot, env: usize) -> bool {
    digest_without(&survey.labels, frame, env) == digest_without(&survey.labels, frame, env + 1)
}

/// The number of places in which two envs differ, or which only one of them has.
fn distance(frame: &Snapshot, one: usize, other: usize) -> usize {
    let ours: HashMap<_, _> =
        sampled_data(frame, one).iter().map(|datum| (datum.place, datum.bits)).collect();
    let theirs = sampled_data(frame, other);
    let equal = theirs.iter().filter(|datum| ours.get(&datum.place) == Some(&datum.bits)).count();
    ours.len().max(theirs.len()) - equal
}
