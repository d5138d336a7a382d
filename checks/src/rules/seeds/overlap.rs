use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::probes::episodes::by_seed_alone;
use crate::probes::locate::written_by;
use crate::probes::statistics::{SIGNIFICANCE, chance_of_wins};
use crate::registry::{Check, Outcome, counted, fail_at};
use crate::rules::{Units, follows_its_seed};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

const SCREEN: usize = 4;
const TRIALS: usize = 64;
const LEAST_VALUES: usize = 4;
const MOST_SHIFT: usize = 8;

/// How unlike two rows are, from 0 to 1.
type Measure = fn(&Series, &Series) -> f64;

const MEASURES: [(Measure, &str); 2] =
    [(unlike_when_shifted, "nearly a shifted copy of"), (unshared, "largely the values of")];

pub(crate) fn check() -> Check<Units> {
    Check::new("seeds.overlap", |it: &Subject<'_>| by_seed_alone(it, 0, run))
        .only_for(follows_its_seed)
        .rule(
            "Neighbouring seeds do not give shifted or largely shared copies of each other's \
             values.",
        )
        .method(
            "Compares each array of a seed with that of the next seed and with that of an \
             unrelated one: under small shifts, and as a bag of values. If neighbours seem \
             closer, 64 more trials decide at p < 1e-9.",
        )
        .cure(
            "Do not draw element `k` from `seed + k`. Give each element a stream of its own with \
             `Rng::new(seed).fork(k)`.",
        )
        .skipped(
            "When the plugin is declared unseeded, or no valid env has an array of 4 values that \
             changes with the seed.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let plugin = subject.declaration();
    if !plugin.seeded {
        skip!("declared unseeded");
    }
    subject.effort.require_large_batches()?;
    let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
    let mut trials = |count: usize| {
        let mut draw = || rng.next_u64() >> (u64::BITS - plugin.seed_bits.min(31));
        let seeds = (0..count).flat_map(|_| {
            let seed = draw();
            [seed, seed + 1, draw()]
        });
        subject.generate(&Batch::new(seeds).with_samples(vec![0; 3 * count])).map(Trials::of)
    };
    let (screen, mut confirmation, mut judged) = (trials(SCREEN)?, None, 0);
    let arrays =
        BTreeMap::from_iter(screen.envs.iter().flatten().map(|(name, it)| (name, it.channel)));
    for (&name, &channel) in &arrays {
        let mut varies = false;
        for (measure, likeness) in MEASURES {
            let first = Score::of(&screen, name, measure);
            varies |= first.varied > 0;
            if first.closer <= first.further {
                continue;
            }
            let more = match &confirmation {
                Some(more) => more,
                None => confirmation.insert(trials(TRIALS)?),
            };
            let Score { closer, further, example, .. } = Score::of(more, name, measure);
            if chance_of_wins(closer, further) * ((MEASURES.len() * arrays.len()) as f64)
                < SIGNIFICANCE
            {
                let (seed, ours, theirs) = example;
                let layout =
                    screen.snapshot.layouts().nth(channel).expect("the array is of a channel");
                let writers = written_by(subject, layout);
                fail_at!(
                    writers.location(),
                    "`{name}` of seed {} is {likeness} that of seed {seed}: {:.0}% differs, against {:.0}% for an unrelated seed. Neighbours were far closer in {closer} of {TRIALS} trials{writers}",
                    seed + 1,
                    100.0 * ours,
                    100.0 * theirs
                );
            }
        }
        judged += usize::from(varies);
    }
    if judged == 0 {
        skip!("no array of a valid env changes with the seed");
    }
    Ok(format!("{} of neighbouring seeds", counted(judged, "array")))
}

/// How trials went for one channel. Each is three envs: a seed, the next, and an unrelated one.
#[derive(Default)]
struct Score {
    /// Those in which the neighbour was far closer than the unrelated seed, and the other way
    /// round.
    closer: usize,
    further: usize,
    varied: usize,
    /// A seed of the first kind, with both distances.
    example: (u64, f64, f64),
}

impl Score {
    fn of(trials: &Trials, name: &str, measure: Measure) -> Self {
        let mut score = Self::default();
        let row = |env: usize| trials.envs[env].get(name);
        for env in (0..trials.envs.len()).step_by(3) {
            let (Some(own), Some(next), Some(unrelated)) = (row(env), row(env + 1), row(env + 2))
            else {
                continue;
            };
            let (ours, theirs) = (measure(own, next), measure(own, unrelated));
            score.varied += usize::from(own.values != unrelated.values);
            score.further += usize::from(2.0 * theirs < ours);
            if 2.0 * ours < theirs {
                (score.closer, score.example) =
                    (score.closer + 1, (trials.snapshot.batch().seeds()[env], ours, theirs));
            }
        }
        score
    }
}

/// The values of one array of one env.
struct Series {
    channel: usize,
    values: Vec<u64>,
    /// The values in a step along each axis.
    strides: Vec<usize>,
}

struct Trials {
    snapshot: Snapshot,
    /// The arrays of each env by name, and none if it is not valid.
    envs: Vec<BTreeMap<String, Series>>,
}

impl Trials {
    fn of(snapshot: Snapshot) -> Self {
        let of_env = |env| {
            let rows = snapshot.rows(env).enumerate().filter(|_| snapshot.is_valid(env));
            let real = rows.filter_map(|(channel, row)| {
                Some((channel, row.head(snapshot.real_len(row.layout, env)?)))
            });
            real.flat_map(|(channel, row)| series(channel, row))
                .filter(|(_, it)| it.values.len() >= LEAST_VALUES)
                .collect()
        };
        Self { envs: (0..snapshot.batch().envs()).map(of_env).collect(), snapshot }
    }
}

fn series(channel: usize, row: Row<'_>) -> Vec<(String, Series)> {
    if let Some(document) = row.document() {
        let series = document.series().into_iter();
        return series
            .map(|(name, values)| (name, Series { channel, values, strides: Vec::new() }))
            .collect();
    }
    let (lanes, axes) = (row.layout.element.lanes(), row.layout.shape.iter().rev());
    let strides = axes.scan(lanes, |stride, axis| Some(std::mem::replace(stride, *stride * axis)));
    let values =
        row.lanes().map(|lane| lane.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)));
    vec![(
        row.layout.name.clone(),
        Series { channel, values: values.collect(), strides: strides.collect() },
    )]
}

/// The least share of values that differ under a small shift, or one by a step along any axis.
fn unlike_when_shifted(one: &Series, other: &Series) -> f64 {
    let (strides, one, other) = (one.strides.iter().copied(), &one.values, &other.values);
    let shifts = (0..=MOST_SHIFT).chain(strides).filter(|&it| 2 * it <= one.len().min(other.len()));
    let unlike = |ahead: &[u64], behind: &[u64]| {
        ahead.iter().zip(behind).filter(|(a, b)| a != b).count() as f64
            / ahead.len().min(behind.len()) as f64
    };
    shifts
        .flat_map(|shift| [unlike(&one[shift..], other), unlike(&other[shift..], one)])
        .fold(1.0, f64::min)
}

/// The share of the distinct values of `one` that `other` lacks.
fn unshared(one: &Series, other: &Series) -> f64 {
    let [one, other] = [one, other].map(|series| {
        let mut values = series.values.clone();
        values.sort_unstable();
        values.dedup();
        values
    });
    one.iter().filter(|value| other.binary_search(value).is_err()).count() as f64 / one.len() as f64
}
