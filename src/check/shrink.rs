//! Looks for the smallest run in which a check fails in the same way.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use scrutineer_checks::internal::Surroundings;
use scrutineer_checks::{Finding, FindingKind};

use crate::options::{Batches, MIN_ENVS, Options, STEPS, replay_option};

const MAX_ATTEMPTS: usize = 48;
/// A failure that took longer to find is left as it is.
const MAX_COST: Duration = Duration::from_secs(5);
const MAX_TIME_FOR_CHECK: Duration = Duration::from_secs(20);
const MAX_TIME_FOR_PLUGIN: Duration = Duration::from_secs(60);
/// How many of the batches with the smallest seeds are tried.
const EARLY_BATCHES: u64 = 3;

/// A finding, and the options that gave it.
pub(super) struct Failure {
    pub(super) options: Options,
    pub(super) finding: Finding,
}

/// What shrinking lessens. An earlier field weighs more than all the later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    params: usize,
    has_many_files: bool,
    envs: usize,
    steps: usize,
    failing_seed: u64,
    first_seed: u64,
}

impl Failure {
    fn size(&self) -> Size {
        let options = &self.options;
        let Batches { envs, first_seeds: [first_seed, _] } = options.batches(0).unwrap_or_default();
        let has_folder = options.inputs.iter().any(|input| input.is_dir());
        Size {
            params: options.params.len(),
            has_many_files: options.inputs.len() > 1 || has_folder,
            envs,
            steps: options.steps.unwrap_or(usize::MAX),
            failing_seed: self.finding.at.seed.unwrap_or(first_seed),
            first_seed,
        }
    }

    /// Marks a failure that was not shrunk to its end, so that its repeat does not go further.
    fn unfinished(mut self) -> Self {
        self.options.no_shrink = true;
        self
    }
}

/// The time that shrinking has taken for one plugin. It decides how small a failure gets, and never
/// whether there is one.
#[derive(Default)]
pub(super) struct TimeBudget {
    spent: Mutex<Duration>,
}

impl TimeBudget {
    /// Calls `shrink` with the deadline for one failure.
    pub(super) fn spend<T>(&self, shrink: impl FnOnce(Instant) -> T) -> T {
        let left = MAX_TIME_FOR_PLUGIN.saturating_sub(*self.spent.lock());
        let start = Instant::now();
        let result = shrink(start + left.min(MAX_TIME_FOR_CHECK));
        *self.spent.lock() += start.elapsed();
        result
    }
}

pub(super) struct Shrinker<'a> {
    /// Runs the check on a fresh subject, and gives its finding if it has one. A run is cut short
    /// at the deadline, since one that passes may take far longer than one that fails.
    pub(super) run_again: &'a dyn Fn(&Options, Instant) -> Option<Finding>,
    /// Whether the parameters and input files must stay. A repeat line that starts from the user's
    /// `Kit` cannot take them away.
    pub(super) keeps_setup: bool,
}

impl Shrinker<'_> {
    /// Takes the first smaller options that fail alike, until none does. So to shrink the result
    /// again, as its repeat does, gives the same result.
    ///
    /// `cost` is how long the check took to fail.
    pub(super) fn shrink(
        &self,
        mut failure: Failure,
        cost: Duration,
        deadline: Instant,
    ) -> Failure {
        if failure.options.no_shrink || !failure.finding.is_failure() {
            return failure;
        }
        if let Some(replayed) = self.replayed(&failure, deadline) {
            failure = replayed;
        }
        if cost > MAX_COST || failure.finding.kind == FindingKind::TimedOut {
            return failure.unfinished();
        }
        let mut tried = Vec::new();
        'rounds: while tried.len() < MAX_ATTEMPTS {
            for options in self.candidates(&failure) {
                if tried.contains(&options) {
                    continue;
                }
                if Instant::now() >= deadline {
                    break 'rounds;
                }
                tried.push(options.clone());
                let smaller = self.attempt(options, &failure, deadline);
                // What a run gave that was cut short is not what its repeat would give.
                if Instant::now() >= deadline {
                    break 'rounds;
                }
                if let Some(smaller) = smaller {
                    failure = smaller;
                    continue 'rounds;
                }
            }
            return failure;
        }
        failure.unfinished()
    }

    /// The failure as its own actions repeat it, so that its repeat needs no search.
    fn replayed(&self, failure: &Failure, deadline: Instant) -> Option<Failure> {
        let text =
            failure.finding.at.replay.as_ref().filter(|_| failure.options.replay.is_none())?;
        let options = Options { replay: Some(replay_option(text)), ..failure.options.clone() };
        let finding = (self.run_again)(&options, deadline)?;
        finding.is_like(&failure.finding).then_some(Failure { options, finding })
    }

    /// Gives what `options` lead to, if that is a smaller form of `failure`.
    fn attempt(&self, options: Options, failure: &Failure, deadline: Instant) -> Option<Failure> {
        let finding = (self.run_again)(&options, deadline)?;
        let found = Failure { options, finding };
        let is_smaller_form =
            found.finding.is_like(&failure.finding) && found.size() < failure.size();
        is_smaller_form.then_some(found)
    }

    /// The options to try next, the most promising first.
    fn candidates(&self, failure: &Failure) -> Vec<Options> {
        let mut candidates = Vec::new();
        if !self.keeps_setup {
            candidates.extend(without_each_param(failure));
            candidates.extend(with_one_file(failure));
        }
        // Each input file has an env, so only fewer files make for fewer envs. A replay has its
        // own seed and steps.
        if failure.options.inputs.is_empty()
            && failure.options.replay.is_none()
            && let Ok(batches) = failure.options.batches(0)
        {
            candidates.extend(with_fewer_envs(failure, batches));
            candidates.extend(with_smaller_seeds(failure, batches));
            candidates.extend(with_fewer_steps(failure));
        }
        candidates.retain(|candidate| *candidate != failure.options);
        candidates
    }
}

