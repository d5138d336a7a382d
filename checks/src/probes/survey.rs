//! Runs many consecutive seeds once, and keeps little of each.

use std::sync::{Arc, OnceLock};

use super::batches::{for_each_part, usable_batches};
use super::digests::with_all_frames;
use super::episodes::by_seed_alone;
use super::labels::{digest_without, find_labels};
use super::pilot::{Column, Pilot};
use super::places::{Place, datum_of_lane, datum_of_leaf, real_part};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::snapshot::Snapshot;

/// The seeds of a survey, unless too few of them are valid. It is one past the largest block.
pub(crate) const SURVEY_SEEDS: usize = 1025;
/// With fewer pairs of valid neighbours, not even equal values are proof of anything.
pub(crate) const MIN_PAIRS: usize = 64;
/// At a low yield, a survey goes on until it has so many valid envs and pairs of valid neighbours.
const WANTED_ENVS: usize = 256;
const WANTED_PAIRS: usize = 80;
const MAX_SEEDS: usize = 32 * SURVEY_SEEDS;
/// A run of up to this size is kept for other checks.
const MAX_KEPT_BYTES: usize = 16 << 20;
/// The steps that an environment takes.
const STEPS: usize = 4;

/// What the subject gives for consecutive seeds from its first. All envs have the same input
/// sample and the same actions, so they differ only in their seeds.
#[derive(Clone)]
pub(crate) struct Survey {
    first_seed: u64,
    sample: usize,
    /// The places that only say which seed made an output.
    pub(crate) labels: Vec<Place>,
    /// Those places for a message.
    pub(crate) label_names: Vec<String>,
    pub(crate) columns: Vec<Column>,
    /// For each seed, what it gave if it is valid.
    pub(crate) envs: Vec<Option<Surveyed>>,
}

/// The run of a survey's first seeds, if they were one batch.
#[derive(Default)]
struct WholeRun(OnceLock<Arc<Baseline>>);

fn keep_if_whole(subject: &Subject<'_>, part: Snapshot) {
    // With no inputs to choose from, its seeds are all that tell one batch from another.
    let has_only_seeds = !subject.is_component() && subject.unit().samples() <= 1;
    if has_only_seeds && part.batch().envs() == SURVEY_SEEDS && part.byte_len() <= MAX_KEPT_BYTES {
        let baseline = Baseline { config: part.batch().into(), snapshot: part };
        let _ = subject.cache.get_or_default::<WholeRun>().0.set(Arc::new(baseline));
    }
}

/// What a survey's instance gave for `batch`, if one has run just those seeds.
pub(crate) fn surveyed_run(subject: &Subject<'_>, batch: &Batch) -> Option<Arc<Baseline>> {
    let run = subject.cache.get_or_default::<WholeRun>().0.get()?;
    (run.config.batch.seeds() == batch.seeds()).then(|| Arc::clone(run))
}

/// What one valid env gave.
#[derive(Clone)]
pub(crate) struct Surveyed {
    /// A hash of its output apart from the labels. An environment's is of its start.
    pub(crate) digest: u64,
    /// Its value in each column, or NaN if it lacks that place.
    pub(crate) numbers: Vec<f64>,
}

