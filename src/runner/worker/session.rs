//! Runs a job in workers, and replaces each that dies.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use scrutineer_checks::{Finding, FindingKind};
use scrutineer_host::scope::Activity;
use scrutineer_sdk::Declaration;

use super::connection::Connection;
use super::death::{Cause, Death};
use super::{Assignment, Listing, Order, PluginSource, Reply};
use crate::error::Error;
use crate::report::Build;
use crate::runner::build::BuildLog;
use crate::runner::{Job, JobError, Session};

/// A hang is known to be one by then, and the second run only looks for its env.
const MAX_TIME_TO_NAME_A_HANG: Duration = Duration::from_secs(1);

/// Has a worker load `source`, and gives what its plugins declare, and its build.
pub(in crate::runner) fn list_plugins(
    source: &PluginSource,
    timeout: Duration,
) -> Result<(Vec<Declaration>, Build), JobError> {
    let mut worker = Connection::spawn(source, None, timeout)?;
    worker.send(&Order::List(source.clone()))?;
    wait_for_loading(&mut worker, timeout, FindingKind::BrokeRule)?;
    let listing: Listing = worker.receive(timeout).map_err(|death| died_loading(*death))?;
    Ok((listing.plugins, source.build(&listing.libraries)))
}

/// A library that the worker refuses gives a finding of this `kind`.
fn wait_for_loading(
    worker: &mut Connection,
    timeout: Duration,
    kind: FindingKind,
) -> Result<(), Finding> {
    let loaded: Result<(), String> =
        worker.receive(timeout).map_err(|death| died_loading(*death))?;
    loaded.map_err(|cause| Finding::new(kind, cause))
}

fn died_loading(death: Death) -> Finding {
    // The loader maps the file, and a page past its end gives this signal.
    if death.signal() == Some(libc::SIGBUS) {
        death.into_finding("the file may be cut short: loading it")
    } else {
        death.into_finding("loading it")
    }
}

/// A job in a worker.
pub(in crate::runner) struct InWorker<'a, J: Job> {
    job: &'a J,
    assignment: Assignment,
    /// The timeout for loading, and for starting the job.
    start_timeout: Duration,
    request_timeout: Duration,
    /// The worker that is ready for a request, or how the plugin kept it from starting.
    worker: Option<Result<Connection, Finding>>,
    helpers: Vec<Helper<J>>,
    last_duration: Duration,
    /// Where to note the files that workers load, if anybody wants to know.
    build_log: Option<BuildLog>,
    /// The time at which a request is given up, if there is one.
    deadline: Option<Instant>,
}

/// A worker that has been sent requests before they are asked.
struct Helper<J: Job> {
    connection: Connection,
    has_started: bool,
    requests: VecDeque<J::Request>,
}

impl<'a, J: Job> InWorker<'a, J> {
    pub(in crate::runner) fn new(job: &'a J, assignment: Assignment) -> Result<Self, Error> {
        let timeout = assignment.options.timeout()?;
        Ok(Self {
            job,
            assignment,
            start_timeout: timeout,
            request_timeout: timeout,
            worker: None,
            helpers: Vec::new(),
            last_duration: Duration::ZERO,
            build_log: None,
            deadline: None,
        })
    }

    pub(in crate::runner) fn logging_to(mut self, build_log: BuildLog) -> Self {
        self.build_log = Some(build_log);
        self
    }

    /// Starts a worker and sends it the job, without waiting for it.
    fn spawn(&self) -> Result<Connection, JobError> {
        let Assignment { source, variation, .. } = &self.assignment;
        let mut worker = Connection::spawn(source, *variation, self.start_timeout)?;
        let assignment = Box::new(self.assignment.clone());
        worker.send(&Order::Run { job_name: J::NAME.to_owned(), assignment })?;
        worker.send(self.job)?;
        Ok(worker)
    }

    fn wait_for_start(&self, worker: &mut Connection) -> Result<(), JobError> {
        let loaded = wait_for_loading(worker, self.start_timeout, FindingKind::Failed);
        // A file that is being replaced may fail to load, which is no fault of the plugin's.
        self.assignment.source.require_pinned_build()?;
        loaded?;
        worker.receive(self.start_timeout).map_err(|death| death.into_finding("the plugin"))?
    }

    fn take_worker(&mut self) -> Result<Connection, JobError> {
        if let Some(worker) = self.worker.take() {
            return Ok(worker?);
        }
        let mut worker = self.spawn()?;
        self.wait_for_start(&mut worker)?;
        Ok(worker)
    }

