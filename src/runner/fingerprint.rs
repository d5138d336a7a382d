//! The job with which one worker learns what a subject gives in another process.

use scrutineer_checks::internal::{
    Fingerprint, FingerprintRequest, fingerprints, watch_heap_of_worker,
};
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

use super::{Context, Handler, Job, JobError};

/// Runs some instances, and gives their digests.
#[derive(Serialize, Deserialize)]
pub(crate) struct FingerprintJob(pub(super) FingerprintRequest);

impl Job for FingerprintJob {
    const NAME: &str = "fingerprint";
    const NEEDS_ISOLATION: bool = false;

    type Request = ();
    type Answer = Vec<Fingerprint>;

    fn prepare_worker(&self, device: DeviceKind) {
        watch_heap_of_worker(device);
    }

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let subject = context.subject()?;
        Ok(Box::new(move |()| Ok(fingerprints(&subject, &self.0)?)))
    }

    fn describe(&self, (): &()) -> String {
        "a run in a new process".to_owned()
    }
}
