//! Chooses batches and envs for a check.

use crate::registry::Finding;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;

/// The two batches, the one with more valid envs first. With no valid env there is nothing to
/// compare, so the check is skipped.
pub(crate) fn usable_batches<'s>(subject: &'s Subject<'_>) -> Result<[&'s Batch; 2], Finding> {
    let [first, second] = subject.batches();
    let valid_in_first = subject.baseline(first)?.snapshot.valid_envs().count();
    let valid_in_second = subject.baseline(second)?.snapshot.valid_envs().count();
    if valid_in_first == 0 && valid_in_second == 0 {
        skip!("no env is valid");
    }
    Ok(if valid_in_first < valid_in_second { [second, first] } else { [first, second] })
}

/// A batch of `envs` envs with seeds that neither of the subject's batches has.
pub(crate) fn further_batch(subject: &Subject<'_>, envs: usize) -> Batch {
    Batch::consecutive(subject.batches()[1].seeds()[0], envs).at_epoch(1)
}

/// The device memory that an instance for `batch` takes.
pub(crate) fn footprint(subject: &Subject<'_>, batch: &Batch) -> Result<usize, Finding> {
    let device = subject.devices.blocking()?;
    let _instance = Trial::new(subject, &device, batch)?;
    Ok(device.allocated())
}

/// A mask that selects the even envs.
pub(crate) fn even_envs(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 0).collect()
}

/// A mask that selects the odd envs.
pub(crate) fn odd_envs(envs: usize) -> Vec<bool> {
    (0..envs).map(|env| env % 2 == 1).collect()
}
