//! The kit's side of a worker.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use scrutineer_checks::{Finding, Outcome, Recording, Sifted, Suspicion};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Declaration;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Job, Source, breadcrumb, platform, send};
use crate::process::{self, Child, Tail};
use crate::run::setup::Unready;
use crate::suite::{Observation, Request};
use crate::{BatchFile, Error, Generated, Library, Options};

/// How often to look whether the worker is dead while a child of its own keeps the socket open.
const POLL: Duration = Duration::from_millis(100);
const MAX_ANSWER: usize = 64 << 20;
const STDERR_BYTES: usize = 400;
const STDERR_LINES: usize = 3;
const OVERRUN_CURE: &str = "it hangs, or needs a longer timeout";

/// A worker process. Dropping this kills it, and whatever it started.
pub(crate) struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    breadcrumb: File,
    stderr: Tail,
    timeout: Duration,
}

/// What a check came to.
pub(crate) struct Ran {
    pub(crate) outcome: Outcome,
    /// Whether it has cost the worker its life or its GPU.
    pub(crate) is_spent: bool,
    /// How long it had run before it was waited for.
    pub(crate) head_start: Duration,
}

/// Why no answer came.
enum Silence {
    Closed,
    TimedOut,
    Garbled,
}

impl Worker {
    /// Starts a worker that gets `timeout` for each answer.
    pub(crate) fn spawn(timeout: Duration) -> Result<Self, Error> {
        Self::try_spawn(timeout).map_err(Error::Worker)
    }

    /// One that has opened `library` and been prepared, or how the plugin kept it from that.
    pub(crate) fn ready(
        library: &Library,
        timeout: Duration,
        prepare: impl FnOnce(&mut Self) -> Result<(), Unready>,
    ) -> Result<Result<Self, Finding>, Error> {
        match Self::opened(&library.source, timeout)?
            .and_then(|mut it| prepare(&mut it).map(|()| it))
        {
            Ok(worker) => Ok(Ok(worker)),
            Err(unready) => unready.blame().map(Err),
        }
    }

    /// One that has opened a source that is known to load.
    pub(crate) fn opened(
        source: &Source,
        timeout: Duration,
    ) -> Result<Result<Self, Unready>, Error> {
        let mut worker = Self::spawn(timeout)?;
        Ok(worker
            .open(source)
            .map(|_| worker)
            .map_err(|cause| Unready::Plugin(Finding::Accident(cause))))
    }

