//! Tells a refusal from any other error, and tries what the host must refuse.

use scrutineer_host::device::Call;
use scrutineer_host::{Error, Generation, SourceProblem};
use scrutineer_sdk::CaptureClass;

use crate::fail;
use crate::registry::{Finding, Location, fail_at};
use crate::subject::Subject;
use crate::subject::run::program_on;

/// Whether the host or the plugin itself declined an open path, and did not merely fail on it.
pub(crate) fn refuses_open_path(error: &Error) -> bool {
    matches!(
        error.root(),
        Error::Refused(_) | Error::Source { problem: SourceProblem::OpenPath { .. }, .. }
    )
}

/// Whether the host declined a component because its source lacks `field`.
pub(crate) fn refuses_for_lack_of(field: &str, error: &Error) -> bool {
    let Error::Source { problem: SourceProblem::Unwired { port }, .. } = error else {
        return false;
    };
    port == field
}

/// Whether the subject declares that no graph can record it.
pub(crate) fn is_host_driven(subject: &Subject<'_>) -> bool {
    subject.declaration().capture == CaptureClass::Host
}

/// Fails unless the host refuses to record the subject. The refusal must name the plugin, come
/// before any work, and leave the caller's capture usable.
pub(crate) fn expect_capture_refused(subject: &Subject<'_>) -> Result<(), Finding> {
    let device = subject.devices.late()?;
    let mut program = program_on(subject, &device, &subject.batches()[0])?;
    let stream = device.stream()?;
    let mut refusal = None;
    let enqueue = || {
        refusal = program.enqueue(&stream, Generation::ADVANCE).err();
        Ok(())
    };
    let (graph, events) = device.watch(|| stream.capture(enqueue));
    expect_refusal(subject, refusal, "recording it into a graph")?;
    if let Some(work) = events.iter().find(|event| matches!(event.call, Call::Work(_))) {
        fail_at!(Location::of_event(work), "the refusal came after {work} was recorded");
    }
    if let Err(cause) = graph {
        fail_at!(cause.place().into(), "the refusal broke the caller's capture: {cause}");
    }
    Ok(())
}

/// Fails unless `attempt` gave the error that names the subject as host-driven.
pub(crate) fn expect_refusal(
    subject: &Subject<'_>,
    error: Option<Error>,
    attempt: &str,
) -> Result<(), Finding> {
    let name = subject.unit().name();
    match error {
        Some(Error::NotCapturable(units)) if units.iter().any(|unit| unit == name) => Ok(()),
        Some(other) => fail_at!(
            other.place().into(),
            "{attempt} was not refused as host-driven, but gave: {other}"
        ),
        None => fail!("{attempt} was not refused"),
    }
}
