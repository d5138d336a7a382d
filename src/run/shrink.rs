//! Looks for the smallest run in which a check fails in the same way.

use std::mem::discriminant;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use scrutineer_checks::{Finding, Outcome, Surroundings};

use crate::Options;
use crate::options::{MIN_ENVS, STEPS};

const MOST_ATTEMPTS: usize = 48;
/// A failure that took longer to find, as a hang does, is left as it is.
const MOST_COST: Duration = Duration::from_secs(5);
/// How many of the smallest batches of seeds are tried, before halving.
const FIRST_BATCHES: u64 = 3;
/// The start of a message says what kind of failure it is.
const TELLING_LETTERS: usize = 24;

pub(super) struct Shrinker {
    /// Whether parameters and input files must stay.
    pub(super) keeps_settings: bool,
    pub(super) cost: Duration,
}

impl Shrinker {
    /// Takes the first smaller options that fail alike, until none does. So shrinking what it
    /// gives, as a repeat does, gives that again.
    pub(super) fn shrink(
        &self,
        mut options: Options,
        mut finding: Finding,
        attempt: impl Fn(&Options) -> Option<Outcome>,
    ) -> (Options, Finding) {
        if options.no_shrink || !finding.is_failure() {
            return (options, finding);
        }
        let (mut tried, start) = (Vec::new(), Instant::now());
        let patience = options.timeout().map_or(MOST_COST, |timeout| MOST_COST.min(timeout / 2));
        loop {
            let mut untried = self.smaller(&options, &finding.to_string());
            untried.retain(|it| !tried.contains(it));
            let is_late = || start.elapsed() > 4 * MOST_COST;
            if self.cost > patience || tried.len() >= MOST_ATTEMPTS || is_late() {
                return (Options { no_shrink: true, ..options }, finding);
            }
            let fails_alike = |smaller: Options| {
                tried.push(smaller.clone());
                let found = attempt(&smaller)?.err().filter(|it| is_alike(it, &finding))?;
                (size(&smaller, &found) < size(&options, &finding)).then_some((smaller, found))
            };
            match untried.into_iter().take_while(|_| !is_late()).find_map(fails_alike) {
                Some(smaller) => (options, finding) = smaller,
                None if is_late() => {}
                None => return (options, finding),
            }
        }
    }

    fn smaller(&self, options: &Options, message: &str) -> Vec<Options> {
        let mut smaller = Vec::new();
        let mut add = |change: &dyn Fn(&mut Options)| {
            let mut changed = options.clone();
            change(&mut changed);
            smaller.extend((changed != *options).then_some(changed));
        };
        for name in options.params.keys().filter(|_| !self.keeps_settings) {
            add(&|it| drop(it.params.remove(name)));
        }
        if !options.inputs.is_empty() {
            // Each file has an env, so only fewer files make for fewer envs.
            for file in named_in(message, &[", ", " ("], ')')
                .map(PathBuf::from)
                .filter(|it| it.is_file() && !self.keeps_settings)
            {
                add(&|it| (it.inputs, it.envs) = (vec![file.clone()], None));
            }
            return smaller;
        }
        let Ok((envs, [first, _])) = options.batches(0) else { return smaller };
        let named = named_seed(message);
        for seed in [0].into_iter().chain(named).filter(|_| envs > MIN_ENVS) {
            add(&|it| (it.envs, it.seeds) = (Some(MIN_ENVS), vec![seed]));
        }
        for fewer in [MIN_ENVS, envs / 2, envs * 3 / 4, envs - 1]
            .into_iter()
            .filter(|it| (MIN_ENVS..envs).contains(it))
        {
            add(&|it| it.envs = Some(fewer));
        }
        let early = (0..FIRST_BATCHES).map(|batch| batch * envs as u64);
        for seed in early.chain([first / 2]).filter(|&seed| seed < first.max(named.unwrap_or(0))) {
            add(&|it| it.seeds = vec![seed]);
        }
        let steps = options.steps.unwrap_or(Surroundings::USUAL_STEPS);
        let fewer = [*STEPS.start(), steps / 2, steps * 3 / 4]
            .into_iter()
            .filter(|it| (*STEPS.start()..steps).contains(it));
        for fewer in fewer.filter(|_| message.contains("Calls: ")) {
            add(&|it| it.steps = Some(fewer));
        }
        smaller
    }
}

/// What shrinking lessens, the weightiest first.
fn size(options: &Options, finding: &Finding) -> impl Ord + use<> {
    let (envs, [first, _]) = options.batches(0).unwrap_or_default();
    let has_many_files = options.inputs.len() > 1 || options.inputs.iter().any(|it| it.is_dir());
    let (steps, seed) = (options.steps.unwrap_or(usize::MAX), named_seed(&finding.to_string()));
    (options.params.len(), has_many_files, envs, steps, seed.unwrap_or(first), first)
}

pub(crate) fn named_seed(message: &str) -> Option<u64> {
    let rest = ["(seed ", ", for seed "].iter().flat_map(|start| message.split(start).skip(1));
    rest.into_iter()
        .find_map(|it| it.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok())
}

/// What stands between any of `starts` and the next `end`.
fn named_in<'m>(message: &'m str, starts: &'m [&str], end: char) -> impl Iterator<Item = &'m str> {
    starts.iter().flat_map(move |start| {
        message.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
    })
}

fn is_alike(one: &Finding, other: &Finding) -> bool {
    let gist = |finding: &Finding| {
        String::from_iter(
            finding.to_string().chars().filter(|it| it.is_alphabetic()).take(TELLING_LETTERS),
        )
    };
    discriminant(one) == discriminant(other) && gist(one) == gist(other)
}
