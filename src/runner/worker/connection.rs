//! The kit's end of one worker process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use scrutineer_checks::internal::Variation;
use scrutineer_checks::{Finding, FindingKind};
use scrutineer_host::scope::{Activity, Progress};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{PluginSource, breadcrumb, command, encode};
use crate::error::Error;
use crate::files;
use crate::language::{Language, Stack};
use crate::process::{self, Child, Tail};
use crate::runner::JobError;
use crate::runner::stall::StallTimer;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const STDERR_BYTES: usize = 400;
const STDERR_LINES: usize = 3;
/// Room for the calls that the worker of a script writes as it ends, and the time to write them.
const STACK_BYTES: usize = 32 << 10;
const STACK_TIME: Duration = Duration::from_secs(2);

/// A worker process. Dropping this kills it, and whatever it started.
pub(super) struct Connection {
    child: Child,
    socket: BufReader<UnixStream>,
    breadcrumb: File,
    stderr: Tail,
    /// It is set for the worker of a script.
    language: Option<&'static dyn Language>,
    /// The time at which a wait ends even if the worker is making progress.
    deadline: Option<Instant>,
}

/// Why no message came.
enum Silence {
    Closed,
    TimedOut,
    Garbled,
}

/// How a worker ended.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    /// The process ended by itself.
    Ended(ExitStatus),
    /// The process was killed after this long without progress.
    TimedOut(Duration),
    /// Something other than a message came over the socket.
    Garbled,
}

/// The end of a worker that was waited for.
pub(super) struct Death {
    pub(super) cause: Cause,
    /// What plugin code it was running.
    pub(super) activity: Activity,
    pub(super) stderr: String,
    /// Where a script was.
    stack: Option<Stack>,
}

impl Connection {
    pub(super) fn spawn(
        source: &PluginSource,
        variation: Option<Variation>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let language = source.language();
        let command = match language {
            Some(language) => command::for_script(language, variation),
            None => command::for_native_code().map_err(Error::Worker)?,
        };
        let breadcrumb = breadcrumb::create().map_err(files::in_temporary_folder)?;
        Self::try_spawn(command, language, timeout, breadcrumb).map_err(Error::Worker)
    }

    fn try_spawn(
        mut command: Command,
        language: Option<&'static dyn Language>,
        timeout: Duration,
        breadcrumb: File,
    ) -> io::Result<Self> {
        let (socket, workers_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(StallTimer::interval(timeout)))?;
        command.stdin(OwnedFd::from(workers_end));
        command.stdout(breadcrumb.try_clone()?);
        command.stderr(Stdio::piped());
        let mut child = Child::spawn(&mut command)?;
        let stderr = child.follow_stderr(language.map_or(STDERR_BYTES, |_| STACK_BYTES))?;
        let socket = BufReader::new(socket);
        Ok(Self { child, socket, breadcrumb, stderr, language, deadline: None })
    }

    /// Kills the worker without waiting for it.
    pub(super) fn begin_to_kill(&self) {
        self.child.begin_to_kill();
    }

    pub(super) fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    /// Sends a message. If the worker is dead, the next [`receive`](Self::receive) says so.
    pub(super) fn send(&mut self, message: &impl Serialize) -> Result<(), JobError> {
        // Only a path that is not UTF-8 has no JSON.
        let line = encode(message).map_err(JobError::usage)?;
        let _ = self.socket.get_ref().write_all(&line);
        Ok(())
    }

    /// Waits for the next message. A worker that makes no progress for `timeout` is killed.
    pub(super) fn receive<T: DeserializeOwned>(
        &mut self,
        timeout: Duration,
    ) -> Result<T, Box<Death>> {
        let mut timer = StallTimer::start(timeout);
        let silence = match self.read_message(&mut timer) {
            Ok(message) => return Ok(message),
            Err(silence) => silence,
        };
        let cause = match silence {
            Silence::Garbled => Cause::Garbled,
            Silence::TimedOut => Cause::TimedOut(timeout),
            // The socket closes a moment before the status is there.
            Silence::Closed => {
                match self.child.wait(|| has_stalled(&self.breadcrumb, &mut timer)) {
                    Some(status) => Cause::Ended(status),
                    None => Cause::TimedOut(timeout),
                }
            }
        };
        if self.language.is_some() && matches!(cause, Cause::TimedOut(_)) {
            self.child.abort(STACK_TIME);
        }
        // The breadcrumb is read last, so that no write to it can be under way.
        self.child.kill();
        let activity = breadcrumb::read_activity(&self.breadcrumb);
        let stderr = self.stderr.text();
        let stack = self.language.and_then(|language| language.stack_in(&stderr));
        Err(Box::new(Death { cause, activity, stderr, stack }))
    }

    fn read_message<T: DeserializeOwned>(&mut self, timer: &mut StallTimer) -> Result<T, Silence> {
        let mut line = Vec::new();
        loop {
            let room = (MAX_MESSAGE_BYTES - line.len()) as u64;
            match self.socket.by_ref().take(room).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") || line.len() == MAX_MESSAGE_BYTES => {
                    return serde_json::from_slice(&line).map_err(|_| Silence::Garbled);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => return Err(Silence::Closed),
            }
            let has_ended = self.child.wait(|| true).is_some();
            if has_ended {
                return Err(Silence::Closed);
            }
            let is_overdue = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if is_overdue || has_stalled(&self.breadcrumb, timer) {
                return Err(Silence::TimedOut);
            }
        }
    }
}

/// Whether the worker that keeps `breadcrumb` has made no progress for too long.
fn has_stalled(breadcrumb: &File, timer: &mut StallTimer) -> bool {
    // This process may be a worker too. Its wait is no hang, since the timer puts an end to it.
    Progress::note();
    timer.has_run_out(breadcrumb::read_progress(breadcrumb))
}

impl Death {
    /// The signal that ended the worker, if one did.
    pub(super) fn signal(&self) -> Option<i32> {
        match self.cause {
            Cause::Ended(status) => status.signal(),
            Cause::TimedOut(_) | Cause::Garbled => None,
        }
    }

    /// `culprit` starts the message, as in "the check".
    pub(super) fn into_finding(self, culprit: &str) -> Finding {
        let activity = self.activity.to_string();
        let (kind, what) = match self.cause {
            Cause::Ended(status) => {
                let what = process::describe_end(status) + &process::during(&activity);
                (FindingKind::Crashed, what)
            }
            Cause::TimedOut(timeout) => {
                (FindingKind::TimedOut, process::describe_timeout(timeout, &activity))
            }
            Cause::Garbled => {
                (FindingKind::Crashed, "wrote to the worker's private socket".to_owned())
            }
        };
        let message = match &self.stack {
            Some(stack) => format!("{culprit} {what}\n{}", stack.text),
            None => process::with_stderr(format!("{culprit} {what}"), &self.stderr, STDERR_LINES),
        };
        let mut finding = Finding::new(kind, message);
        if let Some(signal) = self.signal() {
            finding = finding.with_count("signal", signal as usize);
        }
        if let Cause::Ended(status) = self.cause
            && let Some(code) = status.code()
        {
            finding = finding.with_count("exit_code", code as usize);
        }
        finding.at.env = self.activity.env;
        finding.at.seed = self.activity.seed;
        if let Some(code) = self.activity.code {
            finding.at.kernel = code.kernel;
            if let Some(site) = &code.site {
                finding.at.set_site(site);
            }
        }
        if let Some(site) = self.stack.and_then(|stack| stack.site) {
            finding.at.set_site(&site);
        }
        finding
    }
}
