//! Asks the emulator for the line of CUDA code that may have made a result differ.

use scrutineer_host::device::emulation::{self, Suspect};

use crate::registry::{Finding, FindingKind, Judgement, Location};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;

type Body<'b> = &'b dyn Fn(&Subject<'_>) -> Judgement;

/// Runs a check that fails if one launch leaves something for the next.
pub(crate) fn suspecting_variables(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| with_suspect(subject, Suspect::WrittenVariable, finding))
}

/// Runs a check that fails if an env's place in the batch matters.
pub(crate) fn suspecting_places(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| with_suspect(subject, Suspect::PlaceInGrid, finding))
}

/// Runs a check that fails if the order of threads matters.
pub(crate) fn suspecting_order(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| with_suspect(subject, Suspect::Order, finding))
}

/// Moves a broken rule to the first line that is such a `suspect`, if there is one.
fn with_suspect(subject: &Subject<'_>, suspect: Suspect, finding: Finding) -> Finding {
    if finding.kind != FindingKind::BrokeRule {
        return finding;
    }
    let emulation = emulation::Settings {
        suspect,
        tracks_races: suspect == Suspect::Order,
        ..Default::default()
    };
    match stop_under(subject, emulation, &subject.batches()[0]) {
        Some(stop) => pointing_to(finding, "A likely cause", &stop),
        None => finding,
    }
}

/// What the emulator stops a run at, under these settings.
fn stop_under(
    subject: &Subject<'_>,
    emulation: emulation::Settings,
    batch: &Batch,
) -> Option<Finding> {
    let device = subject.devices.emulating(emulation, subject.devices.settings()).ok()?;
    Trial::new(subject, &device, batch).and_then(|mut trial| trial.play()).err()
}

/// Adds to `failure` what the emulator has said at a `stop`, and moves it to that line.
pub(crate) fn pointing_to(failure: Finding, heading: &str, stop: &Finding) -> Finding {
    if !failure.is_failure() || !stop.is_failure() {
        return failure;
    }
    let Location { kernel, buffer, file, line, .. } = (*stop.at).clone();
    failure
        .reword(|message| format!("{message}. {heading}: {}", stop.message))
        .relocate(|at| Location { kernel, buffer: buffer.or(at.buffer), file, line, ..at })
}
