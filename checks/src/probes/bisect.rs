//! Narrows a failure to a smaller batch.

use crate::Finding;

/// The fewest envs at which `judge` fails, and how, given a number that passes and one that gives
/// `finding`.
pub fn fewest_envs(
    [mut passes, mut fails]: [usize; 2],
    mut finding: Finding,
    mut judge: impl FnMut(usize) -> Result<(), Finding>,
) -> (usize, Finding) {
    while finding.is_failure() && fails > passes + 1 {
        let middle = passes.midpoint(fails);
        match judge(middle) {
            Err(smaller) if smaller.is_failure() => (fails, finding) = (middle, smaller),
            _ => passes = middle,
        }
    }
    (fails, finding)
}
