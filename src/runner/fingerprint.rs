//! The job with which one worker learns what a subject gives in another process.

use scrutineer_checks::internal::{Fingerprint, FingerprintRequest, fingerprint};
use serde::{Deserialize, Serialize};

use super::{Context, Handler, Job, JobError};

/// Runs the first batch, and gives its digests.
#[derive(Serialize, Deserialize)]
pub(crate) struct FingerprintJob(pub(super) FingerprintRequest);

impl Job for FingerprintJob {
    const NAME: &str = "fingerprint";

    type Request = ();
    type Answer = Fingerprint;

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let subject = context.subject()?;
        Ok(Box::new(move |()| Ok(fingerprint(&subject, &self.0)?)))
    }

    fn describe(&self, (): &()) -> String {
        "the first batch".to_owned()
    }
}
