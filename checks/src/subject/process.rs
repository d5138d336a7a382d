//! What the checks know of the process that the subject is in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use scrutineer_host::Unit;
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::course::schedule::Schedule;
use super::heap_run::{HeapReport, HeapRequest};
use super::snapshot::Snapshot;
use crate::registry::Finding;
use crate::system::calls;
use crate::system::loading::{LoadingEffects, Variation};
use crate::system::state::ProcessState;

/// The process that a subject is in.
#[derive(Clone)]
pub(crate) struct Process {
    /// The state before the subject was first built.
    pub(crate) first_state: Arc<ProcessState>,
    /// It is set if the subject has the process to itself.
    pub(crate) isolation: Option<Arc<Isolation>>,
}

impl Process {
    /// The process of a plugin that has not been built yet.
    pub(super) fn before_first_build() -> Self {
        calls::forget_state_changes();
        Self::now()
    }

    /// The process as it is now, with no isolation.
    pub(super) fn now() -> Self {
        Self { first_state: Arc::new(ProcessState::now()), isolation: None }
    }
}

type RunInNewProcess =
    dyn Fn(&FingerprintRequest) -> Result<Vec<Fingerprint>, Finding> + Send + Sync;
type WatchHeapInNewProcess = dyn Fn(&HeapRequest) -> Result<HeapReport, Finding> + Send + Sync;

/// What a worker process lets the checks see.
pub struct Isolation {
    /// What opening the subject's library did to the process.
    pub loading: LoadingEffects,
    /// Starts a new process with the same subject, and gives its fingerprints there.
    pub run_in_new_process: Box<RunInNewProcess>,
    /// Starts a new process with the same subject, and watches its heap from the start.
    pub watch_heap_in_new_process: Box<WatchHeapInNewProcess>,
}

impl fmt::Debug for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolation").finish_non_exhaustive()
    }
}

/// What a new process is to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FingerprintRequest {
    /// What sets the process apart, from before its library is loaded.
    pub variation: Option<Variation>,
    /// An instance that runs first, and lives until the others have run.
    pub(crate) predecessor: Option<Instance>,
    /// The instances whose fingerprints are wanted.
    pub(crate) instances: Vec<Instance>,
}

/// All that another process needs to build and run one instance of the subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// The name and the value of each parameter.
    pub(crate) params: Vec<(String, f64)>,
    pub(crate) batch: Batch,
    pub(crate) schedule: Schedule,
}

impl Instance {
    pub(crate) fn new(unit: &Unit<'_>, batch: &Batch, schedule: Schedule) -> Self {
        Self {
            params: unit.params().map(|(param, value)| (param.name.clone(), value)).collect(),
            batch: batch.clone(),
            schedule,
        }
    }
}

/// For each env, a digest of each channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub(crate) Vec<BTreeMap<String, u64>>);

impl Fingerprint {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        Self((0..snapshot.batch().envs()).map(|env| snapshot.parts(env)).collect())
    }
}
