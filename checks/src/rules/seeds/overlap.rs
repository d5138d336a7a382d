//! The check `seeds.overlap`: neighbouring seeds do not give copies of each other's values.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::ChannelLayout;

use crate::probes::batches::for_each_part;
use crate::probes::correlation::{Correlation, RankedSurvey};
use crate::probes::digests::with_all_frames;
use crate::probes::episodes::by_seed_alone;
use crate::probes::locate::written_by;
use crate::probes::statistics::{SIGNIFICANCE, chance_of_wins};
use crate::probes::survey::{MIN_PAIRS, Survey};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::{Units, follows_its_seed, is_generator};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

/// So many trials tell whether an array needs a closer look.
const SCREENING_TRIALS: usize = 4;
/// So many more trials decide about an array whose neighbours seem close.
const DECIDING_TRIALS: usize = 64;
/// A trial is a seed, the next seed and an unrelated one.
const ENVS_PER_TRIAL: usize = 3;
const MAX_SEED_BITS: u32 = 31;
/// A shorter array is not judged.
const MIN_VALUES: usize = 4;
/// Only the start of a longer array is compared, which bounds the memory.
const MAX_VALUES: usize = 1 << 14;
const MAX_SHIFT: usize = 8;

const MEASURES: [Measure; 2] = [
    Measure { distance: distance_when_shifted, likeness: "nearly a shifted copy of" },
    Measure { distance: distance_as_sets, likeness: "largely the values of" },
];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("seeds.overlap", run)
        .only_for(follows_its_seed)
        .by_results_of(is_generator)
        .rule(
            "Neighbouring seeds do not give shifted or largely shared copies of each other's \
             values.",
        )
        .method(
            "Compares each array of a seed with that of the next seed and with that of an \
             unrelated one: under small shifts, and as a bag of values. If neighbours seem \
             closer, 64 more trials decide at p < 1e-9. Then ranks up to 64 values of each of 1,025 \
             consecutive seeds, and the steps between them, and correlates every two in seeds up \
             to 6 apart. Independent seeds fail that in fewer than one run in 1e9. A value that \
             follows a pattern over all seeds, as a copy of the seed does, is left out.",
        )
        .reach("1,025 seeds, and more at a low yield, until 80 pairs of neighbours are valid.")
        .cure(
            "Do not draw element `k` from `seed + k`. Nor may the seed be the position in one \
             stream. Start from `Rng::new(seed)`, and give each element a stream of its own with \
             `fork(k)`.",
        )
        .cure_in_c(
            "Do not draw element `k` from `seed + k`. Nor may the seed be the position in one \
             stream. Put the seed through a mixer such as SplitMix64 before adding anything to \
             it.",
        )
        .cure_in_python(
            "Do not draw element `k` from `seed + k`. Use one generator for all, or \
             `np.random.default_rng([seed, k])`.",
        )
        .skipped(
            "When the plugin is declared unseeded, no value changes with the seed, or fewer than 64 \
             of 32,800 seeds are valid together with the next.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    if !subject.declaration().seeded {
        skip!("declared unseeded");
    }
    subject.effort.require_large_batches()?;
    let survey = Survey::of(subject)?;
    let arrays = by_seed_alone(subject, 0, judge_arrays)?;
    if let Some(correlation) = RankedSurvey::of(survey).find_correlation() {
        return Err(correlated(subject, survey, correlation)?);
    }

    let seeds = survey.envs.len();
    let pairs = survey.pairs(1).len();
    let values = survey.columns.len();
    if arrays == 0 && values == 0 {
        skip!("no value of a valid env changes with the seed");
    }
    if pairs < MIN_PAIRS {
        return Err(Finding::unobserved(format!(
            "only {pairs} of {seeds} seeds are valid together with the next"
        )));
    }
    let note = format!(
        "{} and {} in {pairs} pairs of neighbouring seeds",
        counted(arrays, "array"),
        counted(values, "value")
    );
    Ok(Pass::new(note)
        .with_count("arrays", arrays)
        .with_count("values", values)
        .with_count("seeds", seeds)
        .with_count("pairs", pairs))
}

/// The failure for two places that go together in neighbouring seeds.
fn correlated(
    subject: &Subject<'_>,
    survey: &Survey,
    Correlation { earlier, later, channel, lag, strength, pairs }: Correlation,
) -> Result<Finding, Finding> {
    let baseline = subject.baseline(&subject.batches()[0])?;
    let layout = baseline.snapshot.layouts().nth(channel).expect("all runs have the same channels");
    let writers = written_by(subject, layout);
    let seed = survey.seed(0);
    let message = format!(
        "{later} of seed s + {lag} follows {earlier} of seed s: their ranks have a correlation of \
         {strength:.2} over {pairs} pairs of seeds from {seed}{writers}"
    );
    Ok(Finding::Fail(message)
        .at(Location { seed: Some(seed), ..writers.location() })
        .with_count("lag", lag)
        .with_count("pairs", pairs))
}

