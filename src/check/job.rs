//! The job that runs checks by name.

use std::cell::OnceCell;

use scrutineer_checks::internal::{
    CONSTRUCT, CudaUse, DRIFT, cuda_use, run_over_watched_heap, watch_heap_of_worker,
};
use scrutineer_checks::{Finding, Pass};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::emulation;
use scrutineer_sdk::Kind;
use serde::{Deserialize, Serialize};

use super::digests::Recordings;
use super::registry;
use crate::runner::{Context, Handler, Job, JobError, Session};

/// Makes one subject, and runs each check that it is asked for on that.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckJob {
    /// What `drift` compares the plugin with, if the run has that check.
    pub(super) recordings: Option<Recordings>,
}

/// What a [`CheckJob`] can be asked.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Run the check with this name.
    Check(String),
    /// Find out what CUDA code the plugin has.
    CudaUse,
}

/// The answer to the [`Request`] of the same name.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Check(Box<Pass>),
    CudaUse(CudaUse),
}

pub(super) fn run_check(session: &mut dyn Session<CheckJob>, name: &str) -> Result<Pass, JobError> {
    match session.ask(Request::Check(name.to_owned()))? {
        Answer::Check(pass) => Ok(*pass),
        Answer::CudaUse(_) => unreachable!("a check was asked for"),
    }
}

/// `session` is on the CPU.
pub(super) fn find_cuda_use(session: &mut dyn Session<CheckJob>) -> CudaUse {
    match session.ask(Request::CudaUse) {
        Ok(Answer::CudaUse(found)) => found,
        Ok(Answer::Check(_)) => unreachable!("no check was asked for"),
        // The CPU cannot run what comes before the plugin.
        Err(JobError::Plugin(finding)) if finding.is_skip() => CudaUse::WithoutTwin,
        // The checks meet the same failure, and report it.
        Err(_) => CudaUse::Nothing,
    }
}

impl Job for CheckJob {
    const NAME: &str = "check";

    type Request = Request;
    type Answer = Answer;

    fn prepare_worker(&self, device: DeviceKind) {
        watch_heap_of_worker(device);
    }

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let given = context.subject()?;
        // The search waits for a check, so that a crash in it is reported as that check's.
        let searched = OnceCell::new();
        let registry = registry(&context.extras.extension, self.recordings.clone());
        Ok(Box::new(move |request| {
            let Request::Check(name) = request else {
                return Ok(Answer::CudaUse(cuda_use(&given)?));
            };
            let check = registry.get(&name).map_err(JobError::usage)?;
            let check = check.for_plugin(given.declaration());
            if let Some(reason) = context.extras.extension.waivers.get(&name) {
                return Err(Finding::Skip(reason.clone()).into());
            }
            // Stored digests were made with the inputs of the batches as they were given.
            let needs_given_batches = name == DRIFT;
            // A search builds instances, and `construct` is about the first of the process. For a
            // component it runs only the source.
            let comes_first = name == CONSTRUCT && given.declaration().kind != Kind::Component;
            let run = |subject| {
                // An earlier check must not use up a fault that lies in a `__device__` variable.
                if context.device == DeviceKind::Emulated {
                    emulation::reset_variables();
                }
                Ok(Answer::Check(Box::new(run_over_watched_heap(check, subject)?)))
            };
            if needs_given_batches || comes_first {
                return run(&given);
            }
            let searched = searched.get_or_init(|| context.with_valid_seeds(&given));
            let searched = searched.as_ref().map_err(Finding::clone)?;
            run(searched.as_ref().unwrap_or(&given))
        }))
    }

    fn describe(&self, request: &Request) -> String {
        match request {
            Request::Check(name) => format!("check `{name}`"),
            Request::CudaUse => "a first run".to_owned(),
        }
    }
}
