//! Chooses batches and envs for a check.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;

/// The most memory that a batch takes, if the kit chooses its size.
pub(crate) const MAX_BATCH_BYTES: usize = 64 << 20;
/// A batch is held by the plugin, by the host's outputs and by a snapshot, and has some scratch.
const COPIES_OF_A_RESULT: usize = 4;

/// The two batches, the one with more valid envs first. With no valid env there is nothing to
/// compare, so the check falls short.
pub(crate) fn usable_batches<'s>(subject: &'s Subject<'_>) -> Result<[&'s Batch; 2], Finding> {
    let [first, second] = subject.batches();
    let valid_in_first = subject.baseline(first)?.snapshot.valid_envs().count();
    let valid_in_second = subject.baseline(second)?.snapshot.valid_envs().count();
    if valid_in_first == 0 && valid_in_second == 0 {
        let cause = if subject.is_component() { "construct" } else { "output.finite" };
        return Err(no_valid_env(subject).caused_by(cause));
    }
    Ok(if valid_in_first < valid_in_second { [second, first] } else { [first, second] })
}

/// The finding of a check that has no valid env to judge.
pub(crate) fn no_valid_env(subject: &Subject<'_>) -> Finding {
    // Such a subject is one of many, and its caller counts those that had no valid env.
    if matches!(subject.effort, Effort::Brief | Effort::Soak) {
        return Finding::unobserved("no env is valid");
    }
    let envs = subject.searched_seeds.max(2 * subject.envs());
    let whose =
        if subject.is_component() { "its source has no valid env" } else { "no env is valid" };
    let message = format!(
        "{whose} among {envs}, so nothing can be judged: use other parameters or inputs, a `--seed` \
         that is valid, or more `--envs` for a longer search"
    );
    Finding::fell_short(message).with_count("envs", envs).with_count("valid_envs", 0)
}

/// Runs all of `batch` in parts that fit in memory, and gives `visit` each result in turn.
pub(crate) fn for_each_part(
    subject: &Subject<'_>,
    batch: &Batch,
    mut visit: impl FnMut(Snapshot),
) -> Result<(), Finding> {
    let usual = subject.baseline(&subject.batches()[0])?;
    let usual_bytes = usual.snapshot.run_byte_len();
    let bytes_per_env = COPIES_OF_A_RESULT * usual_bytes.div_ceil(subject.envs());
    let mut part_envs = (MAX_BATCH_BYTES / bytes_per_env.max(1)).max(1);

    let spread = subject.fresh().on_all_cores();
    let mut start = 0;
    while start < batch.envs() {
        let part = batch.pick(start..batch.envs().min(start + part_envs));
        match spread.generate(&part) {
            Ok(snapshot) => {
                visit(snapshot);
                start += part.envs();
            }
            Err(finding) if is_too_many(&finding) && part.envs() > 1 => part_envs = part.envs() / 2,
            Err(finding) => return Err(finding),
        }
    }
    Ok(())
}

/// Whether the plugin declined a batch, or the device has no room for it.
pub(crate) fn is_too_many(finding: &Finding) -> bool {
    finding.is_refusal() || finding.is_too_large()
}

/// A batch of `envs` envs with seeds that neither of the subject's batches has.
pub(crate) fn further_batch(subject: &Subject<'_>, envs: usize) -> Batch {
    Batch::consecutive(subject.batches()[1].seeds()[0], envs).at_epoch(1)
}

/// The envs of `batch`, in an order that its first seed decides.
pub(crate) fn shuffled_envs(batch: &Batch) -> Vec<usize> {
    let mut order: Vec<_> = (0..batch.envs()).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
    order
}

/// A mask that selects the even envs.
pub(crate) fn even_envs(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 0).collect()
}

/// A mask that selects the odd envs.
pub(crate) fn odd_envs(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 1).collect()
}