fn without_each_param(Failure { options, .. }: &Failure) -> Vec<Options> {
    let without = |name| {
        let mut candidate = options.clone();
        candidate.params.remove(name);
        candidate
    };
    options.params.keys().map(without).collect()
}

fn with_one_file(Failure { options, finding }: &Failure) -> Option<Options> {
    // A worker cannot be sent a path that is not UTF-8, and a repeat line cannot hold one.
    let file = finding.at.input.clone().filter(|file| file.to_str().is_some() && file.is_file())?;
    Some(Options { inputs: vec![file], envs: None, ..options.clone() })
}

fn with_fewer_envs(Failure { options, finding }: &Failure, batches: Batches) -> Vec<Options> {
    let mut candidates = Vec::new();
    let envs = batches.envs;
    if envs > MIN_ENVS {
        for seed in [0].into_iter().chain(finding.at.seed) {
            candidates.push(Options { envs: Some(MIN_ENVS), seeds: vec![seed], ..options.clone() });
        }
    }
    for fewer in [MIN_ENVS, envs / 2, envs * 3 / 4, envs - 1] {
        if (MIN_ENVS..envs).contains(&fewer) {
            candidates.push(Options { envs: Some(fewer), ..options.clone() });
        }
    }
    candidates
}

fn with_smaller_seeds(Failure { options, finding }: &Failure, batches: Batches) -> Vec<Options> {
    let first_seed = batches.first_seeds[0];
    let limit = first_seed.max(finding.at.seed.unwrap_or(0));
    let early = (0..EARLY_BATCHES).map(|batch| batch * batches.envs as u64);
    let seeds = early.chain([first_seed / 2]).filter(|&seed| seed < limit);
    seeds.map(|seed| Options { seeds: vec![seed], ..options.clone() }).collect()
}

fn with_fewer_steps(Failure { options, finding }: &Failure) -> Vec<Options> {
    if finding.at.step.is_none() {
        return Vec::new();
    }
    let steps = options.steps.unwrap_or(Surroundings::DEFAULT_STEPS);
    let least = *STEPS.start();
    let counts = [least, steps / 2, steps * 3 / 4].into_iter();
    let counts = counts.filter(|count| (least..steps).contains(count));
    counts.map(|count| Options { steps: Some(count), ..options.clone() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A panic at `line` for the first seed of the batch that is at least `least_seed`.
    fn panic_from(least_seed: u64, line: u32, options: &Options) -> Option<Finding> {
        let Batches { envs, first_seeds: [first, _] } = options.batches(0).unwrap();
        let seed = (first..first + envs as u64).find(|&seed| seed >= least_seed)?;
        let mut finding = Finding::new(FindingKind::Panicked, "the same words for every bug");
        finding.at.seed = Some(seed);
        finding.at.line = Some(line);
        Some(finding)
    }

    fn shrink(run_again: &dyn Fn(&Options) -> Option<Finding>, options: Options) -> Failure {
        let finding = run_again(&options).expect("it fails to begin with");
        let shrinker = Shrinker { run_again: &|options, _| run_again(options), keeps_setup: false };
        shrinker.shrink(Failure { options, finding }, Duration::ZERO, far_off())
    }

    fn far_off() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    #[test]
    fn a_failure_is_shrunk_to_two_envs_with_its_seed() {
        let smallest = shrink(&|options| panic_from(15, 1, options), Options::default());
        assert_eq!(smallest.options.envs, Some(2));
        assert_eq!(smallest.finding.at.seed, Some(15));
    }

    #[test]
    fn a_smaller_failure_at_another_line_is_another_bug() {
        let two_bugs = |options: &Options| panic_from(15, 1, options).or(panic_from(0, 2, options));
        let smallest = shrink(&two_bugs, Options::default());
        assert_eq!(smallest.finding.at.line, Some(1));
        assert_eq!(smallest.options.envs, Some(2));
    }

    #[test]
    fn shrinking_the_smallest_failure_again_changes_nothing() {
        for least_seed in 0..=18 {
            let run_again = |options: &Options| panic_from(least_seed, 1, options);
            let once = shrink(&run_again, Options::default());
            let twice = shrink(&run_again, once.options.clone());
            assert_eq!(once.options, twice.options);
        }
    }

    #[test]
    fn a_costly_failure_is_left_as_it_is_and_says_so() {
        let options = Options::default();
        let finding = panic_from(0, 1, &options).unwrap();
        let shrinker =
            Shrinker { run_again: &|_, _| panic!("it must not run"), keeps_setup: false };
        let left = shrinker.shrink(Failure { options, finding }, 2 * MAX_COST, far_off());
        assert!(left.options.no_shrink);
    }

    #[test]
    fn what_a_run_gives_after_the_deadline_is_not_taken() {
        let options = Options::default();
        let finding = panic_from(0, 1, &options).unwrap();
        let overrun = |options: &Options, deadline: Instant| {
            std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
            panic_from(0, 1, options)
        };
        let shrinker = Shrinker { run_again: &overrun, keeps_setup: false };
        let deadline = Instant::now() + Duration::from_millis(50);
        let left = shrinker.shrink(Failure { options, finding }, Duration::ZERO, deadline);
        assert_eq!(left.options, Options { no_shrink: true, ..Options::default() });
    }
}
