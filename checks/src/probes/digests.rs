//! Lets a check compare runs by their digests, and runs it again for the values that differ.

use crate::registry::{Finding, Judgement};
use crate::subject::Subject;
use crate::subject::course::schedule::Retention;

/// A variant of the subject whose runs keep digests instead of many frames.
///
/// Digests cannot show that two numbers are within a tolerance, so a plugin with float atomics
/// keeps its frames.
pub(crate) fn with_digests<'a>(subject: &Subject<'a>) -> Subject<'a> {
    let mut variant = subject.twin();
    if variant.schedule.retention == Retention::AllFrames && !subject.declaration().float_atomics {
        variant.schedule.retention = Retention::Digests { detailed_step: None };
    }
    variant
}

/// A variant of the subject whose runs keep every frame, for a check that reads their values.
pub(crate) fn with_all_frames<'a>(subject: &Subject<'a>) -> Subject<'a> {
    let mut variant = subject.twin();
    variant.schedule.retention = Retention::AllFrames;
    variant
}

/// Runs `check` on digests. If they differ at a step, it runs again with the frames of that step,
/// so that the finding names the element and its values.
pub(crate) fn on_digests(
    subject: &Subject<'_>,
    check: &dyn Fn(&Subject<'_>) -> Judgement,
) -> Judgement {
    if !subject.is_component() {
        return check(subject);
    }
    let finding = match check(&with_digests(subject)) {
        Err(finding) if finding.lacks_values => finding,
        judgement => return judgement,
    };
    let mut detailed = subject.twin();
    detailed.forget_runs();
    detailed.schedule.retention = Retention::Digests { detailed_step: finding.at.step };
    Err(more_detailed(finding, check(&detailed)))
}

/// A plugin that does not repeat itself may differ at another step the second time, or not at all.
fn more_detailed(first: Finding, second: Judgement) -> Finding {
    match second {
        Err(second) if second.broke_rule() && !second.lacks_values => second,
        _ => first,
    }
}
