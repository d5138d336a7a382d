use std::collections::HashMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::probes::compare::require_repeatable;
use crate::probes::episodes::{by_seed_alone, steps_past_an_end};
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::{Units, follows_its_seed};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;
use crate::{fail, skip};

const ROUNDS: usize = 96;
/// Batches that go on from the first one's seeds.
const NEARBY_ROUNDS: usize = 32;
/// Evidence this unlikely fails nothing, but is too much to call a pass.
const DOUBTFUL: f64 = 1e-4;
const MOST_SUSPECTS: usize = 8;
/// The envs whose rates are pooled or compared, which bounds the correction for many tests.
const MOST_CONTROLS: usize = 64;
/// With more collisions than one in this many, distinct outputs would show little.
const RARE: usize = 20;

pub(crate) fn check() -> Check<Units> {
    Check::new("diversity", |it: &Subject<'_>| by_seed_alone(it, steps_past_an_end(it, 0), run))
        .only_for(follows_its_seed)
        .rule("An env's output changes with its seed, and differs from that of the other envs.")
        .method(
            "Looks for equal outputs within each batch and between the two. If there are any, it \
             measures how often unrelated seeds collide, and fails only output that never \
             changes, or envs or nearby seeds that collide more often at p < 1e-9.",
        )
        .cure(
            "Start each env's random stream from all of its own seed. If the plugin is meant to \
             ignore seeds, declare it `unseeded`.",
        )
        .skipped(
            "When the plugin is declared unseeded, fewer than 2 envs are valid, or over 5% of \
             unrelated seeds collide.",
        )
}

/// Each env's output as a hash, if the env is valid.
type Digests = Vec<Option<u64>>;

fn digests(snapshot: &Snapshot) -> Digests {
    (0..snapshot.batch().envs()).map(|env| snapshot.digest(env)).collect()
}

fn run(subject: &Subject<'_>) -> Outcome {
    if !subject.declaration().seeded {
        skip!("declared unseeded");
    }
    let [first, second] = subject.batches();
    // Only the seeds may change, or other inputs would pass for diversity.
    let same_inputs = |batch: &Batch| batch.with_samples(first.samples().iter().copied());
    let baselines = [subject.baseline(first)?, subject.baseline(&same_inputs(second))?];
    let outputs = baselines.each_ref().map(|baseline| digests(&baseline.snapshot));
    let valid = outputs.iter().flatten().flatten().count();
    if valid < 2 {
        skip!("fewer than 2 envs are valid");
    }
    baselines.iter().try_for_each(|baseline| require_repeatable(subject, baseline, 1))?;

    let unchanged = |&env: &usize| outputs[0][env].is_some() && outputs[0][env] == outputs[1][env];
    let stuck: Vec<_> = (0..first.envs()).filter(unchanged).take(MOST_SUSPECTS).collect();
    let twins: Vec<_> =
        [first, second].into_iter().zip(&outputs).flat_map(twins).take(MOST_SUSPECTS).collect();
    if stuck.is_empty() && twins.is_empty() {
        return Ok(format!("{}, all distinct", counted(valid, "valid env")));
    }

    let generate = |starts: &mut dyn Iterator<Item = u64>| {
        let round =
            |start| subject.generate(&same_inputs(&Batch::consecutive(start, first.envs())));
        starts
            .map(round)
            .map(|snapshot| snapshot.map(|it| digests(&it)))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut rng = ChaCha8Rng::seed_from_u64(first.seeds()[0]);
    let rounds = Rounds(generate(&mut (0..ROUNDS).map(|_| rng.next_u64()))?);
    if rounds.0.iter().chain(&outputs).all(|round| *round == outputs[0]) {
        fail!("no env's output changed over {} seeds each", ROUNDS + 2);
    }
    rounds.judge_twins(subject, &twins)?;
    // With inputs, one sample may rightly leave less to the seed than another.
    if subject.unit().samples() <= 1 {
        rounds.judge_stuck(&stuck)?;
    }
    let unrelated: Rate = rounds.controls().sum();
    if unrelated.hits * RARE >= unrelated.trials {
        skip!("too little entropy: {unrelated} pairs of unrelated seeds collide");
    }
    let following = (1..=NEARBY_ROUNDS)
        .map(|round| first.seeds()[0].wrapping_add((round * first.envs()) as u64));
    let nearby: Rate =
        Rounds([outputs.to_vec(), generate(&mut following.into_iter())?].concat()).controls().sum();
    let neighbours = collisions(
        outputs.iter().flat_map(|round| round.chunks_exact(2)).map(|pair| (pair[0], pair[1])),
    );
    for own in [nearby, neighbours] {
        if is_significant(own, unrelated) {
            let start = first.seeds()[0];
            fail!(
                "{own} pairs of seeds near {start} give equal outputs, but {unrelated} pairs of random 64-bit seeds"
            );
        }
    }
    if neighbours.chance_given(unrelated) < DOUBTFUL {
        skip!("{neighbours} pairs of neighbours collide, which is odd but no proof: try more envs");
    }
    Ok(format!("collides by chance: {unrelated} pairs"))
}

/// The pairs of envs of one batch whose outputs are equal.
fn twins<'a>((batch, outputs): (&'a Batch, &Digests)) -> Vec<(&'a Batch, usize, usize)> {
    let mut last_with = HashMap::new();
    let twin = |(env, output): (usize, &Option<u64>)| {
        Some((batch, last_with.insert((*output)?, env)?, env))
    };
    outputs.iter().enumerate().filter_map(twin).collect()
}

/// Batches of consecutive seeds. Seeds of different rounds are unrelated.
struct Rounds(Vec<Digests>);

fn collisions(pairs: impl Iterator<Item = (Option<u64>, Option<u64>)>) -> Rate {
    pairs.filter_map(|(one, other)| Some(one? == other?)).collect()
}

fn is_significant(rate: Rate, control: Rate) -> bool {
    rate.chance_given(control) * ((2 * MOST_SUSPECTS * MOST_CONTROLS) as f64) < SIGNIFICANCE
}

impl Rounds {
    /// How often unrelated seeds collide in one env.
    fn unrelated(&self, env: usize) -> Rate {
        collisions(self.0.chunks_exact(2).map(|pair| (pair[0][env], pair[1][env])))
    }

    fn controls(&self) -> impl Iterator<Item = Rate> {
        (0..self.0[0].len().min(MOST_CONTROLS)).map(|env| self.unrelated(env))
    }

    fn judge_twins(
        &self,
        subject: &Subject<'_>,
        twins: &[(&Batch, usize, usize)],
    ) -> Result<(), Finding> {
        for &(batch, one, other) in twins {
            let rate = collisions(self.0.iter().map(|round| (round[one], round[other])));
            let control = [one, other].map(|env| self.unrelated(env)).into_iter().sum();
            if is_significant(rate, control) {
                fail_at!(
                    subject.locate_env(batch, one),
                    "{} and {} are identical, and so were these two envs in {rate} more batches, \
                     while {control} pairs of unrelated seeds collide",
                    subject.name_env(batch, one),
                    subject.name_env(batch, other)
                );
            }
        }
        Ok(())
    }

    fn judge_stuck(&self, stuck: &[usize]) -> Result<(), Finding> {
        for &env in stuck {
            let rate = self.unrelated(env);
            if let Some((other, control)) =
                self.controls().enumerate().find(|&(_, it)| is_significant(rate, it))
            {
                fail_at!(
                    Location { env: Some(env), ..Location::default() },
                    "env {env} kept its output over {rate} changes of seed, and env {other} over {control}"
                );
            }
        }
        Ok(())
    }
}
