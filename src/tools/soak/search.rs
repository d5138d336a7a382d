//! Goes through seeds in batches, and narrows a batch that fails to its first bad seed.

use std::ops::Range;
use std::time::{Duration, Instant};

use scrutineer_checks::FindingKind;
use scrutineer_checks::internal::{BatchFailure, BatchPass, fewest_envs};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Kind;

use super::SoakJob;
use super::covered::{Covered, Seeds, set_of};
use super::diagnose::Diagnoser;
use crate::check::KitConfig;
use crate::error::Error;
use crate::options::MIN_ENVS;
use crate::report::{Build, CheckResult};
use crate::runner::{Runner, Session};

const FIRST_ENVS: u64 = 16;
const MAX_ENVS: u64 = 4096;
const MAX_COMPONENT_ENVS: u64 = 256;
const MAX_BATCH_BYTES: usize = 16 << 20;
/// A batch grows only while it is this many times quicker than the timeout, so that little work is
/// lost to a kill or a hang.
const HEADROOM: u32 = 32;
const MIN_TIME_LIMIT: Duration = Duration::from_secs(1);

/// Tries `seeds`, and passes what each batch has covered to `keep` until that wants no more.
///
/// `config` must be that of a [`SoakPlan`](super::plan::SoakPlan), and `begun_with` is the build
/// that the soak has seen so far.
pub(super) fn search(
    config: &KitConfig,
    runner: &Runner<'_>,
    begun_with: &Build,
    seeds: &Seeds,
    mut keep: impl FnMut(Covered) -> Result<bool, Error> + Send,
) -> Result<(), Error> {
    let device: DeviceKind = config.options.devices[0];
    let timeout = config.options.timeout()?;
    let mut keep_if_same_build = |covered: Covered| {
        let build = runner.build();
        if build.replaced_file().is_some() || build.difference(begun_with).is_some() {
            return Err(Error::LibraryChanged);
        }
        keep(Covered { build, ..covered })
    };
    runner.session(&SoakJob, config.job_settings(&config.options, device), |session| {
        let mut search = SeedSearch {
            session,
            diagnoser: Diagnoser { config, runner, device },
            timeout,
            size: BatchSize::new(config.options.envs, runner.plugin().kind),
            limit_after_hang: timeout,
        };
        for range in seeds.iter() {
            let wants_more = search.try_range(range.clone(), &mut keep_if_same_build)?;
            if !wants_more {
                break;
            }
        }
        Ok(())
    })
}

/// The size of the next batch, which follows what the earlier ones took.
struct BatchSize {
    envs: u64,
    /// The most envs that are known to fit.
    limit: u64,
    /// The most envs that the user or the defaults allow.
    allowed: u64,
}

impl BatchSize {
    fn new(chosen: Option<usize>, kind: Kind) -> Self {
        if let Some(envs) = chosen {
            let envs = envs as u64;
            return Self { envs, limit: envs, allowed: envs };
        }
        let allowed = if kind == Kind::Component { MAX_COMPONENT_ENVS } else { MAX_ENVS };
        Self { envs: FIRST_ENVS, limit: allowed, allowed }
    }

    fn grow(&mut self) {
        self.envs = self.limit.min(2 * self.envs);
    }

    fn limit_to(&mut self, envs: u64) {
        self.envs = envs;
        self.limit = envs;
    }

    /// A bad seed may have looked like a batch that is too large, so its limit no longer counts.
    fn forget_limit(&mut self) {
        self.limit = self.allowed;
    }
}

/// A batch that did not pass.
struct FailedBatch {
    seeds: Range<u64>,
    /// The first seed that the job had run since it last started.
    job_first_seed: u64,
    failure: BatchFailure,
    has_hung: bool,
    /// The timeout for each part of the batch.
    time_limit: Duration,
}

struct SeedSearch<'s> {
    session: &'s mut dyn Session<SoakJob>,
    diagnoser: Diagnoser<'s>,
    timeout: Duration,
    size: BatchSize,
    /// The timeout for a part of a batch that has hung. To wait out the whole timeout for each part
    /// would take too long.
    limit_after_hang: Duration,
}

