//! Checks that the info follows from the seed too.

use scrutineer::checks::{Judgement, Pass};
use scrutineer::{Check, Finding, Subject};

use super::{blaming, call_for_seed, is_python_env};
use crate::loaded::Loaded;

const STEPS: usize = 200;

pub(super) fn check() -> Check {
    Check::with_evidence("env.info", run)
        .only_for(is_python_env)
        .lengthy()
        .rule("No entry of the info is left to chance, apart from readings of the clock.")
        .method(
            "Plays each seed twice in one instance, and once in another. An entry fails if it \
             differs in both, so a count of episodes and an id of the instance do not. Keys with \
             a word such as `time`, `elapsed` or `t` are left out.",
        )
        .reach("The first 200 steps of an episode, for each seed of the first batch.")
        .cure("Draw the entry from `np_random`, or name it for the time that it is.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let seeds = subject.batches()[0].seeds();
    for &seed in seeds {
        let seed = seed & subject.declaration().seed_mask();
        let entry: Option<String> = call_for_seed(seed, |py| {
            Loaded::get().subject.call_method1(py, "chance_entry", (seed, STEPS))?.extract(py)
        })?;
        if let Some(entry) = entry {
            let message = format!("with seed {seed} and the same actions, `{entry}` differs");
            let mut finding = blaming(Finding::Fail(message), "step");
            finding.at.seed = Some(seed);
            finding.at.channel = Some(entry);
            return Err(finding);
        }
    }
    let note = format!("the same for {} seeds", seeds.len());
    Ok(Pass::new(note).with_count("seeds", seeds.len()))
}
