pub(super) mod sizes;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::probes::batches::usable_batches;
use crate::probes::episodes::past_an_end;
use crate::registry::{Check, Outcome, SoakRole};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("batch_independence", |it: &Subject<'_>| past_an_end(it, 0, run))
        .in_soak(SoakRole::Explainer)
        .rule("An env's output depends on neither its place in the batch nor the other envs.")
        .method(
            "Generates envs alone, then the batch shifted by one inside a larger one, reversed, \
             and shuffled. Inputs move with their seeds, and so do a component's source and \
             resets.",
        )
        .cure(
            "Keep the env's index and the batch size out of its random stream and its arithmetic. \
             Read no other env's row, and take no statistic over the batch.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, other] = usable_batches(subject)?;
    let (want, envs) = (subject.baseline(batch)?, batch.envs());

    for env in batch.spaced_envs() {
        let alone = subject.generate(&batch.pick([env]))?;
        subject.expect_same(
            &alone,
            &want,
            [(0, env)],
            &format!("run alone, not among {envs} envs"),
        )?;
    }

    let larger = other.pick([0]).then(batch).then(&other.pick(1..envs.min(3)));
    let situation = format!("shifted by one in a batch of {} envs", larger.envs());
    subject.expect_same(&subject.generate(&larger)?, &want, (1..).zip(0..envs), &situation)?;

    let reversed: Vec<_> = (0..envs).rev().collect();
    let mut shuffled = reversed.clone();
    shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
    for (order, situation) in
        [(reversed, "with the batch reversed"), (shuffled, "with the batch shuffled")]
    {
        let got = subject.generate(&batch.pick(order.iter().copied()))?;
        subject.expect_same(&got, &want, order.into_iter().enumerate(), situation)?;
    }
    Ok("alone, shifted, reversed, shuffled".to_owned())
}
