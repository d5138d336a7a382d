//! Runs many consecutive seeds once, and keeps little of each.

use std::collections::BTreeMap;

use super::batches::for_each_part;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;

/// The seeds of a survey.
pub(crate) const SURVEY_SEEDS: usize = 1025;
/// So many of the first numbers of each channel are kept.
const MAX_NUMBERS: usize = 256;

/// What the subject gives for consecutive seeds from its first. All envs have the same input
/// sample, so they differ only in their seeds.
pub(crate) struct Survey {
    pub(crate) batch: Batch,
    /// For each env of the batch, what it gave if it is valid.
    pub(crate) envs: Vec<Option<Surveyed>>,
}

/// What one valid env gave.
pub(crate) struct Surveyed {
    /// See [`Snapshot::digest`].
    pub(crate) digest: u64,
    /// See [`Snapshot::parts`].
    pub(crate) parts: BTreeMap<String, u64>,
    /// The first real numbers of each channel but a document. A component's go on from one frame to
    /// the next.
    pub(crate) numbers: BTreeMap<String, Vec<f64>>,
}

impl Survey {
    /// The survey of the subject, which all of its checks share.
    pub(crate) fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::run(subject))
    }

    fn run(subject: &Subject<'_>) -> Result<Self, Finding> {
        let first = &subject.batches()[0];
        let valid_env = subject.baseline(first)?.snapshot.valid_envs().next().unwrap_or(0);
        let samples = vec![first.samples()[valid_env]; SURVEY_SEEDS];
        let batch = Batch::consecutive(first.seeds()[0], SURVEY_SEEDS).with_samples(samples);
        let mut envs = Vec::new();
        for_each_part(subject, &batch, |part| {
            envs.extend((0..part.batch().envs()).map(|env| Surveyed::of(part, env)));
        })?;
        Ok(Self { batch, envs })
    }
}

impl Surveyed {
    fn of(snapshot: &Snapshot, env: usize) -> Option<Self> {
        let digest = snapshot.digest(env)?;
        let mut numbers = BTreeMap::<String, Vec<f64>>::new();
        for frame in snapshot.frames().filter(|frame| frame.is_valid(env)) {
            for row in frame.rows(env).filter(|row| !row.layout.is_document) {
                let real = row.head(frame.real_len(row.layout, env).unwrap_or(0));
                let kept = numbers.entry(row.layout.name.clone()).or_default();
                let room = MAX_NUMBERS - kept.len();
                kept.extend(real.numbers().take(room));
            }
        }
        Some(Self { digest, parts: snapshot.parts(env), numbers })
    }
}
