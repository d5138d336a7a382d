use crate::check::fail;
use crate::{Check, Outcome, Subject, Units, counted};

/// The order of a small hash map is often the same twice by chance.
const REPEATS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::new("determinism", |it: &Subject<'_>| it.past_an_end(0, run))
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
    let (batches, repeats) = if subject.is_brief { (1, 1) } else { (2, REPEATS) };
    for batch in subject.usable_batches()?.into_iter().take(batches) {
        if let Some(difference) = subject.repeat(&*subject.baseline(batch)?, repeats)? {
            fail!("two instances with the same seeds differ: {difference}");
        }
    }
    Ok(format!(
        "{} agree on {}",
        counted(REPEATS + 1, "instance"),
        counted(2 * subject.envs(), "env")
    ))
}
