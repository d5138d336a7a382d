//! The job with which one worker has a new one run the subject with its heap watched.

use scrutineer_checks::internal::{HeapReport, HeapRequest, heap_run, prepare_heap_run};
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

use super::{Context, Handler, Job, JobError};

/// Watches the heap from before the library is loaded, and makes one run.
#[derive(Serialize, Deserialize)]
pub(crate) struct HeapJob(pub(super) HeapRequest);

impl Job for HeapJob {
    const NAME: &str = "heap";
    const NEEDS_ISOLATION: bool = false;

    type Request = ();
    type Answer = HeapReport;

    fn prepare_worker(&self, _: DeviceKind) {
        prepare_heap_run(&self.0);
    }

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let subject = context.subject()?;
        Ok(Box::new(move |()| Ok(heap_run(&subject, &self.0))))
    }

    fn describe(&self, (): &()) -> String {
        "a run with a watched heap".to_owned()
    }
}
