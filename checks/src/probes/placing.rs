//! Gives a failure the code that is most likely at fault, where its check has named none.

use scrutineer_host::Site;
use scrutineer_host::device::{Call, Event, Op};

use super::locate::{last_launch, work_at};
use super::trace::Trace;
use crate::registry::{Finding, Judgement};
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::system::symbols;

type Body<'b> = &'b dyn Fn(&Subject<'_>) -> Judgement;

/// Runs any check.
pub(crate) fn naming_functions(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| {
        if is_worth_placing(subject, &finding) { with_function(subject, finding) } else { finding }
    })
}

/// Runs a check that is about what hot code does.
pub(crate) fn blaming_hot_code(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| {
        if finding.at.file.is_some() || !is_worth_placing(subject, &finding) {
            return finding;
        }
        at_launch(finding, likeliest_launch(subject))
    })
}

/// Runs a check that is about what a component's `reset` does, wherever the effect shows.
pub(crate) fn blaming_reset(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| {
        if !subject.is_component() || !is_worth_placing(subject, &finding) {
            return finding;
        }
        at_launch(finding, last_launch(subject, Some("reset")))
    })
}

/// Runs a check that is about how the seed is used, which an environment takes in its `reset`.
pub(crate) fn blaming_seeding(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    if subject.declaration().is_environment {
        blaming_reset(subject, check)
    } else {
        check(subject)
    }
}

fn is_worth_placing(subject: &Subject<'_>, finding: &Finding) -> bool {
    finding.broke_rule() && matches!(subject.effort, Effort::Full | Effort::Quick)
}

/// The `step` of an environment, or the launch of a plugin that has only one kernel.
fn likeliest_launch<'s>(subject: &'s Subject<'_>) -> Option<&'s Event> {
    let has_one_kernel = Trace::of(subject).ok()?.kernels().len() == 1;
    last_launch(subject, None).filter(|_| has_one_kernel || subject.declaration().is_environment)
}

fn at_launch(finding: Finding, launch: Option<&Event>) -> Finding {
    match launch {
        Some(launch) => finding.relocate(|at| at.blaming(launch)),
        None => finding,
    }
}

/// Names the kernel's own function and where that is written, if the finding is at a launch of it.
fn with_function(subject: &Subject<'_>, mut finding: Finding) -> Finding {
    let at = &mut finding.at;
    if at.kernel.is_none() || at.function.is_some() {
        return finding;
    }
    let Some(launched) = work_at(subject, at) else { return finding };
    let Call::Work(Op::Launch(launch)) = &launched.call else { return finding };
    let kernel = launch.kernel();
    at.function = kernel.function().and_then(symbols::name_of);
    let is_elsewhere = |site: &Site| launched.site.as_ref() != Some(site);
    at.definition = kernel.definition().filter(is_elsewhere).filter(symbols::is_of_user);
    finding
}
