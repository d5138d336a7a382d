//! The one way in which the kit starts a process.

mod tail;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub(crate) use tail::{Tail, last_lines};

/// Names the folder for what a task or an example writes.
pub(crate) const OUTPUT: &str = "SCRUTINEER_OUTPUT";
const MAX_STREAM_BYTES: usize = 16 << 20;
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A process in a group of its own. Dropping this kills it, and whatever it started.
pub(crate) struct Child {
    process: process::Child,
    /// Leads the group, and kills it when this process's end of a pipe closes.
    guardian: Option<process::Child>,
    is_killed: bool,
}

impl Child {
    /// Starts a program that ends by itself when this one does.
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        let process = command.process_group(0).spawn()?;
        Ok(Self { process, guardian: None, is_killed: false })
    }

    /// Starts a program that is killed when this one ends, however it ends.
    pub(crate) fn tethered(command: &mut Command) -> io::Result<Self> {
        let mut guardian = Command::new("/bin/sh")
            .args(["-c", "read _; kill -9 0"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        command.stdin(Stdio::null()).process_group(guardian.id() as i32);
        match command.spawn() {
            Ok(process) => Ok(Self { process, guardian: Some(guardian), is_killed: false }),
            Err(cause) => {
                // Waiting closes the guardian's pipe, which ends it.
                guardian.wait()?;
                Err(cause)
            }
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    /// Keeps the last `bytes` of its standard error, which must be piped.
    pub(crate) fn follow_stderr(&mut self, bytes: usize) -> io::Result<Tail> {
        Tail::follow(self.process.stderr.take().expect("standard error is piped"), bytes)
    }

    /// Waits for the process to end. Returns `None` if `gives_up` is true before it does.
    pub(crate) fn wait(&mut self, mut gives_up: impl FnMut() -> bool) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.process.try_wait() {
                Ok(None) if !gives_up() => sleep_between_polls(start, MAX_POLL_INTERVAL),
                Ok(status) => return status,
                Err(_) => return None,
            }
        }
    }

    /// Kills the process without waiting for it, so that several can end at once.
    pub(crate) fn begin_to_kill(&self) {
        if !self.is_killed {
            let leader = self.guardian.as_ref().unwrap_or(&self.process);
            let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
        }
    }

    /// Has the process abort, so that it can say where it is, and waits so long for its end.
    pub(crate) fn abort(&mut self, patience: Duration) {
        let start = Instant::now();
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.process), Signal::ABORT);
            self.wait(|| start.elapsed() >= patience);
        }
    }

    pub(crate) fn kill(&mut self) {
        if self.is_killed {
            return;
        }
        self.begin_to_kill();
        self.is_killed = true;
        if let Some(guardian) = &mut self.guardian {
            kill_and_reap(guardian);
        }
        kill_and_reap(&mut self.process);
    }
}

/// Kills one process directly, since it may have left its group.
fn kill_and_reap(process: &mut process::Child) {
    let _ = process.kill();
    let _ = process.wait();
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Sleeps between two polls of something that began at `start`. The sleep grows with the time
/// taken so far, up to `longest`.
pub(crate) fn sleep_between_polls(start: Instant, longest: Duration) {
    let interval = (start.elapsed() / 20).max(MIN_POLL_INTERVAL).min(longest);
    std::thread::sleep(interval);
}

/// How a process ended, and what it printed.
pub(crate) struct Ended {
    /// `None` if its time ran out.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Runs `command` to its end, and keeps the last 16 MiB of each stream.
pub(crate) fn run(command: &mut Command, timeout: Duration) -> io::Result<Ended> {
    let start = Instant::now();
    let mut child = Child::tethered(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let pipe = child.process.stdout.take().expect("standard output is piped");
    let stdout = Tail::follow(pipe, MAX_STREAM_BYTES)?;
    let stderr = child.follow_stderr(MAX_STREAM_BYTES)?;
    let status = child.wait(|| start.elapsed() >= timeout);
    child.kill();
    Ok(Ended { status, stdout: stdout.text(), stderr: stderr.text() })
}

/// Says how a process ended, as the rest of a sentence.
pub(crate) fn describe_end(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else {
        return format!("ended the process with exit({})", status.code().unwrap_or_default());
    };
    let cause = match signal {
        libc::SIGSEGV => "a segmentation fault (SIGSEGV)",
        libc::SIGABRT => "an abort (SIGABRT)",
        libc::SIGBUS => "a bus error (SIGBUS)",
        libc::SIGFPE => "an arithmetic fault (SIGFPE)",
        libc::SIGILL => "an illegal instruction (SIGILL)",
        libc::SIGKILL => "SIGKILL (as when memory runs out)",
        _ => &status.to_string(),
    };
    format!("crashed with {cause}")
}

/// Says that time ran out, as the rest of a sentence. `activity` may be empty.
pub(crate) fn describe_timeout(timeout: Duration, activity: &str) -> String {
    let seconds = timeout.as_secs_f64();
    format!("timed out after {seconds} s{}: it hangs, or needs a longer timeout", during(activity))
}

/// Names the plugin code that was running, if any was, to follow what happened.
pub(crate) fn during(activity: &str) -> String {
    if activity.is_empty() { String::new() } else { format!(" in {activity}") }
}

/// Returns `what`, followed by the last `lines` of `stderr` if it has any.
pub(crate) fn with_stderr(what: String, stderr: &str, lines: usize) -> String {
    let end = last_lines(stderr, lines);
    if end.is_empty() { what } else { format!("{what}. Its standard error ends:\n{end}") }
}
