//! Checks that an env's output does not depend on the batch around it.

pub(super) mod sizes;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::probes::batches::usable_batches;
use crate::probes::long_runs::{LongPair, note_long_run};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::config::Baseline;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("batch_independence", run)
        .in_soak(SoakRole::Explainer)
        .by_results()
        .rule("An env's output depends on neither its place in the batch nor the other envs.")
        .method(
            "Generates envs alone, then the batch shifted by one inside a larger one, reversed, \
             and shuffled. Inputs move with their seeds, and so do a component's source and \
             resets. A component's longest run is also repeated, reversed inside a larger batch.",
        )
        .reach(
            "A valid env. For an environment, every step of the drive of `env.episodes`. For any \
             other component, 1,024 steps.",
        )
        .cure(
            "Keep the env's index and the batch size out of its random stream and its arithmetic. \
             Read no other env's row, and take no statistic over the batch.",
        )
        .cure_in_python(
            "Give each seed a generator of its own, and take no statistic over the batch. Keep no \
             state in a class attribute or a global.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, other] = usable_batches(subject)?;
    let want = subject.baseline(batch)?;
    let envs = batch.envs();

    for env in batch.spaced_envs() {
        let alone = subject.generate(&batch.pick([env]))?;
        let situation = format!("run alone, not among {envs} envs");
        subject
            .expect_same(&alone, &want, [(0, env)], &situation)
            .map_err(|finding| finding.with_count("envs", envs))?;
    }

    let larger = other.pick([0]).then(batch).then(&other.pick(1..envs.min(3)));
    let shifted = subject.generate(&larger)?;
    let pairs = (0..envs).map(|env| (env + 1, env));
    let situation = format!("shifted by one in a batch of {} envs", larger.envs());
    subject
        .expect_same(&shifted, &want, pairs, &situation)
        .map_err(|finding| finding.with_count("envs", larger.envs()))?;

    let mut order: Vec<_> = (0..envs).rev().collect();
    expect_same_in_order(subject, &want, &order, "with the batch reversed")?;
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
    expect_same_in_order(subject, &want, &order, "with the batch shuffled")?;

    let pass = Pass::new("alone, shifted, reversed, shuffled").with_count("envs", envs);
    let Some((pair, long)) = LongPair::of(subject)? else { return Ok(pass) };
    let situation = "reversed inside a larger batch";
    long.expect_same(&pair.reordered, &pair.baseline, pair.env_pairs(), situation)?;
    let played = &long.batches()[0];
    if played.has_plays() {
        let order: Vec<_> = (0..played.envs()).rev().collect();
        expect_same_in_order(&long, &*long.baseline(played)?, &order, "with the batch reversed")?;
    }
    note_long_run(subject, pass, pair.envs(), pair.steps)
}

/// Generates the envs of `want` in another order, and compares each with itself.
fn expect_same_in_order(
    subject: &Subject<'_>,
    want: &Baseline,
    order: &[usize],
    situation: &str,
) -> Result<(), Finding> {
    let reordered = want.snapshot.batch().pick(order.iter().copied());
    let got = subject.generate(&reordered)?;
    subject.expect_same(&got, want, order.iter().copied().enumerate(), situation)
}
