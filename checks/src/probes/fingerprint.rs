//! Compares the subject with itself in a second process.

use scrutineer_host::DeviceKind;

use super::compare::{REPEATS_BEFORE_BLAME, require_repeatable};
use super::locate::written_by;
use crate::registry::{ElementIndex, Finding};
use crate::subject::Subject;
use crate::subject::process::{Fingerprint, FingerprintRequest, Isolation};
use crate::subject::snapshot::{Snapshot, differing_parts};
use crate::system::clock;

/// What the subject's first batch gives in this process, when it is run as another one asks.
pub fn fingerprint(
    subject: &Subject<'_>,
    request: &FingerprintRequest,
) -> Result<Fingerprint, Finding> {
    let mut unit = subject.unit().clone();
    for (name, value) in &request.params {
        unit.set_param(name, *value)?;
    }
    let variant = subject.with_unit(unit);
    let snapshot = clock::ahead(request.leap, || variant.generate(&subject.batches()[0]))?;
    Ok(Fingerprint::of(&snapshot))
}

/// The subject's isolation, if it can have a second process whose bytes would be the same.
pub(crate) fn exact_isolation<'s>(
    subject: &'s Subject<'_>,
) -> Result<Option<&'s Isolation>, Finding> {
    if subject.declaration().float_atomics && subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(None);
    }
    Ok(subject.process.isolation.as_deref())
}

/// A failure that says where the subject's first batch differs in a new process, if it does. That
/// process's clock is `leap` seconds ahead.
pub(crate) fn difference_in_new_process(
    subject: &Subject<'_>,
    isolation: &Isolation,
    leap: i64,
) -> Result<Option<Finding>, Finding> {
    let params = subject.unit().params().map(|(param, value)| (param.name.clone(), value));
    let request = FingerprintRequest { params: params.collect(), leap };
    let Fingerprint(theirs) = (isolation.run_in_new_process)(&request)?;
    let baseline = subject.baseline(&subject.batches()[0])?;
    let Fingerprint(ours) = Fingerprint::of(&baseline.snapshot);
    for (env, (theirs, ours)) in theirs.iter().zip(&ours).enumerate() {
        if let Some(part) = differing_parts(theirs, ours).first() {
            require_repeatable(subject, &baseline, REPEATS_BEFORE_BLAME)?;
            return Ok(Some(differing_part(subject, &baseline.snapshot, env, part)));
        }
    }
    Ok(None)
}

/// Says that a channel of an env differs, or a field of its document.
fn differing_part(subject: &Subject<'_>, snapshot: &Snapshot, env: usize, part: &str) -> Finding {
    let batch = snapshot.batch();
    let message = format!("`{part}` of {} differs", subject.name_env(batch, env));
    let env = subject.locate_env(batch, env);
    let layout = snapshot.layouts().find(|layout| layout.name == part || layout.is_document);
    let Some(layout) = layout else { return Finding::Fail(message).at(env.in_channel(part)) };
    let writers = written_by(subject, layout);
    let mut at = writers.location().in_env(env);
    if layout.name != part {
        at.element = Some(ElementIndex::Path(part.to_owned()));
    }
    Finding::Fail(format!("{message}{writers}")).at(at)
}
