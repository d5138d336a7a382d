//! Makes the report of a soak from what its batches came to.

use std::collections::HashSet;

use scrutineer_checks::internal::{Scorer, Tally, counted};
use scrutineer_checks::{Finding, FindingKind, Judgement, Pass, Verdict, Yield};

use super::covered::{self, Covered};
use super::plan::SoakPlan;
use crate::check::{Case, SelectedChecks};
use crate::error::Error;
use crate::report::{CheckResult, Report};

/// A soak falls short if fewer envs than this are valid, and also less than one in [`RARE`].
const ENOUGH_VALID: u64 = 1_000;
const RARE: u64 = 100;

/// `holes` has a sentence for each part of the seeds that is missing.
pub(super) fn report(
    plan: &SoakPlan<'_>,
    covered: &Covered,
    holes: Vec<String>,
) -> Result<Report, Error> {
    let case = Case::of(&plan.runner, plan.device());
    let failures = distinct_failures(plan, covered);
    let verdicts = other_verdicts(plan, &covered.tally, &failures)?;
    let mut results: Vec<_> = verdicts.into_iter().map(|verdict| case.result(verdict)).collect();
    for mut failure in failures {
        // A resumed soak may have reached the library by another path.
        failure.library = case.library();
        results.push(failure);
    }
    results.extend(yield_result(case, &covered.tally.yielded));
    for judgement in completeness(plan, covered, holes) {
        results.push(case.result(Verdict::new(CheckResult::COMPLETENESS, judgement)));
    }
    for result in &results {
        plan.config.announce_result(result);
    }

    let mut report = plan.shard.report(vec![results], failing_seeds_note(plan, covered))?;
    report.add_plugin(plan.narrowing.clone(), case.origin.library(), covered.build.clone());
    let rejected = &covered.tally.yielded.rejected;
    if !rejected.is_empty() {
        let seeds = all_seeds(plan);
        let title = format!("Envs with each fail bit, among seeds {seeds} of {}", case.subject);
        report = report.with_overview(title, || Ok(rejected));
    }
    Ok(report.collected())
}

fn all_seeds(plan: &SoakPlan<'_>) -> String {
    covered::describe(&covered::set_of(plan.seeds.clone()))
}

/// The failures of the lowest seeds. Several seeds may have been shrunk to one failure.
fn distinct_failures(plan: &SoakPlan<'_>, covered: &Covered) -> Vec<CheckResult> {
    let mut seen = HashSet::new();
    let failures = covered.failures.values().take(plan.soak.max_failures).flatten();
    failures.filter(|result| seen.insert((&result.check, &result.repeat))).cloned().collect()
}

fn failing_seeds_note(plan: &SoakPlan<'_>, covered: &Covered) -> Option<String> {
    let seeds = covered.failures.keys().take(plan.soak.max_failures);
    let seeds: Vec<_> = seeds.map(u64::to_string).collect();
    if seeds.is_empty() {
        return None;
    }
    Some(format!("`{}` failed at these seeds: {}", plan.plugin_name(), seeds.join(", ")))
}

/// What the tally says of each selected check that has none of the `failures`.
fn other_verdicts(
    plan: &SoakPlan<'_>,
    tally: &Tally,
    failures: &[CheckResult],
) -> Result<Vec<Verdict>, Error> {
    let checks = SelectedChecks::new(&plan.config)?;
    let mut scorer = Scorer::new(&checks.selection);
    let mut verdicts = Vec::new();
    for check in checks.of(plan.runner.plugin()) {
        if failures.iter().all(|failure| failure.check != check.name()) {
            let judgement = scorer.admit(check).and_then(|()| look_up(tally, check.name()));
            verdicts.push(scorer.score(check, judgement));
        }
    }
    if failures.is_empty() {
        verdicts.extend(scorer.coverage().verdict());
    }
    Ok(verdicts)
}

fn look_up(tally: &Tally, check: &str) -> Judgement {
    if let Some(&envs) = tally.exercised.get(check) {
        let pass = Pass::new(format!("holds for {envs} valid envs"));
        return Ok(pass.with_count("valid_envs", envs as usize));
    }
    Err(match tally.idle.get(check) {
        Some(reason) => reason.clone().into(),
        None => Finding::Skip("no batch passed".to_owned()),
    })
}

fn completeness(plan: &SoakPlan<'_>, covered: &Covered, mut holes: Vec<String>) -> Vec<Judgement> {
    // Each task compares only with the build that was known when it was submitted.
    if let Some(file) = covered.build.replaced_file() {
        holes.push(format!("the tasks ran two builds of {}: start the soak again", file.path));
    }
    if !holes.is_empty() {
        let incomplete = |hole| Err(Finding::new(FindingKind::Incomplete, hole));
        return holes.into_iter().map(incomplete).collect();
    }
    let tried = covered::count(&covered.tried);
    let untried = plan.seeds.end - plan.seeds.start - tried;
    if untried == 0 {
        let pass = Pass::new(format!("seeds {}", all_seeds(plan)));
        return vec![Ok(pass.with_count("seeds", tried as usize))];
    }
    let has_stopped_on_purpose = plan.remaining(covered).is_empty();
    let kind = if has_stopped_on_purpose { FindingKind::NotRun } else { FindingKind::Incomplete };
    let failures = counted(plan.soak.max_failures, "failing seed");
    let message = format!("stopped at {failures}, with {untried} seeds untried");
    vec![Err(Finding::new(kind, message).with_count("untried_seeds", untried as usize))]
}

fn yield_result(case: Case<'_>, yielded: &Yield) -> Option<CheckResult> {
    let Yield { envs, valid, .. } = *yielded;
    if envs == 0 {
        return None;
    }
    // It is rounded down, so that 100% means all.
    let percent = (1e4 * valid as f64 / envs as f64).floor() / 100.0;
    let message = format!("{valid} of {envs} envs are valid ({percent}%){}", yielded.reasons());
    let judgement = if valid < ENOUGH_VALID && valid * RARE < envs {
        Err(Finding::fell_short(format!(
            "{message}. That is too few to judge by: set parameters that make more envs valid, or \
             soak until {ENOUGH_VALID} are"
        )))
    } else {
        Ok(Pass::new(message))
    };
    let mut result = case.result(Verdict::new("yield", judgement));
    result.details.insert("envs".to_owned(), envs);
    result.details.insert("valid".to_owned(), valid);
    for (rule, &envs) in &yielded.rejected {
        result.details.insert(format!("rejected.{rule}"), envs);
    }
    // The formats for people show the evidence.
    for (name, count) in &result.details {
        result.evidence.insert(name.clone(), count.to_string());
    }
    Some(result)
}
