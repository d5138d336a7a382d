//! The job that runs checks by name.

use std::cell::OnceCell;

use scrutineer_checks::internal::{CONSTRUCT, DRIFT, run_over_watched_heap, watch_heap_of_worker};
use scrutineer_checks::{Finding, Pass};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Kind;
use serde::{Deserialize, Serialize};

use super::digests::Recordings;
use super::registry;
use crate::runner::{Context, Handler, Job, JobError};

/// Makes one subject, and runs each check that it is asked for on that.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckJob {
    /// What `drift` compares the plugin with, if the run has that check.
    pub(super) recordings: Option<Recordings>,
}

impl Job for CheckJob {
    const NAME: &str = "check";
    const CULPRIT: &str = "the check";

    /// The check's name.
    type Request = String;
    type Answer = Pass;

    fn prepare_worker(&self, device: DeviceKind) {
        watch_heap_of_worker(device);
    }

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let given = context.subject()?;
        // The search waits for a check, so that a crash in it is reported as that check's.
        let searched = OnceCell::new();
        let registry = registry(&context.extras.extension, self.recordings.clone());
        Ok(Box::new(move |name| {
            let check = registry.get(&name).map_err(JobError::usage)?;
            // Stored digests were made with the inputs of the batches as they were given.
            let needs_given_batches = name == DRIFT;
            // A search builds instances, and `construct` is about the first of the process. For a
            // component it runs only the source.
            let comes_first = name == CONSTRUCT && given.declaration().kind != Kind::Component;
            if needs_given_batches || comes_first {
                return Ok(run_over_watched_heap(check, &given)?);
            }
            let searched = searched.get_or_init(|| context.with_valid_seeds(&given));
            let searched = searched.as_ref().map_err(Finding::clone)?;
            Ok(run_over_watched_heap(check, searched.as_ref().unwrap_or(&given))?)
        }))
    }

    fn describe(&self, name: &String) -> String {
        format!("check `{name}`")
    }
}
