//! What a job is, and what it is given.

use std::io;
use std::time::{Duration, Instant};

use scrutineer_checks::internal::{Effort, on_batches, with_valid_seeds};
use scrutineer_checks::{Finding, Subject};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Plugin;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::worker::OwnProcess;
use super::{Extras, Setup, devices};
use crate::error::Error;
use crate::options::Options;

/// Work on one plugin that is the same in whichever process holds the plugin.
///
/// A job starts once, and then answers requests. It may be sent to a worker, so it and all that
/// it exchanges are plain data.
pub(crate) trait Job: Serialize + DeserializeOwned + Sync {
    /// What a worker knows the job by.
    const NAME: &str;
    /// How a message calls what crashed or timed out during a request.
    const CULPRIT: &str = "the plugin";
    /// Whether its checks judge the worker itself, and may start others.
    const NEEDS_ISOLATION: bool = true;

    type Request: Serialize + DeserializeOwned + PartialEq + Send;
    type Answer: Serialize + DeserializeOwned + Send;

    /// Runs in a worker before the plugin's library is loaded.
    fn prepare_worker(&self, _device: DeviceKind) {}

    /// Sets the plugin up, and gives what answers the requests.
    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError>;

    /// Names a request for a person who waits for it, as in "check `determinism`".
    fn describe(&self, request: &Self::Request) -> String;
}

/// Answers the requests of a job that has started.
pub(crate) type Handler<'a, J> =
    Box<dyn Fn(<J as Job>::Request) -> Result<<J as Job>::Answer, JobError> + 'a>;

/// A job on one plugin, as its caller sees it. The job starts whenever a request needs it to, so
/// a request after a crash gets a new worker.
pub(crate) trait Session<J: Job> {
    /// Starts the job now, so that a mistake of the user's shows before any request. If the plugin
    /// is at fault, the next request gives that finding.
    fn start(&mut self) -> Result<(), Error>;

    fn ask(&mut self, request: J::Request) -> Result<J::Answer, JobError>;

    /// How long the job worked on the last request, which may be longer than it was waited for.
    fn last_duration(&self) -> Duration;

    /// Lets the next request start with nothing left of the earlier ones, as far as it can.
    fn restart(&mut self);

    /// Sets the timeout for later requests, wherever one can be stopped without ending this process.
    fn set_timeout(&mut self, _timeout: Duration) {}

    /// Cuts short a request that is still running at `deadline`. Its answer then means nothing.
    fn give_up_at(&mut self, deadline: Instant);

    /// Says that these requests will come, in this order. Another worker may begin them now.
    fn announce(&mut self, _requests: Vec<J::Request>) {}
}

/// Why a job gave no answer.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum JobError {
    /// The user's options or files are at fault.
    #[error("{0}")]
    Usage(String),
    /// The system refused a process, thread or file.
    #[error("{0}")]
    System(String),
    /// The plugin is at fault.
    #[error(transparent)]
    Plugin(#[from] Finding),
}

impl JobError {
    pub(crate) fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    /// Gives the plugin's fault as a finding, and anybody else's as an error.
    pub(crate) fn into_finding(self) -> Result<Finding, Error> {
        match self {
            Self::Usage(cause) => Err(Error::Usage(cause)),
            Self::System(cause) => Err(Error::Worker(io::Error::other(cause))),
            Self::Plugin(finding) => Ok(finding),
        }
    }

    /// Gives a finding whoever is at fault, for a run that is under way and must go on.
    pub(crate) fn into_any_finding(self) -> Finding {
        self.into_finding().unwrap_or_else(|error| Finding::Error(error.to_string()))
    }

    /// Gives an error whoever is at fault. `wrap` makes one of the plugin's finding.
    pub(crate) fn into_error(self, wrap: impl FnOnce(String) -> Error) -> Error {
        match self.into_finding() {
            Ok(finding) => wrap(finding.message),
            Err(error) => error,
        }
    }
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        match error {
            Error::Worker(cause) => Self::System(cause.to_string()),
            other => Self::usage(other),
        }
    }
}

/// What a job starts from, in the process that holds the plugin.
pub(crate) struct Context<'a> {
    pub(crate) plugin: Plugin<'a>,
    /// What the user's `Kit`, or the plugin's library, brings.
    pub(crate) extras: Extras<'a>,
    /// The options for this plugin alone.
    pub(crate) options: Options,
    pub(crate) device: DeviceKind,
    /// Set in a worker, where the plugin has the process to itself.
    pub(super) own_process: Option<OwnProcess>,
}

impl<'a> Context<'a> {
    /// The plugin with all that runs around it, as the options say.
    pub(crate) fn setup(&self) -> Result<Setup<'a>, JobError> {
        Setup::new(self.plugin, &self.extras, &self.options)
    }

    /// What the checks are given, as the options say.
    pub(crate) fn subject(&self) -> Result<Subject<'a>, JobError> {
        let mut subject = self.subject_with(&self.extras, &self.options)?;
        if let Some(batches) = self.own_process.as_ref().and_then(OwnProcess::batches) {
            subject = on_batches(&subject, batches.clone())?;
        }
        Ok(self.hand_over(subject))
    }

    /// `subject` on batches that have valid envs, or `None` if its own have enough.
    pub(crate) fn with_valid_seeds(
        &self,
        subject: &Subject<'a>,
    ) -> Result<Option<Subject<'a>>, Finding> {
        Ok(with_valid_seeds(subject)?.map(|searched| self.hand_over(searched)))
    }

    fn hand_over(&self, subject: Subject<'a>) -> Subject<'a> {
        match &self.own_process {
            Some(own_process) => own_process.hand_over(subject),
            None => subject,
        }
    }

    /// The plugin as a subject, with other extras and options than the job's own.
    pub(crate) fn subject_with(
        &self,
        extras: &Extras<'a>,
        options: &Options,
    ) -> Result<Subject<'a>, JobError> {
        let setup = Setup::new(self.plugin, extras, options)?;
        let batches = options.batches(setup.files().len())?;
        let effort = if options.quick { Effort::Quick } else { Effort::Full };
        Ok(setup.into_subject(devices::backends(self.device), batches, effort)?)
    }
}
