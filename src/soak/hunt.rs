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

    /// Lets the next batch start with nothing left of the last, as far as it can.
    fn forget(&mut self);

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

/// A batch that did not pass.
struct Lead {
    batch: Range<u64>,
    /// The first seed that its process had run.
    since: u64,
    suspicion: Suspicion,
    /// If it hung, the time that each of its parts gets.
    patience: Option<Duration>,
}

impl<G: Ground> Hunt<'_, G> {
    /// Passes what each batch has covered to `keep`, until `seeds` are tried or it wants no more.
    pub(super) fn through(
        &mut self,
        seeds: &Seeds,
        mut keep: impl FnMut(Covered) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (chosen, timeout) =
            (self.kit.options.envs.map(|it| it as u64), self.kit.options.timeout()?);
        let largest = chosen.unwrap_or(MOST_ENVS[usize::from(self.plugin.kind == Kind::Component)]);
        let (mut envs, mut most_envs, mut patience) =
            (chosen.unwrap_or(FIRST_ENVS), largest, timeout);
        for mut rest in seeds.iter().cloned() {
            let mut since = rest.start;
            while !rest.is_empty() {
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
                        let patience = (start.elapsed() >= timeout).then_some(patience);
                        (envs, most_envs) =
                            (if patience.is_some() { size.div_ceil(2) } else { envs }, largest);
                        let covered =
                            self.investigate(Lead { batch, since, suspicion, patience })?;
                        since = covered.tried.last().map_or(rest.start, |it| it.end);
                        covered
                    }
                };
                rest.start = covered.tried.last().map_or(rest.start, |it| it.end);
                if !keep(covered)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Covers the batch up to its first bad seed. One that proves merely slow is left for smaller
    /// batches.
    fn investigate(&mut self, mut lead: Lead) -> Result<Covered, Error> {
        let (batch, timeout) = (lead.batch.clone(), self.kit.options.timeout()?);
        let (covered, end) = self.halve(&mut lead)?;
        let (last, start) = (end - 1, Instant::now());
        let comes_again =
            self.sift_afresh(batch.start..end, lead.patience.unwrap_or(timeout))?.is_err();
        let was_quick = start.elapsed() < timeout / 4;
        // A failure that comes and goes may pass the halving, but still names its seed.
        let named = named_seed(&lead.suspicion.finding.to_string())
            .filter(|it| (batch.start..end).contains(it));
        for seed in comes_again
            .then_some(last)
            .into_iter()
            .chain(named.filter(|&it| it != last || !comes_again))
        {
            // The checks take two envs, and the other must not be bad too.
            let next_is_bad = (batch.start + 1..u64::MAX - 1).contains(&seed)
                && self.sift_afresh(seed + 1..seed + 2, lead.patience.unwrap_or(timeout))?.is_err();
            let failures =
                self.confirm(seed - u64::from(next_is_bad), MIN_ENVS, &lead.suspicion)?;
            if !failures.is_empty() {
                return Ok(covered.with_failure(last, seed, failures));
            }
        }
        let envs = (end - batch.start) as usize;
        let mut failures = if comes_again {
            self.confirm(batch.start, envs, &lead.suspicion)?
        } else {
            Vec::new()
        };
        if failures.is_empty() {
            if lead.patience.is_some() && batch.end - batch.start > 1 && (comes_again || !was_quick)
            {
                return Ok(covered);
            }
            let (first, envs) = if comes_again {
                (batch.start, Some(envs))
            } else {
                (lead.since, self.kit.options.envs)
            };
            let kit = self.kit_for(first, envs);
            failures = Run::new(&kit)?.suspected(
                self.plugin,
                self.origin,
                &lead.suspicion,
                batch.start..end,
            );
        }
        Ok(covered.with_failure(last, named.unwrap_or(last), failures))
    }

    /// The longest start of the batch that passes, and the end of the shortest that does not.
    fn halve(
        &mut self,
        Lead { batch, suspicion, patience, .. }: &mut Lead,
    ) -> Result<(Covered, u64), Error> {
        let (timeout, size) =
            (patience.unwrap_or(self.kit.options.timeout()?), (batch.end - batch.start) as usize);
        let (mut covered, mut trouble, bad) =
            (Covered::default(), Ok(()), Finding::Fail(String::new()));
        let (envs, _) = fewest_envs([0, size], bad.clone(), |envs| {
            let start = batch.start..batch.start + envs as u64;
            match self.sift_afresh(start.clone(), timeout) {
                Ok(Ok(passed)) => {
                    (covered.tried, covered.tally) = (set_of(start), passed.tally);
                    return Ok(());
                }
                Ok(Err(smaller)) => *suspicion = smaller,
                Err(error) => trouble = Err(error),
            }
            Err(bad.clone())
        });
        trouble.map(|()| (covered, batch.start + envs as u64))
    }

    /// So that what builds up over many batches is not blamed on a seed.
    fn sift_afresh(
        &mut self,
        seeds: Range<u64>,
        patience: Duration,
    ) -> Result<Result<Sifted, Suspicion>, Error> {
        let sifted = self.ground.sift(seeds, patience);
        self.ground.forget();
        sifted
    }

    /// What the checks find in this batch, shrunk.
    fn confirm(
        &self,
        first: u64,
        envs: usize,
        suspicion: &Suspicion,
    ) -> Result<Vec<CheckResult>, Error> {
        let (mut kit, chosen) = (self.kit_for(first, Some(envs)), &self.kit.options.checks);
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

    fn kit_for(&self, first: u64, envs: Option<usize>) -> Kit {
        let (seeds, subjects) = (vec![first], vec![self.plugin.name.clone()]);
        let options = Options {
            seeds,
            subjects,
            envs: envs.map(|it| it.max(MIN_ENVS)),
            jobs: Some(1),
            ..self.kit.options.clone()
        };
        Kit { options, listener: None, planned: None, ..self.kit.clone() }
    }
}
