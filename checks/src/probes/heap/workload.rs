//! Chooses what is run while the heap is watched.

use crate::probes::batches::{further_batch, is_too_many};
use crate::probes::footprint::device_bytes;
use crate::probes::long_runs::{long_variant, note_long_run};
use crate::probes::sightings::is_written_in_rust;
use crate::registry::{Finding, Judgement, Pass};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::heap_run::{Leg, Results};
use crate::subject::process::Fingerprint;

/// A seed may take a path of its own, or read a part of a table that others do not.
const FURTHER_SEEDS: usize = 256;
/// The most device memory of one batch of further seeds.
const FURTHER_BYTES: usize = 32 << 20;

/// Batches of seeds beyond the usual ones. A component has a long run instead.
pub(crate) fn further_batches(subject: &Subject<'_>) -> Result<Vec<Batch>, Finding> {
    if subject.is_component() || subject.effort != Effort::Full {
        return Ok(Vec::new());
    }
    let usual = &subject.batches()[0];
    let bytes_per_env = device_bytes(subject, usual)?.div_ceil(usual.envs()).max(1);
    let further = further_batch(subject, FURTHER_SEEDS);
    let envs = (FURTHER_BYTES / bytes_per_env).max(usual.envs()).min(FURTHER_SEEDS);
    let envs = match device_bytes(subject, &further.pick(0..envs)) {
        Ok(_) => envs,
        Err(finding) if is_too_many(&finding) => usual.envs(),
        Err(finding) => return Err(finding),
    };
    let part = |first: usize| further.pick(first..FURTHER_SEEDS.min(first + envs));
    Ok((0..FURTHER_SEEDS).step_by(envs).map(part).collect())
}

/// The legs of each run with a watched heap.
pub(super) struct Workload {
    pub(super) legs: Vec<Leg>,
    /// The envs and the steps of a component's long leg, or why it could not have one.
    long_leg: Result<Option<(usize, usize)>, Finding>,
}

impl Workload {
    /// The subject's batches or, for a component, one of them and a long run. With them comes what
    /// they give in other checks.
    pub(super) fn with_usual_results(subject: &Subject<'_>) -> Result<(Self, Results), Finding> {
        let long = long_variant(subject);
        // Rust cannot misuse its heap outside `unsafe` code, which is seldom about one seed.
        let further =
            if is_written_in_rust(subject)? { Vec::new() } else { further_batches(subject)? };
        let batches = if subject.is_component() { 1 } else { 2 };
        let usual = subject.judged_batches().iter().take(batches);
        let mut runs: Vec<_> = usual.chain(&further).map(|batch| (subject, batch)).collect();
        if let Ok(Some(long)) = &long {
            runs.push((long, &long.batches()[0]));
        }

        let mut legs = Vec::new();
        let mut results = Results { legs: Vec::new(), beside_neighbours: None };
        for (variant, batch) in runs {
            legs.push(Leg::of(variant, batch));
            results.legs.push(Fingerprint::of(&variant.baseline(batch)?.snapshot));
        }
        let long_leg = long.map(|long| long.map(|long| (long.envs(), long.schedule.steps)));
        Ok((Self { legs, long_leg }, results))
    }

    /// Adds to a pass how far a component was taken. If it had no long run, that is no pass.
    pub(super) fn note(&self, subject: &Subject<'_>, pass: Pass) -> Judgement {
        match self.long_leg.clone()? {
            Some((envs, steps)) => note_long_run(subject, pass, envs, steps),
            None => Ok(pass.with_count("envs", self.legs.iter().map(|leg| leg.batch.envs()).sum())),
        }
    }
}
