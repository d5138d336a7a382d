//! The kit's end of one worker process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use scrutineer_checks::internal::{Crash, Variation, ask_for_stacks};
use scrutineer_host::scope::Progress;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::death::{Cause, Death};
use super::{PluginSource, breadcrumb, command, encode};
use crate::error::Error;
use crate::files;
use crate::language::Language;
use crate::process::{Child, Tail};
use crate::runner::JobError;
use crate::runner::stall::StallTimer;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Room for the report of a sanitizer, or the calls that the worker of a script writes as it ends.
const STDERR_BYTES: usize = 32 << 10;
/// The time that a worker which hangs gets to say where it is.
const STACK_TIME: Duration = Duration::from_secs(2);
const STACK_POLL_INTERVAL: Duration = Duration::from_millis(40);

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

impl Connection {
    pub(super) fn spawn(
        source: &PluginSource,
        variation: Option<Variation>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let language = source.language();
        let command = match language {
            Some(language) => command::for_script(language, variation),
            None => command::for_native_code(source.sanitizer_runtime()).map_err(Error::Worker)?,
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
        let stderr = child.follow_stderr(STDERR_BYTES)?;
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
        if matches!(cause, Cause::TimedOut(_)) && !self.is_overdue() {
            self.ask_where_it_is();
        }
        // The breadcrumb is read last, so that no write to it can be under way.
        self.child.kill();
        let activity = breadcrumb::read_activity(&self.breadcrumb);
        let stderr = self.stderr.text();
        let stack = self.language.and_then(|language| language.stack_in(&stderr));
        let crash = Crash::read(&breadcrumb::read_calls(&self.breadcrumb));
        Err(Box::new(Death { cause, activity, stderr, crash, stack }))
    }

    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Has a worker that hangs write down its calls.
    fn ask_where_it_is(&mut self) {
        if self.language.is_some() {
            return self.child.abort(STACK_TIME);
        }
        ask_for_stacks(self.child.id());
        let start = Instant::now();
        while start.elapsed() < STACK_TIME {
            thread::sleep(STACK_POLL_INTERVAL);
            let calls = breadcrumb::read_calls(&self.breadcrumb);
            thread::sleep(STACK_POLL_INTERVAL);
            if !calls.is_empty() && calls == breadcrumb::read_calls(&self.breadcrumb) {
                return;
            }
        }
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
            if self.is_overdue() || has_stalled(&self.breadcrumb, timer) {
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
