use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_sdk::Kind;

use crate::check::{fail, skip};
use crate::probes::row::Row;
use crate::probes::statistics::{SIGNIFICANCE, chance_of_wins};
use crate::{Batch, Check, Outcome, Snapshot, Subject, Units, counted};

const SCREEN: usize = 4;
const TRIALS: usize = 64;
const LEAST_VALUES: usize = 4;
const MOST_SHIFT: usize = 8;

/// How unlike two rows are, from 0 to 1.
type Measure = fn(Row<'_>, Row<'_>) -> f64;

const MEASURES: [(Measure, &str); 2] =
    [(unlike_when_shifted, "nearly a shifted copy of"), (unshared, "largely the values of")];

pub(crate) fn check() -> Check<Units> {
    Check::new("seeds.overlap", run)
        .only_for(|plugin| plugin.kind == Kind::Generator)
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
    let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
    let mut trials = |count: usize| {
        let mut draw = || rng.next_u64() >> (u64::BITS - plugin.seed_bits.min(31));
        let seeds = (0..count).flat_map(|_| {
            let seed = draw();
            [seed, seed + 1, draw()]
        });
        subject.generate(&Batch::new(seeds).with_samples(vec![0; 3 * count]))
    };
    let (screen, mut confirmation, mut judged) = (trials(SCREEN)?, None, 0);
    for (channel, layout) in screen.layouts().enumerate() {
        let mut varies = false;
        for (measure, likeness) in MEASURES {
            let first = Score::of(&screen, channel, measure);
            varies |= first.varied > 0;
            if first.closer <= first.further {
                continue;
            }
            let more = match &confirmation {
                Some(more) => more,
                None => confirmation.insert(trials(TRIALS)?),
            };
            let Score { closer, further, example, .. } = Score::of(more, channel, measure);
            if chance_of_wins(closer, further)
                * ((MEASURES.len() * screen.layouts().count()) as f64)
                < SIGNIFICANCE
            {
                let ((seed, ours, theirs), name) = (example, &layout.name);
                fail!(
                    "`{name}` of seed {} is {likeness} that of seed {seed}: {:.0}% differs, against {:.0}% for an unrelated seed. Neighbours were far closer in {closer} of {TRIALS} trials{}",
                    seed + 1,
                    100.0 * ours,
                    100.0 * theirs,
                    subject.written_by(layout)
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
    fn of(trials: &Snapshot, channel: usize, measure: Measure) -> Self {
        let mut score = Self::default();
        let row = |env| {
            let row = trials.rows(env).nth(channel).filter(|_| trials.is_valid(env))?;
            Some(row.head(trials.real_len(row.layout, env)?))
                .filter(|it| it.lanes().len() >= LEAST_VALUES)
        };
        for env in (0..trials.batch().envs()).step_by(3) {
            let (Some(own), Some(next), Some(unrelated)) = (row(env), row(env + 1), row(env + 2))
            else {
                continue;
            };
            let (ours, theirs) = (measure(own, next), measure(own, unrelated));
            score.varied += usize::from(own.bytes != unrelated.bytes);
            score.further += usize::from(2.0 * theirs < ours);
            if 2.0 * ours < theirs {
                (score.closer, score.example) =
                    (score.closer + 1, (trials.batch().seeds()[env], ours, theirs));
            }
        }
        score
    }
}

fn values(row: Row<'_>) -> Vec<u64> {
    row.lanes()
        .map(|lane| lane.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
        .collect()
}

/// The least share of values that differ under a small shift, or one by a step along any axis.
fn unlike_when_shifted(one: Row<'_>, other: Row<'_>) -> f64 {
    let (lanes, axes) = (one.layout.element.lanes(), one.layout.shape.iter().rev());
    let strides = axes.scan(lanes, |stride, axis| Some(std::mem::replace(stride, *stride * axis)));
    let (one, other) = (values(one), values(other));
    let shifts = (0..=MOST_SHIFT).chain(strides).filter(|&it| 2 * it <= one.len().min(other.len()));
    let unlike = |ahead: &[u64], behind: &[u64]| {
        ahead.iter().zip(behind).filter(|(a, b)| a != b).count() as f64
            / ahead.len().min(behind.len()) as f64
    };
    shifts
        .flat_map(|shift| [unlike(&one[shift..], &other), unlike(&other[shift..], &one)])
        .fold(1.0, f64::min)
}

/// The share of the distinct values of `one` that `other` lacks.
fn unshared(one: Row<'_>, other: Row<'_>) -> f64 {
    let [one, other] = [one, other].map(|row| {
        let mut values = values(row);
        values.sort_unstable();
        values.dedup();
        values
    });
    one.iter().filter(|value| other.binary_search(value).is_err()).count() as f64 / one.len() as f64
}