impl Survey {
    /// The survey of the subject, which all of its checks share.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::run(subject))
    }

    fn run(subject: &Subject<'_>) -> Result<Self, Finding> {
        let [batch, _] = usable_batches(subject)?;
        let valid_env = subject.baseline(batch)?.snapshot.valid_envs().next().unwrap_or(0);
        let mut survey = Self {
            first_seed: subject.batches()[0].seeds()[0],
            sample: batch.samples()[valid_env],
            labels: Vec::new(),
            label_names: Vec::new(),
            columns: Vec::new(),
            envs: Vec::new(),
        };
        for _ in 0..MAX_SEEDS / SURVEY_SEEDS {
            survey.extend(subject, SURVEY_SEEDS)?;
            if !survey.needs_more_seeds() {
                break;
            }
        }
        Ok(survey)
    }

    fn needs_more_seeds(&self) -> bool {
        let pairs = self.pairs(1).len();
        let can_get_pairs = (pairs + 1) * MAX_SEEDS / self.envs.len() >= MIN_PAIRS;
        self.valid().count() < WANTED_ENVS || (pairs < WANTED_PAIRS && can_get_pairs)
    }

    /// Runs so many more seeds, or as many as the plugin's bits leave.
    pub(crate) fn extend(&mut self, subject: &Subject<'_>, seeds: usize) -> Result<(), Finding> {
        let all_seeds = 1_usize.checked_shl(subject.declaration().seed_bits).unwrap_or(usize::MAX);
        let batch = self.batch(self.envs.len()..all_seeds.min(self.envs.len() + seeds));
        let ran = by_seed_alone(subject, STEPS, |subject| {
            for_each_part(&with_all_frames(subject), &batch, |part| {
                self.add(subject, &part);
                keep_if_whole(subject, part);
            })
        });
        // The usual batches ran, so this is a fault of a rare seed or of a large batch.
        ran.map_err(|finding| {
            if !finding.is_failure() {
                return finding;
            }
            let at = (*finding.at).clone();
            Finding::blocked_by("batch_independence.sizes", finding).at(at)
        })
    }

    fn add(&mut self, subject: &Subject<'_>, part: &Snapshot) {
        if self.valid().next().is_none() {
            let pilot = Pilot::of(part);
            let labels = find_labels(&pilot, subject.is_component());
            self.labels = labels.iter().map(|label| label.place()).collect();
            self.label_names = labels.iter().map(|label| label.name(part)).collect();
            self.columns = pilot.columns(part);
        }
        for env in 0..part.batch().envs() {
            let surveyed = part.is_valid(env).then(|| Surveyed {
                digest: digest_without(&self.labels, part.frame(0), env),
                numbers: self.numbers(part, env),
            });
            self.envs.push(surveyed);
        }
    }

    /// The env's value in each column.
    fn numbers(&self, run: &Snapshot, env: usize) -> Vec<f64> {
        let mut numbers = vec![f64::NAN; self.columns.len()];
        for (frame, snapshot) in run.frames().enumerate() {
            for (channel, row) in snapshot.rows(env).enumerate() {
                let leaves = row.document().map(|document| document.leaves());
                let real = real_part(snapshot, env, row);
                for (column, number) in self.columns.iter().zip(&mut numbers) {
                    if column.frame != frame || column.place.channel != channel {
                        continue;
                    }
                    let key = column.place.key;
                    let datum = match &leaves {
                        Some(leaves) => {
                            let leaf = leaves.iter().find(|leaf| leaf.key == key);
                            leaf.map(|leaf| datum_of_leaf(channel, leaf))
                        }
                        None => datum_of_lane(channel, real, key as usize),
                    };
                    *number = datum.map_or(f64::NAN, |datum| datum.number);
                }
            }
        }
        numbers
    }

    /// The seed of one of its envs.
    pub(crate) fn seed(&self, env: usize) -> u64 {
        self.first_seed.wrapping_add(env as u64)
    }

    /// A batch of some of its envs.
    pub(crate) fn batch(&self, envs: impl IntoIterator<Item = usize>) -> Batch {
        let batch = Batch::new(envs.into_iter().map(|env| self.seed(env)));
        batch.with_samples(vec![self.sample; batch.envs()])
    }

    /// Each valid env, with what it gave.
    pub(crate) fn valid(&self) -> impl Iterator<Item = (usize, &Surveyed)> {
        self.envs.iter().enumerate().filter_map(|(env, surveyed)| Some((env, surveyed.as_ref()?)))
    }

    /// Pairs of valid envs whose seeds are `lag` apart. No env is in two, so the pairs are
    /// independent if the seeds are.
    pub(crate) fn pairs(&self, lag: usize) -> Vec<[usize; 2]> {
        let mut is_free: Vec<_> = self.envs.iter().map(Option::is_some).collect();
        let mut pairs = Vec::new();
        for later in lag..is_free.len() {
            if is_free[later - lag] && is_free[later] {
                is_free[later] = false;
                pairs.push([later - lag, later]);
            }
        }
        pairs
    }
}
