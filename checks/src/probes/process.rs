//! What a worker process lets the checks see.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

use super::compare::REPEATS_BEFORE_BLAME;
use super::snapshot::differing_parts;
use crate::system::clock;
use crate::{Finding, ProcessState, Snapshot, Subject};

type Elsewhere = dyn Fn(&Errand) -> Result<Fingerprint, Finding> + Send + Sync;

/// Says that the subject has this process to itself, so a check may take over its faults.
pub struct Isolation {
    /// The process before the subject's library was opened.
    pub before_loading: ProcessState,
    /// The same just after.
    pub after_loading: ProcessState,
    /// Gives [`Subject::fingerprint`] of the same subject in a new process.
    pub elsewhere: Box<Elsewhere>,
}

impl fmt::Debug for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolation").finish_non_exhaustive()
    }
}

/// How a second process runs the first batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Errand {
    pub(crate) params: Vec<(String, f64)>,
    /// The seconds by which its clock is ahead.
    pub(crate) leap: i64,
}

/// For each env, a digest of each channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(Vec<BTreeMap<String, u64>>);

impl Fingerprint {
    fn of(snapshot: &Snapshot) -> Self {
        Self((0..snapshot.batch().envs()).map(|env| snapshot.parts(env)).collect())
    }
}

impl Subject<'_> {
    /// The same subject, in a process of its own.
    pub fn isolated(self, isolation: Isolation) -> Self {
        Self { isolation: Some(Arc::new(isolation)), ..self }
    }

    /// What the first batch gives.
    pub fn fingerprint(&self, errand: &Errand) -> Result<Fingerprint, Finding> {
        let mut unit = self.unit.clone();
        errand.params.iter().try_for_each(|(name, value)| unit.set_param(name, *value))?;
        Ok(Fingerprint::of(&clock::ahead(errand.leap, || {
            self.with_unit(unit).generate(&self.batches()[0])
        })?))
    }

    /// The second process, if there can be one whose bytes would be the same.
    pub(crate) fn exact_isolation(&self) -> Result<Option<&Isolation>, Finding> {
        let is_exact = !self.declaration().float_atomics || self.device_kind()? == DeviceKind::Cpu;
        Ok(self.isolation.as_deref().filter(|_| is_exact))
    }
}

impl Isolation {
    /// Says where the subject's first batch differs in a second process, if it does.
    pub(crate) fn difference(
        &self,
        subject: &Subject<'_>,
        leap: i64,
    ) -> Result<Option<String>, Finding> {
        let params =
            subject.unit().params().map(|(param, value)| (param.name.clone(), value)).collect();
        let (batch, Fingerprint(got)) =
            (&subject.batches()[0], (self.elsewhere)(&Errand { params, leap })?);
        let want = subject.baseline(batch)?;
        let Fingerprint(ours) = Fingerprint::of(&want.snapshot);
        for (env, (got, ours)) in got.iter().zip(&ours).enumerate() {
            if let Some(name) = differing_parts(got, ours).first() {
                subject.require_repeatable(&want, REPEATS_BEFORE_BLAME)?;
                let layout = want.snapshot.layouts().find(|it| it.name == *name || it.is_document);
                let writers = layout.map(|it| subject.written_by(it)).unwrap_or_default();
                return Ok(Some(format!(
                    "`{name}` of {} differs{writers}",
                    subject.name_env(batch, env)
                )));
            }
        }
        Ok(None)
    }
}
