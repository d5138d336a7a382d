//! Judges equal outputs in the subject's two batches against how often unrelated seeds collide.

use std::collections::HashMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::batches::no_valid_env;
use super::compare::require_repeatable;
use super::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Finding, Location};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;

/// Batches of unrelated seeds.
const ROUNDS: usize = 96;
/// Batches that go on from the first one's seeds.
const NEARBY_ROUNDS: usize = 32;
const MAX_SUSPECTS: usize = 8;
/// The envs whose rates are pooled or compared, which bounds the correction for many tests.
const MAX_CONTROLS: usize = 64;
/// With more collisions than one in this many, distinct outputs would show little.
const MIN_PAIRS_PER_COLLISION: usize = 20;

/// What the two batches came to.
pub(crate) struct Collisions {
    pub(crate) valid_envs: usize,
    /// How often unrelated seeds collide. It is measured only if the batches have equal outputs.
    pub(crate) unrelated: Option<Rate>,
}

impl Collisions {
    /// The rate of collisions, if it is so high that a lost seed would not show.
    pub(crate) fn too_frequent(&self) -> Option<Rate> {
        self.unrelated.filter(|&rate| is_frequent(rate))
    }
}

fn is_frequent(collisions: Rate) -> bool {
    collisions.hits * MIN_PAIRS_PER_COLLISION >= collisions.trials
}

/// Each env's output as a hash, if the env is valid.
type Digests = Vec<Option<u64>>;

/// Two envs of one batch whose outputs are equal.
struct EqualEnvs<'b> {
    batch: &'b Batch,
    one: usize,
    other: usize,
}

/// Fails output that never changes, and envs or nearby seeds that collide more often than by chance.
pub(crate) fn judge_collisions(subject: &Subject<'_>) -> Result<Collisions, Finding> {
    let [first, second] = subject.batches();
    let first_run = subject.baseline(first)?;
    let second_run = subject.baseline(&with_first_inputs(subject, second))?;
    let outputs = [digests(&first_run.snapshot), digests(&second_run.snapshot)];
    let valid_envs = outputs.iter().flatten().flatten().count();
    if valid_envs == 0 {
        return Err(no_valid_env(subject));
    }
    require_repeatable(subject, &first_run, 1)?;
    require_repeatable(subject, &second_run, 1)?;

    let unchanged = unchanged_envs(&outputs[0], &outputs[1]);
    let mut equal = equal_envs(first, &outputs[0]);
    equal.extend(equal_envs(second, &outputs[1]));
    equal.truncate(MAX_SUSPECTS);
    if unchanged.is_empty() && equal.is_empty() {
        return Ok(Collisions { valid_envs, unrelated: None });
    }

    // Some outputs collide. Unrelated seeds show how often that happens by chance.
    let random = Rounds::random(subject)?;
    if random.0.iter().chain(&outputs).all(|round| *round == outputs[0]) {
        let seeds = ROUNDS + outputs.len();
        let message = format!("no env's output changed over {seeds} seeds each");
        return Err(Finding::Fail(message).with_count("seeds", seeds));
    }
    for pair in &equal {
        judge_equal_envs(subject, &random, pair)?;
    }
    // With inputs, one sample may rightly leave less to the seed than another.
    if subject.unit().samples() <= 1 {
        for env in unchanged {
            judge_unchanged_env(&random, env)?;
        }
    }
    let unrelated = random.rates().sum();
    if !is_frequent(unrelated) {
        judge_nearby_seeds(subject, unrelated, &outputs)?;
    }
    Ok(Collisions { valid_envs, unrelated: Some(unrelated) })
}

/// Only the seeds may change, or other inputs would pass for diversity.
fn with_first_inputs(subject: &Subject<'_>, batch: &Batch) -> Batch {
    batch.with_samples(subject.batches()[0].samples().iter().copied())
}

fn digests(snapshot: &Snapshot) -> Digests {
    (0..snapshot.batch().envs()).map(|env| snapshot.digest(env)).collect()
}

/// The first few valid envs that give the same output in both batches.
fn unchanged_envs(first: &Digests, second: &Digests) -> Vec<usize> {
    (0..first.len())
        .filter(|&env| first[env].is_some() && first[env] == second[env])
        .take(MAX_SUSPECTS)
        .collect()
}

/// Pairs each valid env with the last one before it that has the same output.
fn equal_envs<'b>(batch: &'b Batch, outputs: &Digests) -> Vec<EqualEnvs<'b>> {
    let mut last_env_with = HashMap::new();
    let mut pairs = Vec::new();
    for (env, output) in outputs.iter().enumerate() {
        let Some(output) = output else { continue };
        if let Some(earlier) = last_env_with.insert(output, env) {
            pairs.push(EqualEnvs { batch, one: earlier, other: env });
        }
    }
    pairs
}