    /// Takes the helper whose next request is `request`, if it has started well.
    fn take_helper(&mut self, request: &J::Request) -> Option<Helper<J>> {
        let index =
            self.helpers.iter().position(|helper| helper.requests.front() == Some(request))?;
        let mut helper = self.helpers.swap_remove(index);
        if !helper.has_started {
            self.wait_for_start(&mut helper.connection).ok()?;
            helper.has_started = true;
        }
        helper.requests.pop_front();
        Some(helper)
    }

    /// Waits for the reply to `request`, which `worker` has been sent.
    fn wait_for_reply(
        &mut self,
        worker: &mut Connection,
        request: J::Request,
    ) -> Result<Reply<J::Answer>, Finding> {
        let start = Instant::now();
        worker.set_deadline(self.deadline);
        let received = worker.receive::<Reply<J::Answer>>(self.request_timeout);
        self.last_duration = start.elapsed();
        let reply = received.map_err(|death| self.explain(*death, request))?;
        self.last_duration = reply.duration;
        if let Some(log) = &self.build_log
            && !reply.new_libraries.is_empty()
        {
            log.add(self.assignment.source.build(&reply.new_libraries));
        }
        Ok(reply)
    }

    /// The breadcrumb cannot name the env of a kernel that works on several at once, or on several
    /// threads. So such a request is made again, for one env at a time.
    fn explain(&self, death: Death, request: J::Request) -> Finding {
        let Activity { code, env, is_spread, .. } = &death.activity;
        let is_in_kernel = code.as_ref().is_some_and(|code| code.kernel.is_some());
        let lacks_env = match death.cause {
            // The envs that do not hang have ended by then.
            Cause::TimedOut(_) => is_in_kernel && env.is_none(),
            Cause::Ended(_) | Cause::Garbled => *is_spread || (is_in_kernel && env.is_none()),
        };
        let finding = death.into_finding(J::CULPRIT);
        if !lacks_env || self.assignment.names_every_env {
            return finding;
        }
        let Some(exact) = self.ask_naming_envs(request, finding.kind) else { return finding };
        if exact.kind != finding.kind || exact.at.kernel != finding.at.kernel {
            return finding;
        }
        if finding.kind == FindingKind::TimedOut { with_env_of(finding, &exact) } else { exact }
    }

    fn ask_naming_envs(&self, request: J::Request, kind: FindingKind) -> Option<Finding> {
        let assignment = Assignment { names_every_env: true, ..self.assignment.clone() };
        let mut session = Self::new(self.job, assignment).ok()?;
        session.deadline = self.deadline;
        if kind == FindingKind::TimedOut {
            session.request_timeout = MAX_TIME_TO_NAME_A_HANG.min(self.request_timeout / 4);
        }
        session.ask(request).err()?.into_finding().ok()
    }
}

/// Adds to a `hang` the env that another run of it has named.
fn with_env_of(mut hang: Finding, exact: &Finding) -> Finding {
    let Some(env) = exact.at.env else { return hang };
    hang.at.env = Some(env);
    hang.at.seed = exact.at.seed;
    let seed = exact.at.seed.map(|seed| format!(", for seed {seed}")).unwrap_or_default();
    hang.reword(|message| format!("in env {env}{seed}, {message}"))
}

impl<J: Job> Drop for InWorker<'_, J> {
    fn drop(&mut self) {
        // They then free their memory while the first worker is waited for.
        for helper in &self.helpers {
            helper.connection.begin_to_kill();
        }
    }
}

impl<J: Job> Session<J> for InWorker<'_, J> {
    fn start(&mut self) -> Result<(), Error> {
        self.worker = Some(match self.take_worker() {
            Ok(worker) => Ok(worker),
            Err(error) => Err(error.into_finding()?),
        });
        Ok(())
    }

    fn ask(&mut self, request: J::Request) -> Result<J::Answer, JobError> {
        self.last_duration = Duration::ZERO;
        if let Some(mut helper) = self.take_helper(&request) {
            let reply = self.wait_for_reply(&mut helper.connection, request)?;
            if !reply.has_lost_gpu {
                self.helpers.push(helper);
            }
            return reply.answer;
        }
        let mut worker = self.take_worker()?;
        worker.send(&request)?;
        let reply = self.wait_for_reply(&mut worker, request)?;
        if !reply.has_lost_gpu {
            self.worker = Some(Ok(worker));
        }
        reply.answer
    }

    fn last_duration(&self) -> Duration {
        self.last_duration
    }

    fn restart(&mut self) {
        self.worker = None;
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.request_timeout = timeout;
    }

    fn give_up_at(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    /// If the helper fails to start, the first worker gets these requests like any others.
    fn announce(&mut self, requests: Vec<J::Request>) {
        let Ok(mut connection) = self.spawn() else { return };
        if requests.iter().all(|request| connection.send(request).is_ok()) {
            let requests = requests.into();
            self.helpers.push(Helper { connection, has_started: false, requests });
        }
    }
}
