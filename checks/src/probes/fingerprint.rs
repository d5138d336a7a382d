//! Compares the subject with itself in a second process.

use scrutineer_host::DeviceKind;

use super::locate::written_by;
use crate::registry::{ElementIndex, Finding};
use crate::subject::Subject;
use crate::subject::process::{Fingerprint, FingerprintRequest, Instance, Isolation};
use crate::subject::snapshot::{Snapshot, differing_parts};
use crate::subject::trial::Trial;
use crate::system::loading::Variation;

/// What the subject gives in this process, when it is run as another one asks.
pub fn fingerprints(
    subject: &Subject<'_>,
    request: &FingerprintRequest,
) -> Result<Vec<Fingerprint>, Finding> {
    let run_instances = || {
        let run = |instance: &Instance| variant_for(subject, instance)?.generate(&instance.batch);
        request.instances.iter().map(|instance| Ok(Fingerprint::of(&run(instance)?))).collect()
    };
    let Some(predecessor) = &request.predecessor else { return run_instances() };
    let variant = variant_for(subject, predecessor)?;
    // It is kept, since a cache may hold an entry only while some instance uses it.
    let mut trial = Trial::new(&variant, &subject.devices.blocking()?, &predecessor.batch)?;
    trial.play()?;
    run_instances()
}

fn variant_for<'a>(subject: &Subject<'a>, instance: &Instance) -> Result<Subject<'a>, Finding> {
    let mut unit = subject.unit().clone();
    for (name, value) in &instance.params {
        unit.set_param(name, *value)?;
    }
    let mut variant = subject.with_unit(unit);
    variant.schedule = instance.schedule;
    Ok(variant)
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

/// The variation with this `index`, unless the subject is on a GPU, whose driver keeps its clock.
pub(crate) fn variation(subject: &Subject<'_>, index: usize) -> Result<Option<Variation>, Finding> {
    Ok((subject.devices.kind()? == DeviceKind::Cpu).then_some(Variation(index)))
}

/// One run of a subject in this process, which a new process can be asked to repeat.
pub(crate) struct Reference<'s> {
    subject: &'s Subject<'s>,
    snapshot: &'s Snapshot,
    fingerprint: Fingerprint,
}

impl<'s> Reference<'s> {
    /// `snapshot` is what a fresh instance of `subject` gave.
    pub(crate) fn new(subject: &'s Subject<'s>, snapshot: &'s Snapshot) -> Self {
        Self { subject, snapshot, fingerprint: Fingerprint::of(snapshot) }
    }

    pub(crate) fn instance(&self) -> Instance {
        Instance::new(self.subject.unit(), self.snapshot.batch(), self.subject.schedule)
    }

    /// A failure that says where the fingerprint from another process differs, if it does.
    pub(crate) fn difference(&self, theirs: &Fingerprint) -> Option<Finding> {
        let mut envs = theirs.0.iter().zip(&self.fingerprint.0).enumerate();
        envs.find_map(|(env, (theirs, ours))| {
            let part = differing_parts(theirs, ours).pop_first()?;
            Some(differing_part(self.subject, self.snapshot, env, part))
        })
    }
}

/// Repeats all `references` in one new process. Gives the index of the first that differs there,
/// and a failure that says where.
pub(crate) fn difference_in_new_process(
    isolation: &Isolation,
    variation: Option<Variation>,
    references: &[Reference<'_>],
) -> Result<Option<(usize, Finding)>, Finding> {
    let instances = references.iter().map(Reference::instance).collect();
    let request = FingerprintRequest { variation, predecessor: None, instances };
    let fingerprints = (isolation.run_in_new_process)(&request)?;
    let mut pairs = references.iter().zip(&fingerprints).enumerate();
    Ok(pairs.find_map(|(index, (ours, theirs))| Some((index, ours.difference(theirs)?))))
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
