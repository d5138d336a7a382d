//! Watches the heap behind checks that are about something else.
//!
//! Fresh blocks are then zero, and a stray write lands in a margin. So a misuse of the heap does not
//! fail other checks by the luck of the allocator. Those checks also reach seeds, sizes and steps
//! that `memory.bounds` does not, and a misuse that shows only there must not be lost.

use scrutineer_host::DeviceKind;

use super::bounds;
use crate::probes::heap::words::reported;
use crate::probes::heap::{blocks_around, can_be_watched, require_in_bounds};
use crate::registry::{Check, Judgement};
use crate::rules::{Units, construct};
use crate::subject::Subject;
use crate::subject::heap_run::ReportedFault;
use crate::system::heap::{self, Plan};
use crate::system::sanitizer::has_address_sanitizer;

/// Watches the heap of a worker from now on, so that loading and setting up a plugin are covered.
pub fn watch_heap_of_worker(device: DeviceKind) {
    if device == DeviceKind::Cpu && !has_address_sanitizer() {
        heap::watch_process(&Plan::background());
    }
}

/// Runs `check`, and fails it for a misuse of the heap that `memory.bounds` does not find itself.
pub fn run_over_watched_heap(check: &Check<Units>, subject: &Subject<'_>) -> Judgement {
    // The first check makes a linked plugin's lasting blocks, and the lengthy ones reach furthest.
    let is_first = check.name() == construct::NAME;
    let is_worth_it = subject.process.isolation.is_some()
        || is_first
        || check.goes_with_lengthy(subject.declaration());
    if !is_worth_it || subject.declaration().interpreted || !can_be_watched(subject)? {
        return check.run(subject);
    }
    // No second run could show where a linked plugin's lasting blocks are made.
    let is_only_chance = is_first && subject.process.isolation.is_none();
    let plan = Plan::background().tracing(if is_only_chance { blocks_around(0) } else { 0..0 });
    let (judgement, fault) = run_watched(check, subject, &plan);
    let Some(fault) = fault else { return judgement };
    let has_failed = judgement.as_ref().is_err_and(|finding| finding.is_failure());
    if has_failed || require_in_bounds(subject).is_err_and(|finding| finding.is_failure()) {
        return judgement;
    }

    let traced = fault.untraced_block.and_then(|number| {
        let mut again = subject.twin();
        again.forget_runs();
        run_watched(check, &again, &plan.tracing(blocks_around(number))).1
    });
    let finding = traced.unwrap_or(fault).finding;
    if check.name() == bounds::NAME {
        return Err(finding);
    }
    Err(finding.headed(format_args!("`{}` fails", bounds::NAME)).caused_by(bounds::NAME))
}

fn run_watched(
    check: &Check<Units>,
    subject: &Subject<'_>,
    plan: &Plan,
) -> (Judgement, Option<ReportedFault>) {
    let (judgement, seen) = if subject.process.isolation.is_some() {
        heap::watch_process(plan);
        (check.run(subject), heap::seen_in_process())
    } else {
        heap::watch_thread(plan, || check.run(subject))
    };
    (judgement, seen.first_fault.as_ref().map(reported))
}