impl SeedSearch<'_> {
    /// Returns whether `keep` wants more.
    fn try_range(
        &mut self,
        mut untried: Range<u64>,
        keep: &mut impl FnMut(Covered) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let mut job_first_seed = untried.start;
        while !untried.is_empty() {
            let envs = self.size.envs.min(untried.end - untried.start);
            let seeds = untried.start..untried.start + envs;
            let start = Instant::now();
            let covered = match self.check_batch(seeds.clone(), self.timeout)? {
                Ok(pass) => {
                    self.learn_from_pass(envs, pass.bytes, start.elapsed());
                    untried.start = seeds.end;
                    Covered { tried: set_of(seeds), tally: pass.tally, ..Covered::default() }
                }
                Err(failure) if failure.is_about_size() && envs > 1 => {
                    self.size.limit_to(envs / 2);
                    continue;
                }
                Err(failure) => {
                    let failed = self.learn_from_failure(seeds, job_first_seed, failure);
                    let covered = self.investigate(failed)?;
                    untried.start = covered.tried.last().map_or(untried.start, |last| last.end);
                    job_first_seed = untried.start;
                    covered
                }
            };
            if !keep(covered)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn learn_from_pass(&mut self, envs: u64, bytes: usize, time: Duration) {
        let generous_time = HEADROOM * time;
        self.limit_after_hang = generous_time.max(MIN_TIME_LIMIT).min(self.timeout);
        if envs == self.size.envs && generous_time < self.timeout && 2 * bytes <= MAX_BATCH_BYTES {
            self.size.grow();
        }
    }

    fn learn_from_failure(
        &mut self,
        seeds: Range<u64>,
        job_first_seed: u64,
        failure: BatchFailure,
    ) -> FailedBatch {
        let has_hung = failure.finding.kind == FindingKind::TimedOut;
        self.size.forget_limit();
        if has_hung {
            self.size.envs = (seeds.end - seeds.start).div_ceil(2);
        }
        let time_limit = if has_hung { self.limit_after_hang } else { self.timeout };
        FailedBatch { seeds, job_first_seed, failure, has_hung, time_limit }
    }

    /// Covers the batch up to its first bad seed. A batch that proves merely slow is left for
    /// smaller batches.
    fn investigate(&mut self, mut batch: FailedBatch) -> Result<Covered, Error> {
        let (passed, failing) = self.bisect(&mut batch)?;
        let last = failing.end - 1;
        let start = Instant::now();
        let fails_again = self.check_afresh(failing.clone(), batch.time_limit)?.is_err();
        let was_quick = start.elapsed() < self.timeout / 4;
        // A failure that comes and goes may pass the bisection, but still names its seed.
        let named_seed = batch.failure.finding.at.seed.filter(|seed| failing.contains(seed));

        let mut suspects = if fails_again { vec![last] } else { Vec::new() };
        suspects.extend(named_seed);
        suspects.dedup();
        for seed in suspects {
            let results = self.diagnose_seed(seed, &batch)?;
            if !results.is_empty() {
                return Ok(passed.with_failure(last, seed, results));
            }
        }

        let envs = (failing.end - failing.start) as usize;
        let blamed_seed = named_seed.unwrap_or(last);
        if fails_again {
            let results = self.diagnoser.run_checks(failing.start, envs, &batch.failure)?;
            if !results.is_empty() {
                return Ok(passed.with_failure(last, blamed_seed, results));
            }
        }
        let can_be_smaller = batch.seeds.end - batch.seeds.start > 1;
        if batch.has_hung && can_be_smaller && (fails_again || !was_quick) {
            return Ok(passed);
        }
        let result = if fails_again {
            self.diagnoser.as_seen(&batch.failure, &failing, failing.start, Some(envs))?
        } else {
            // It may have built up over earlier batches, so its repeat starts where the job did.
            let chosen_envs = self.diagnoser.config.options.envs;
            self.diagnoser.as_seen(&batch.failure, &failing, batch.job_first_seed, chosen_envs)?
        };
        Ok(passed.with_failure(last, blamed_seed, vec![result]))
    }

    /// Runs the checks themselves on `seed`. They take two envs, and the other must not be bad too.
    fn diagnose_seed(&mut self, seed: u64, batch: &FailedBatch) -> Result<Vec<CheckResult>, Error> {
        let has_neighbours = seed > batch.seeds.start && seed < u64::MAX - 1;
        let next_is_bad =
            has_neighbours && self.check_afresh(seed + 1..seed + 2, batch.time_limit)?.is_err();
        let first_seed = if next_is_bad { seed - 1 } else { seed };
        self.diagnoser.run_checks(first_seed, MIN_ENVS, &batch.failure)
    }

    /// Returns what the longest passing start of the batch covers, and the shortest start that
    /// fails. The batch's failure becomes that of this start.
    fn bisect(&mut self, batch: &mut FailedBatch) -> Result<(Covered, Range<u64>), Error> {
        let first = batch.seeds.start;
        let envs = (batch.seeds.end - first) as usize;
        let mut passed = Covered::default();
        let (fewest, failure) = fewest_envs(0, envs, Ok(batch.failure.clone()), |envs| {
            let seeds = first..first + envs as u64;
            match self.check_afresh(seeds.clone(), batch.time_limit) {
                Ok(Ok(pass)) => {
                    passed.tried = set_of(seeds);
                    passed.tally = pass.tally;
                    None
                }
                Ok(Err(failure)) => Some(Ok(failure)),
                Err(error) => Some(Err(error)),
            }
        });
        batch.failure = failure?;
        Ok((passed, first..first + fewest as u64))
    }

    /// Leaves nothing for the next batch, so that what builds up is not blamed on a seed.
    fn check_afresh(
        &mut self,
        seeds: Range<u64>,
        time_limit: Duration,
    ) -> Result<Result<BatchPass, BatchFailure>, Error> {
        let checked = self.check_batch(seeds, time_limit);
        self.session.restart();
        checked
    }

    fn check_batch(
        &mut self,
        seeds: Range<u64>,
        time_limit: Duration,
    ) -> Result<Result<BatchPass, BatchFailure>, Error> {
        self.session.set_timeout(time_limit);
        let checked = match self.session.ask(seeds) {
            Ok(checked) => checked,
            Err(error) => Err(error.into_finding()?.into()),
        };
        // What went wrong may have damaged the job's process.
        if checked.is_err() {
            self.session.restart();
        }
        Ok(checked)
    }
}