    fn try_spawn(timeout: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL.min(timeout).max(Duration::from_millis(1))))?;
        let breadcrumb = tempfile::tempfile()?;
        let mut command = platform::worker_command()?;
        command.stdin(OwnedFd::from(theirs)).stdout(breadcrumb.try_clone()?).stderr(Stdio::piped());
        let mut child = Child::spawn(&mut command)?;
        let stderr = child.follow_stderr(STDERR_BYTES)?;
        Ok(Self { child, socket: BufReader::new(socket), breadcrumb, stderr, timeout })
    }

    /// The declarations of the plugins of `source`, or why it does not load.
    pub(crate) fn open(&mut self, source: &Source) -> Result<Vec<Declaration>, String> {
        self.ask(source).unwrap_or_else(|death| {
            let hint = if death.contains("SIGBUS") { "the file may be cut short: " } else { "" };
            Err(format!("{hint}loading it {death}"))
        })
    }

    pub(crate) fn prepare(
        &mut self,
        plugin: &str,
        options: &Options,
        device: DeviceKind,
        on_one_thread: bool,
    ) -> Result<(), Unready> {
        self.assign(plugin, options, Job::Check(device, on_one_thread))
    }

    pub(crate) fn generate(
        &mut self,
        plugin: &str,
        options: &Options,
        file: &BatchFile,
    ) -> Result<Generated, Unready> {
        self.assign(plugin, options, Job::Generate(file.clone()))
    }

    pub(crate) fn record(&mut self, plugin: &str, options: &Options) -> Result<Recording, Unready> {
        self.assign(plugin, options, Job::Record)
    }

    pub(super) fn assign<T: DeserializeOwned>(
        &mut self,
        plugin: &str,
        options: &Options,
        job: Job,
    ) -> Result<T, Unready> {
        // Only a path that is not UTF-8 has no JSON.
        let request = serde_json::to_value((plugin, options, job))
            .map_err(|cause| Unready::Usage(cause.to_string()))?;
        self.ask(&request).unwrap_or_else(|death| {
            Err(Unready::Plugin(Finding::Accident(format!("the plugin {death}"))))
        })
    }

    pub(crate) fn run(&mut self, check: &str) -> Ran {
        self.begin(check);
        self.finish()
    }

    /// Has it run this check after those that it has begun. If it is dead, [`finish`](Self::finish)
    /// says so.
    pub(crate) fn begin(&mut self, check: &str) {
        let _ = send(self.socket.get_ref(), &check);
    }

    /// [`run`](Self::run), for the first of the checks that were begun.
    pub(crate) fn finish(&mut self) -> Ran {
        let (start, died) =
            (Instant::now(), |death| Err(Finding::Accident(format!("the check {death}"))));
        match self.answer() {
            Ok(Answer { outcome, exhibit, took, lost_gpu }) => {
                exhibit.show();
                let outcome =
                    if took > self.timeout { died(overran(self.timeout, "")) } else { outcome };
                Ran {
                    outcome,
                    is_spent: lost_gpu,
                    head_start: took.saturating_sub(start.elapsed()),
                }
            }
            Err(death) => Ran { outcome: died(death), is_spent: true, head_start: Duration::ZERO },
        }
    }

    /// Makes it ready to [sift](Self::sift).
    pub(crate) fn prepare_soak(
        &mut self,
        plugin: &str,
        options: &Options,
        device: DeviceKind,
    ) -> Result<(), Unready> {
        self.assign(plugin, options, Job::Soak(device))
    }

    /// Gives it `timeout` for this batch and from now on.
    pub(crate) fn sift(
        &mut self,
        seeds: Range<u64>,
        timeout: Duration,
    ) -> Result<Sifted, Suspicion> {
        self.timeout = timeout;
        self.ask(&seeds)
            .unwrap_or_else(|death| Err(Finding::Accident(format!("the plugin {death}")).into()))
    }

    pub(crate) fn observe(
        &mut self,
        plugin: &str,
        options: &Options,
        request: &Request,
    ) -> Result<Observation, Unready> {
        self.assign(plugin, options, Job::Observe(request.clone()))
    }

    /// The error says how the worker died, as the rest of a sentence.
    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T, String> {
        let _ = send(self.socket.get_ref(), request);
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        let deadline = Instant::now() + self.timeout;
        self.receive(deadline).map_err(|silence| self.autopsy(silence, deadline))
    }

    fn receive<T: DeserializeOwned>(&mut self, deadline: Instant) -> Result<T, Silence> {
        let mut line = Vec::new();
        loop {
            let room = (MAX_ANSWER - line.len()) as u64;
            match self.socket.by_ref().take(room).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") || line.len() == MAX_ANSWER => {
                    return serde_json::from_slice(&line).map_err(|_| Silence::Garbled);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => return Err(Silence::Closed),
            }
            if self.child.wait(|| true).is_some() {
                return Err(Silence::Closed);
            }
            if Instant::now() >= deadline {
                return Err(Silence::TimedOut);
            }
        }
    }

    fn autopsy(&mut self, silence: Silence, deadline: Instant) -> String {
        // The socket closes a moment before the status is there.
        let ended =
            self.child.wait(|| !matches!(silence, Silence::Closed) || Instant::now() >= deadline);
        let code = breadcrumb::last(&self.breadcrumb);
        self.child.kill();
        let death = match (silence, ended) {
            (Silence::Garbled, _) => "wrote to the worker's private socket".to_owned(),
            (Silence::Closed, Some(status)) => {
                format!("{}{}", process::describe_end(status), during(&code))
            }
            _ => overran(self.timeout, &code),
        };
        process::with_stderr(death, &self.stderr.text(), STDERR_LINES)
    }
}

fn during(code: &str) -> String {
    if code.is_empty() { String::new() } else { format!(" in {code}") }
}

pub(crate) fn is_overrun(death: &str) -> bool {
    death.contains(OVERRUN_CURE)
}

/// "timed out ...", naming the plugin `code` that was running, if any was.
pub(crate) fn overran(timeout: Duration, code: &str) -> String {
    format!("timed out after {} s{}: {OVERRUN_CURE}", timeout.as_secs_f64(), during(code))
}
