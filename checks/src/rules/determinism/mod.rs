pub(super) mod process;
pub(super) mod sources;

use crate::probes::batches::usable_batches;
use crate::probes::compare::difference_on_repeat;
use crate::probes::episodes::past_an_end;
use crate::registry::{Check, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

/// The order of a small hash map is often the same twice by chance.
const REPEATS: usize = 3;

/// The name of the check `determinism`.
pub const NAME: &str = "determinism";

pub(crate) fn check() -> Check<Units> {
    Check::new(NAME, |it: &Subject<'_>| past_an_end(it, 0, run))
        .in_soak(SoakRole::Compared)
        .in_sweep(SweepRole::Values)
        .rule("Instances with the same seeds, parameters and inputs give the same bytes.")
        .method(
            "Runs each of the two batches with four fresh instances. A component is compared at \
             every step.",
        )
        .cure(
            "Draw every random number from the env's seed: not from a global generator, a clock, \
             an address or the order of a `HashMap`.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (batches, repeats) = if subject.effort == Effort::Brief { (1, 1) } else { (2, REPEATS) };
    for batch in usable_batches(subject)?.into_iter().take(batches) {
        if let Some(difference) =
            difference_on_repeat(subject, &*subject.baseline(batch)?, repeats)?
        {
            return Err(difference.headed("two instances with the same seeds differ"));
        }
    }
    Ok(format!(
        "{} agree on {}",
        counted(REPEATS + 1, "instance"),
        counted(2 * subject.envs(), "env")
    ))
}
