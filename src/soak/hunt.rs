//! Goes through seeds in batches, and narrows a batch that does not pass to its first bad seed.

use std::ops::Range;
use std::time::{Duration, Instant};

use scrutineer_checks::{Finding, Selection, Sieve, Sifted, Status, Suspicion, fewest_envs};
use scrutineer_sdk::{Declaration, Kind};

use super::covered::{Covered, Seeds, set_of};
use crate::options::MIN_ENVS;
use crate::run::{Origin, Run, named_seed};
use crate::{CheckResult, Error, Kit, Options, Report};

const FIRST_ENVS: u64 = 16;
/// For a generator or a stage, and for a component.
const MOST_ENVS: [u64; 2] = [4096, 256];
const MOST_BYTES: usize = 16 << 20;
/// A batch grows only while it is this much quicker than the timeout.
const HEADROOM: u32 = 32;
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// Where the plugin runs.
pub(super) trait Ground {
    fn sift(
        &mut self,
        seeds: Range<u64>,
        patience: Duration,
    ) -> Result<Result<Sifted, Suspicion>, Error>;

    /// Runs the checks themselves.
    fn check(&self, run: &Run<'_>) -> Result<Report, Error>;
}

pub(super) struct Hunt<'a, G> {
    pub(super) ground: G,
    /// As an [`Order`](super::order::Order) has it.
    pub(super) kit: &'a Kit,
    pub(super) plugin: &'a Declaration,
    pub(super) origin: Origin<'a>,
}

impl<G: Ground> Hunt<'_, G> {
    /// Passes what each batch has covered to `keep`, until `seeds` are tried or `most_failures` of
    /// them have failed.
    pub(super) fn through(
        &mut self,
        seeds: &Seeds,
        mut most_failures: usize,
        mut keep: impl FnMut(Covered) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (chosen, timeout) =
            (self.kit.options.envs.map(|it| it as u64), self.kit.options.timeout()?);
        let largest = chosen.unwrap_or(MOST_ENVS[usize::from(self.plugin.kind == Kind::Component)]);
        let (mut envs, mut most_envs, mut patience) =
            (chosen.unwrap_or(FIRST_ENVS), largest, timeout);
        for mut rest in seeds.iter().cloned() {
            while !rest.is_empty() && most_failures > 0 {
                let (size, start) = (envs.min(rest.end - rest.start), Instant::now());
                let batch = rest.start..rest.start + size;
                let covered = match self.ground.sift(batch.clone(), timeout)? {
                    Ok(Sifted { tally, bytes, .. }) => {
                        let allowance = HEADROOM * start.elapsed();
                        patience = allowance.max(LEAST_PATIENCE).min(timeout);
                        if size == envs && allowance < timeout && 2 * bytes <= MOST_BYTES {
                            envs = most_envs.min(2 * envs);
                        }
                        Covered { tried: set_of(batch), tally, ..Covered::default() }
                    }
                    Err(suspicion) if suspicion.is_about_size() && size > 1 => {
                        (envs, most_envs) = (size / 2, size / 2);
                        continue;
                    }
                    Err(suspicion) => {
                        let has_hung = start.elapsed() >= timeout;
                        most_envs = largest;
                        envs = if has_hung { size.div_ceil(2) } else { envs };
                        self.investigate(batch, suspicion, has_hung.then_some(patience))?
                    }
                };
                rest.start = covered.tried.last().map_or(rest.start, |it| it.end);
                most_failures -= covered.failures.len();
                keep(covered)?;
            }
        }
        Ok(())
    }

    /// Covers the batch up to its first bad seed. After a hang, its parts get only `patience`, and
    /// seeds that prove merely slow are left for a smaller batch.
    fn investigate(
        &mut self,
        batch: Range<u64>,
        mut suspicion: Suspicion,
        patience: Option<Duration>,
    ) -> Result<Covered, Error> {
        let (timeout, size) =
            (patience.unwrap_or(self.kit.options.timeout()?), (batch.end - batch.start) as usize);
        let (mut covered, mut trouble, bad) =
            (Covered::default(), Ok(()), Finding::Fail(String::new()));
        let (envs, _) = fewest_envs([0, size], bad.clone(), |envs| {
            let start = batch.start..batch.start + envs as u64;
            match self.ground.sift(start.clone(), timeout) {
                Ok(Ok(passed)) => {
                    (covered.tried, covered.tally) = (set_of(start), passed.tally);
                    return Ok(());
                }
                Ok(Err(smaller)) => suspicion = smaller,
                Err(error) => trouble = Err(error),
            }
            Err(bad.clone())
        });
        trouble?;
        let last = batch.start + envs as u64 - 1;
        // A failure that comes and goes may pass the halving, but still names its seed.
        let named = named_seed(&suspicion.finding.to_string())
            .filter(|it| (batch.start..=last).contains(it));
        let seed = named.unwrap_or(last);
        let mut attempts = vec![
            (last, last, MIN_ENVS),
            (seed, seed, MIN_ENVS),
            (seed, batch.start, envs.max(MIN_ENVS)),
        ];
        attempts.dedup();
        for (seed, first, envs) in attempts {
            let failures = self.confirm(first, envs, &suspicion)?;
            if !failures.is_empty() {
                return Ok(covered.with_failure(last, seed, failures));
            }
        }
        if patience.is_some() && size > 1 {
            return Ok(covered);
        }
        let failures = Run::new(&self.kit_for(batch.start, envs))?.suspected(
            self.plugin,
            self.origin,
            &suspicion,
        );
        Ok(covered.with_failure(last, seed, failures))
    }

    /// What the checks find in this batch, shrunk.
    fn confirm(
        &self,
        first: u64,
        envs: usize,
        suspicion: &Suspicion,
    ) -> Result<Vec<CheckResult>, Error> {
        let (mut kit, chosen) = (self.kit_for(first, envs), &self.kit.options.checks);
        let running = chosen.only.iter().map(String::as_str).filter(|it| chosen.runs(it));
        let explainers = Sieve::explainers().filter(|_| chosen.runs("determinism"));
        kit.options.checks = Selection {
            only: running.chain(explainers).map(str::to_owned).collect(),
            ..Selection::default()
        };
        let mut found = Vec::from_iter(self.ground.check(&Run::new(&kit)?)?.failures().cloned());
        // Errors beside a failure only point to it.
        if suspicion.finding.is_failure() || found.iter().any(|it| it.status == Status::Fail) {
            found.retain(|it| it.status == Status::Fail);
        }
        Ok(found)
    }

    fn kit_for(&self, first: u64, envs: usize) -> Kit {
        let (seeds, subjects) = (vec![first], vec![self.plugin.name.clone()]);
        let options = Options {
            seeds,
            subjects,
            envs: Some(envs.max(MIN_ENVS)),
            jobs: Some(1),
            ..self.kit.options.clone()
        };
        Kit { options, listener: None, ..self.kit.clone() }
    }
}