/// Fails if two envs are equal more often than unrelated seeds are.
fn judge_equal_envs(
    subject: &Subject<'_>,
    random: &Rounds,
    &EqualEnvs { batch, one, other }: &EqualEnvs<'_>,
) -> Result<(), Finding> {
    let rate = collisions(random.0.iter().map(|round| (round[one], round[other])));
    let control = [random.rate_in(one), random.rate_in(other)].into_iter().sum();
    if !is_significant(rate, control) {
        return Ok(());
    }
    let message = format!(
        "{} and {} are identical, and so were these two envs in {rate} more batches, while \
         {control} pairs of unrelated seeds collide",
        subject.name_env(batch, one),
        subject.name_env(batch, other)
    );
    Err(too_many_collisions(message, rate, control).at(subject.locate_env(batch, one)))
}

/// Fails if `env` keeps its output more often than some other env does.
fn judge_unchanged_env(random: &Rounds, env: usize) -> Result<(), Finding> {
    let rate = random.rate_in(env);
    for (other, control) in random.rates().enumerate() {
        if is_significant(rate, control) {
            let message = format!(
                "env {env} kept its output over {rate} changes of seed, and env {other} over \
                 {control}"
            );
            let at = Location { env: Some(env), ..Location::default() };
            return Err(too_many_collisions(message, rate, control).at(at));
        }
    }
    Ok(())
}

/// Fails if seeds near those of `outputs` collide more often than unrelated seeds do.
fn judge_nearby_seeds(
    subject: &Subject<'_>,
    unrelated: Rate,
    outputs: &[Digests],
) -> Result<(), Finding> {
    let nearby: Rate = Rounds::nearby(subject, outputs)?.rates().sum();
    let adjacent_envs = outputs.iter().flat_map(|round| round.chunks_exact(2));
    let neighbours = collisions(adjacent_envs.map(|pair| (pair[0], pair[1])));
    for rate in [nearby, neighbours] {
        if is_significant(rate, unrelated) {
            let start = subject.batches()[0].seeds()[0];
            let message = format!(
                "{rate} pairs of seeds near {start} give equal outputs, but {unrelated} pairs of \
                 random 64-bit seeds"
            );
            let at = Location { seed: Some(start), ..Location::default() };
            return Err(too_many_collisions(message, rate, unrelated).at(at));
        }
    }
    Ok(())
}

/// How often the two outputs of a pair are equal, among the pairs in which both are valid.
fn collisions(pairs: impl Iterator<Item = (Option<u64>, Option<u64>)>) -> Rate {
    pairs.filter_map(|(one, other)| Some(one? == other?)).collect()
}

/// Whether `rate` is above `control` by more than chance, allowing for all the tests that are made.
fn is_significant(rate: Rate, control: Rate) -> bool {
    let tests = 2 * MAX_SUSPECTS * MAX_CONTROLS;
    rate.chance_given(control) * (tests as f64) < SIGNIFICANCE
}

pub(crate) fn too_many_collisions(message: String, rate: Rate, control: Rate) -> Finding {
    with_rate(Finding::Fail(message), rate)
        .with_count("control_collisions", control.hits)
        .with_count("control_pairs", control.trials)
}

pub(crate) fn with_rate(finding: Finding, rate: Rate) -> Finding {
    finding.with_count("collisions", rate.hits).with_count("pairs", rate.trials)
}

/// The outputs of several batches, each of consecutive seeds.
struct Rounds(Vec<Digests>);

impl Rounds {
    /// Batches that start at random 64-bit seeds.
    fn random(subject: &Subject<'_>) -> Result<Self, Finding> {
        let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
        let mut rounds = Self(Vec::new());
        for _ in 0..ROUNDS {
            rounds.add(subject, rng.next_u64())?;
        }
        Ok(rounds)
    }

    /// The subject's own `outputs`, and then batches that go on from the first one's seeds.
    fn nearby(subject: &Subject<'_>, outputs: &[Digests]) -> Result<Self, Finding> {
        let start = subject.batches()[0].seeds()[0];
        let mut rounds = Self(outputs.to_vec());
        for round in 1..=NEARBY_ROUNDS {
            rounds.add(subject, start.wrapping_add((round * subject.envs()) as u64))?;
        }
        Ok(rounds)
    }

    fn add(&mut self, subject: &Subject<'_>, first_seed: u64) -> Result<(), Finding> {
        let batch = with_first_inputs(subject, &Batch::consecutive(first_seed, subject.envs()));
        self.0.push(digests(&subject.generate(&batch)?));
        Ok(())
    }

    /// How often one env gives the same output in two rounds.
    fn rate_in(&self, env: usize) -> Rate {
        collisions(self.0.chunks_exact(2).map(|pair| (pair[0][env], pair[1][env])))
    }

    /// The [rate](Self::rate_in) of each env that serves as a control.
    fn rates(&self) -> impl Iterator<Item = Rate> {
        let envs = self.0[0].len().min(MAX_CONTROLS);
        (0..envs).map(|env| self.rate_in(env))
    }
}
