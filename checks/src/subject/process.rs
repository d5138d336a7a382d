//! What the checks know of the process that the subject is in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use crate::registry::Finding;
use crate::system::state::{FloatMode, ProcessState};

/// The process that a subject is in.
#[derive(Clone)]
pub(crate) struct Process {
    /// The floating-point mode before the plugin was first built.
    pub(crate) first_float_mode: FloatMode,
    /// It is set if the subject has the process to itself.
    pub(crate) isolation: Option<Arc<Isolation>>,
}

type RunInNewProcess = dyn Fn(&FingerprintRequest) -> Result<Fingerprint, Finding> + Send + Sync;

/// What a worker process lets the checks see.
pub struct Isolation {
    /// The process before the subject's library was opened.
    pub before_loading: ProcessState,
    /// The process just after the subject's library was opened.
    pub after_loading: ProcessState,
    /// Starts a new process with the same subject, and gives its fingerprint there.
    pub run_in_new_process: Box<RunInNewProcess>,
}

impl fmt::Debug for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolation").finish_non_exhaustive()
    }
}

/// How a second process runs the first batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FingerprintRequest {
    /// The name and the value of each parameter.
    pub(crate) params: Vec<(String, f64)>,
    /// The seconds by which the clock is ahead.
    pub(crate) leap: i64,
}

/// For each env, a digest of each channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub(crate) Vec<BTreeMap<String, u64>>);

impl Fingerprint {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        Self((0..snapshot.batch().envs()).map(|env| snapshot.parts(env)).collect())
    }
}
