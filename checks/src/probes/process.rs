//! What a worker process lets the checks see.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::system::clock;
use crate::{Finding, ProcessState, Snapshot, Subject};

type Elsewhere = dyn Fn() -> Result<Fingerprint, Finding> + Send + Sync;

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

/// For each env, a hash of each channel. Only the same program can compare two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub(crate) Vec<Vec<u64>>);

impl Fingerprint {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let of_env = |env| {
            let mut hashers = vec![DefaultHasher::new(); snapshot.layouts().count()];
            for frame in snapshot.frames() {
                frame
                    .specified(env)
                    .zip(&mut hashers)
                    .for_each(|(row, hasher)| row.bytes.hash(hasher));
            }
            hashers.iter().map(Hasher::finish).collect()
        };
        Self((0..snapshot.batch().envs()).map(of_env).collect())
    }
}

impl Subject<'_> {
    /// The same subject, in a process of its own.
    pub fn isolated(self, isolation: Isolation) -> Self {
        Self { isolation: Some(Arc::new(isolation)), ..self }
    }

    /// What the first batch gives with the clock far ahead.
    pub fn fingerprint(&self) -> Result<Fingerprint, Finding> {
        Ok(Fingerprint::of(&clock::ahead(clock::LEAPS[0], || self.generate(&self.batches()[0]))?))
    }
}
