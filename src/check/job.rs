//! The job that runs checks by name.

use scrutineer_checks::Pass;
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

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let subject = context.subject()?;
        let registry = registry(&context.extras.extension, self.recordings.clone());
        Ok(Box::new(move |name| {
            let check = registry.get(&name).map_err(JobError::usage)?;
            Ok(check.run(&subject)?)
        }))
    }

    fn describe(&self, name: &String) -> String {
        format!("check `{name}`")
    }
}
