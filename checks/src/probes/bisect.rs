//! Narrows a failure to a smaller batch.

use crate::registry::Finding;

/// Bisects to the fewest envs for which `judge` gives a failure, and gives that failure too.
///
/// A batch of `passes` envs is known to pass, and one of `fails` envs to give `failure`.
pub fn fewest_envs<E>(
    mut passes: usize,
    mut fails: usize,
    mut failure: E,
    mut judge: impl FnMut(usize) -> Option<E>,
) -> (usize, E) {
    while fails > passes + 1 {
        let middle = passes.midpoint(fails);
        match judge(middle) {
            Some(smaller) => {
                fails = middle;
                failure = smaller;
            }
            None => passes = middle,
        }
    }
    (fails, failure)
}

/// Bisects to the fewest envs for which `judge` fails. An error or a skip is not narrowed, and
/// counts as no failure on the way.
pub(crate) fn narrow_failure(
    passes: usize,
    fails: usize,
    finding: Finding,
    mut judge: impl FnMut(usize) -> Result<(), Finding>,
) -> (usize, Finding) {
    if !finding.is_failure() {
        return (fails, finding);
    }
    fewest_envs(passes, fails, finding, |envs| judge(envs).err().filter(Finding::is_failure))
}

#[cfg(test)]
mod tests {
    use super::fewest_envs;

    #[test]
    fn it_gives_the_failure_of_the_smallest_batch_that_fails() {
        for least in 1..=40 {
            let found = fewest_envs(0, 40, 40, |envs| (envs >= least).then_some(envs));
            assert_eq!(found, (least, least));
        }
    }
}
