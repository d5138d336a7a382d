//! The one way in which the kit starts a process.

mod tail;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

pub(crate) use tail::{Tail, last_lines};

/// Names the folder for what a task or an example writes.
pub(crate) const OUTPUT: &str = "SCRUTINEER_OUTPUT";
const KEPT_BYTES: usize = 16 << 20;
const SHORTEST_NAP: Duration = Duration::from_micros(200);
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// A process in a group of its own. Dropping this kills it, and whatever it started.
pub(crate) struct Child {
    process: process::Child,
    /// Leads the group, and kills it when this process's end of a pipe closes.
    guardian: Option<process::Child>,
    is_killed: bool,
}

impl Child {
    /// For a program that ends by itself when this one does.
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { process: command.process_group(0).spawn()?, guardian: None, is_killed: false })
    }

    /// For any other. It is killed however this program ends.
    pub(crate) fn tethered(command: &mut Command) -> io::Result<Self> {
        let mut guardian = Command::new("/bin/sh");
        guardian.args(["-c", "read _; kill -9 0"]).env_clear().process_group(0);
        let mut guardian =
            guardian.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        match command.stdin(Stdio::null()).process_group(guardian.id() as i32).spawn() {
            Ok(process) => Ok(Self { process, guardian: Some(guardian), is_killed: false }),
            Err(cause) => guardian.wait().and(Err(cause)),
        }
    }

    /// Keeps the last `bytes` of its standard error, which must be piped.
    pub(crate) fn follow_stderr(&mut self, bytes: usize) -> io::Result<Tail> {
        Tail::follow(self.process.stderr.take().expect("standard error is piped"), bytes)
    }

    /// How it ended, if it does so before `gives_up` is true.
    pub(crate) fn wait(&mut self, gives_up: impl Fn() -> bool) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.process.try_wait() {
                Ok(None) if !gives_up() => nap(start, LONGEST_NAP),
                ended => return ended.ok().flatten(),
            }
        }
    }

    pub(crate) fn kill(&mut self) {
        if std::mem::replace(&mut self.is_killed, true) {
            return;
        }
        let leader = self.guardian.as_ref().unwrap_or(&self.process);
        let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
        for process in self.guardian.iter_mut().chain([&mut self.process]) {
            // It may have left its group.
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Sleeps between two looks at something that began at `start`, the longer the longer it has taken.
pub(crate) fn nap(start: Instant, longest: Duration) {
    std::thread::sleep((start.elapsed() / 20).max(SHORTEST_NAP).min(longest));
}

/// What a process came to.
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
    let stdout = Tail::follow(child.process.stdout.take().expect("it is piped"), KEPT_BYTES)?;
    let stderr = child.follow_stderr(KEPT_BYTES)?;
    let status = child.wait(|| start.elapsed() >= timeout);
    child.kill();
    Ok(Ended { status, stdout: stdout.text(), stderr: stderr.text() })
}

/// How a process ended, as the rest of a sentence.
pub(crate) fn describe_end(status: ExitStatus) -> String {
    let cause = match status.signal() {
        None => {
            return format!("ended the process with exit({})", status.code().unwrap_or_default());
        }
        Some(libc::SIGSEGV) => "a segmentation fault (SIGSEGV)",
        Some(libc::SIGABRT) => "an abort (SIGABRT)",
        Some(libc::SIGBUS) => "a bus error (SIGBUS)",
        Some(libc::SIGFPE) => "an arithmetic fault (SIGFPE)",
        Some(libc::SIGILL) => "an illegal instruction (SIGILL)",
        Some(libc::SIGKILL) => "SIGKILL (as when memory runs out)",
        Some(_) => &status.to_string(),
    };
    format!("crashed with {cause}")
}

/// `what` happened, and then the last `lines` of `stderr`, if it has any.
pub(crate) fn with_stderr(what: String, stderr: &str, lines: usize) -> String {
    match last_lines(stderr, lines) {
        lines if lines.is_empty() => what,
        lines => format!("{what}. Its standard error ends:\n{lines}"),
    }
}