/// Fails if neighbours share the values of an array, and counts the arrays that change with the seed.
fn judge_arrays(subject: &Subject<'_>) -> Result<usize, Finding> {
    let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
    let screening = Trials::generate(subject, &mut rng, SCREENING_TRIALS)?;
    let channels = screening.channel_of_each_array();
    let comparisons = MEASURES.len() * channels.len();

    // The deciding trials take long, so they are made only once an array needs them.
    let mut deciding = None;
    let mut varying_arrays = 0;
    for (&name, &channel) in &channels {
        for measure in MEASURES {
            let screened = screening.score(name, measure);
            if screened.closer <= screened.further {
                continue;
            }
            let trials = match &deciding {
                Some(trials) => trials,
                None => deciding.insert(Trials::generate(subject, &mut rng, DECIDING_TRIALS)?),
            };
            let score = trials.score(name, measure);
            if chance_of_wins(score.closer, score.further) * (comparisons as f64) < SIGNIFICANCE {
                return Err(overlap(subject, name, channel, measure, &score));
            }
        }
        if screening.of_array(name).any(|trial| trial.own.values != trial.unrelated.values) {
            varying_arrays += 1;
        }
    }
    Ok(varying_arrays)
}

/// The failure for the array called `name`, whose neighbours are close by `measure`.
fn overlap(
    subject: &Subject<'_>,
    name: &str,
    channel: &ChannelLayout,
    measure: Measure,
    score: &Score,
) -> Finding {
    let Distances { seed, to_next, to_unrelated } = score.example;
    let next_seed = seed + 1;
    let likeness = measure.likeness;
    let closer = score.closer;
    let writers = written_by(subject, channel);
    let message = format!(
        "`{name}` of seed {next_seed} is {likeness} that of seed {seed}: {:.0}% differs, against \
         {:.0}% for an unrelated seed. Neighbours were far closer in {closer} of {DECIDING_TRIALS} \
         trials{writers}",
        100.0 * to_next,
        100.0 * to_unrelated
    );
    Finding::Fail(message)
        .at(Location { seed: Some(seed), ..writers.location() })
        .with_count("trials", DECIDING_TRIALS)
        .with_count("closer_trials", closer)
}

/// The values of one array of one env.
struct Array {
    /// The index of the channel that holds it.
    channel: usize,
    values: Vec<u64>,
    /// For each axis, the number of values in a step along it.
    strides: Vec<usize>,
}

/// What the envs of some trials gave.
struct Trials {
    batch: Batch,
    layouts: Vec<ChannelLayout>,
    /// For each env, its arrays by name.
    arrays: Vec<BTreeMap<String, Array>>,
}

/// One array in the three envs of a trial.
struct ArrayTrial<'t> {
    seed: u64,
    own: &'t Array,
    next: &'t Array,
    unrelated: &'t Array,
}

/// How the trials of one array went by one measure.
#[derive(Default)]
struct Score {
    /// The trials in which the next seed was far closer than the unrelated one.
    closer: usize,
    /// The trials in which the unrelated seed was far closer than the next one.
    further: usize,
    /// The last trial in which the next seed was far closer.
    example: Distances,
}

/// How far the array of a seed is from those of the other two seeds of its trial.
#[derive(Default)]
struct Distances {
    seed: u64,
    to_next: f64,
    to_unrelated: f64,
}

impl Trials {
    fn generate(
        subject: &Subject<'_>,
        rng: &mut ChaCha8Rng,
        trials: usize,
    ) -> Result<Self, Finding> {
        let bits = subject.declaration().seed_bits.min(MAX_SEED_BITS);
        let mut draw = || rng.next_u64() >> (u64::BITS - bits);
        let mut seeds = Vec::new();
        for _ in 0..trials {
            let seed = draw();
            let unrelated = draw();
            seeds.extend([seed, seed + 1, unrelated]);
        }
        let envs = seeds.len();
        let batch = Batch::new(seeds).with_samples(vec![0; envs]);
        let mut layouts = Vec::new();
        let mut arrays = Vec::new();
        for_each_part(&with_all_frames(subject), &batch, |part| {
            layouts = part.layouts().cloned().collect();
            arrays.extend((0..part.batch().envs()).map(|env| arrays_of_env(&part, env)));
        })?;
        Ok(Self { batch, layouts, arrays })
    }

    /// The name of each array that any env has, with the channel that holds it.
    fn channel_of_each_array(&self) -> BTreeMap<&str, &ChannelLayout> {
        let arrays = self.arrays.iter().flatten();
        arrays.map(|(name, array)| (name.as_str(), &self.layouts[array.channel])).collect()
    }

