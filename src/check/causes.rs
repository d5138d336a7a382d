//! Has each failure of a plugin that follows from another point to its root cause.

use scrutineer_checks::internal::{Failure, root_causes};
use scrutineer_checks::{Check, Status, Units};

use crate::report::CheckResult;

/// `results` are all those of one plugin, and `checks` have given them.
pub(super) fn name_root_causes(results: &mut [CheckResult], checks: &[&Check<Units>]) {
    let failed = |index: usize| Some((index, failure(&results[index], checks)?));
    let (indices, failures): (Vec<_>, Vec<_>) = (0..results.len()).filter_map(failed).unzip();
    let causes = root_causes(&failures);
    for (&index, cause) in indices.iter().zip(causes) {
        if let Some(cause) = cause {
            results[index].caused_by = Some(results[indices[cause]].check.clone());
        } else if points_to_a_pass(&results[index], results) {
            results[index].caused_by = None;
        }
    }
}

fn failure<'a>(result: &'a CheckResult, checks: &[&'a Check<Units>]) -> Option<Failure<'a>> {
    let check = checks.iter().find(|check| check.name() == result.check);
    Some(Failure {
        check: &result.check,
        kind: result.kind.filter(|_| !result.status.is_ok())?,
        at: &result.at,
        symptom: result.symptom,
        caused_by: result.caused_by.as_deref(),
        consequences: check.map_or(&[], |check| check.consequences()),
    })
}

/// A check may find another's rule broken at a size or a setting that only it tries. It is then the
/// one to report that.
fn points_to_a_pass(result: &CheckResult, all: &[CheckResult]) -> bool {
    let is_named = |other: &&CheckResult| result.caused_by.as_ref() == Some(&other.check);
    let has_passed = all.iter().filter(is_named).any(|other| other.status == Status::Pass);
    result.status == Status::Fail && has_passed
}