    /// The trials in which all three envs have the array called `name`.
    fn of_array(&self, name: &str) -> impl Iterator<Item = ArrayTrial<'_>> {
        let first_envs = (0..self.arrays.len()).step_by(ENVS_PER_TRIAL);
        first_envs.filter_map(move |env| {
            Some(ArrayTrial {
                seed: self.batch.seeds()[env],
                own: self.arrays[env].get(name)?,
                next: self.arrays[env + 1].get(name)?,
                unrelated: self.arrays[env + 2].get(name)?,
            })
        })
    }

    fn score(&self, name: &str, measure: Measure) -> Score {
        let mut score = Score::default();
        for trial in self.of_array(name) {
            let to_next = (measure.distance)(trial.own, trial.next);
            let to_unrelated = (measure.distance)(trial.own, trial.unrelated);
            if 2.0 * to_unrelated < to_next {
                score.further += 1;
            }
            if 2.0 * to_next < to_unrelated {
                score.closer += 1;
                score.example = Distances { seed: trial.seed, to_next, to_unrelated };
            }
        }
        score
    }
}

/// The env's arrays that are long enough to judge, by name. An env that is not valid has none.
fn arrays_of_env(snapshot: &Snapshot, env: usize) -> BTreeMap<String, Array> {
    let mut arrays = BTreeMap::new();
    if !snapshot.is_valid(env) {
        return arrays;
    }
    for (channel, row) in snapshot.rows(env).enumerate() {
        let Some(real_len) = snapshot.real_len(row.layout, env) else { continue };
        for (name, array) in arrays_in_row(channel, row.head(real_len)) {
            if array.values.len() >= MIN_VALUES {
                arrays.insert(name, array);
            }
        }
    }
    arrays
}

/// The named arrays of a row's document, or else the row as one array.
fn arrays_in_row(channel: usize, row: Row<'_>) -> Vec<(String, Array)> {
    let mut arrays = Vec::new();
    if let Some(document) = row.document() {
        for (name, mut values) in document.series() {
            values.truncate(MAX_VALUES);
            arrays.push((name, Array { channel, values, strides: Vec::new() }));
        }
    } else {
        let values = row.lanes().take(MAX_VALUES).map(bits_of_lane).collect();
        let array = Array { channel, values, strides: strides(row.layout) };
        arrays.push((row.layout.name.clone(), array));
    }
    arrays
}

/// Packs a lane's bytes into one number, so that equal lanes give equal numbers.
fn bits_of_lane(lane: &[u8]) -> u64 {
    lane.iter().fold(0, |bits, &byte| (bits << 8) | u64::from(byte))
}

/// The number of lanes in a step along each axis, from the last axis to the first.
fn strides(layout: &ChannelLayout) -> Vec<usize> {
    let mut strides = Vec::new();
    let mut stride = layout.element.lanes();
    for len in layout.shape.iter().rev() {
        strides.push(stride);
        stride *= len;
    }
    strides
}

/// One way in which two arrays can be alike.
#[derive(Clone, Copy)]
struct Measure {
    /// Says how unlike two arrays are, from 0 to 1.
    distance: fn(&Array, &Array) -> f64,
    /// What a message calls an array that is close to another.
    likeness: &'static str,
}

/// The least share of values that differ under a small shift, or one by a step along any axis.
fn distance_when_shifted(one: &Array, other: &Array) -> f64 {
    let shorter_len = one.values.len().min(other.values.len());
    let mut least = 1.0_f64;
    for shift in (0..=MAX_SHIFT).chain(one.strides.iter().copied()) {
        if 2 * shift <= shorter_len {
            least = least.min(share_that_differs(&one.values[shift..], &other.values));
            least = least.min(share_that_differs(&other.values[shift..], &one.values));
        }
    }
    least
}

/// The share of places at which two lists differ, within the shorter.
fn share_that_differs(one: &[u64], other: &[u64]) -> f64 {
    let differing = one.iter().zip(other).filter(|(ours, theirs)| ours != theirs).count();
    differing as f64 / one.len().min(other.len()) as f64
}

/// The share of the distinct values of `one` that `other` lacks.
fn distance_as_sets(one: &Array, other: &Array) -> f64 {
    let ours = sorted_distinct_values(one);
    let theirs = sorted_distinct_values(other);
    let lacking = ours.iter().filter(|value| theirs.binary_search(value).is_err()).count();
    lacking as f64 / ours.len() as f64
}

fn sorted_distinct_values(array: &Array) -> Vec<u64> {
    let mut values = array.values.clone();
    values.sort_unstable();
    values.dedup();
    values
}
