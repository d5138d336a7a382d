//! Runs tasks as a Slurm job array.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::folder::{self, LOG, RunFolder, SCRIPT};
use super::{Backend, Handle, Task, TaskState};
use crate::Error;
use crate::process::describe_timeout;
use crate::process::{self, describe_end, with_stderr};

const NAME: &str = "slurm";
const TIMEOUT: Duration = Duration::from_secs(300);
const STDERR_LINES: usize = 5;

/// Submits with `sbatch`, and follows with `squeue`. It needs no accounting database.
///
/// The nodes must see this program, the working directory and the run's folder at the same paths.
/// Tasks go on when the process that submitted them ends.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    options: Vec<OsString>,
    conf: Option<PathBuf>,
}

impl Slurm {
    /// Uses the cluster that the Slurm commands find.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an option of `sbatch`, such as `--partition=short` or `--gpus=1`.
    #[must_use]
    pub fn sbatch(mut self, option: impl Into<OsString>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Uses the cluster of this `slurm.conf`.
    #[must_use]
    pub fn conf(self, path: impl Into<PathBuf>) -> Self {
        Self { conf: Some(path.into()), ..self }
    }

    /// Runs a Slurm command, and returns what it prints if it succeeds.
    fn run(&self, command: &mut Command) -> Result<String, Error> {
        for (name, _) in std::env::vars_os() {
            if is_filter(&name) {
                command.env_remove(name);
            }
        }
        if let Some(conf) = &self.conf {
            command.env("SLURM_CONF", conf);
        }
        let program = command.get_program().display().to_string();
        let ended = process::run(command, TIMEOUT).map_err(|cause| {
            failed(format!(
                "cannot start `{program}`: {cause}. Run this on a machine of the cluster"
            ))
        })?;
        let end = match ended.status {
            Some(status) if status.success() => return Ok(ended.stdout),
            Some(status) => describe_end(status),
            None => describe_timeout(TIMEOUT, ""),
        };
        Err(failed(with_stderr(format!("`{program}` {end}"), &ended.stderr, STDERR_LINES)))
    }
}

/// Whether an environment variable filters the jobs that a command sees, which could hide the run.
fn is_filter(variable: &OsStr) -> bool {
    let name = variable.to_str().unwrap_or_default();
    name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_")
}

fn failed(cause: String) -> Error {
    Error::Backend { backend: NAME.to_owned(), cause }
}

/// A run is found by its name, since a number is an error once Slurm has forgotten it, and may be
/// given out again.
fn job_name(run: &Handle) -> String {
    format!("scrutineer-{}", run.folder.file_name().unwrap_or_default().display())
}

/// Returns the `--output` pattern that sends Slurm's own messages, such as why it killed a task, to
/// that task's log. Slurm does not expand `%` in a path that has a `\`, so then they are dropped.
fn log_pattern(run: &Handle) -> String {
    match run.folder.to_str() {
        Some(folder) if !folder.contains('\\') => format!("{}/%a/{LOG}", folder.replace('%', "%%")),
        _ => "/dev/null".to_owned(),
    }
}

/// Parses a line of `sbatch --parsable`: a job's number, and perhaps `;` and a cluster's name.
fn parse_job_number(line: &str) -> Option<u64> {
    line.split(';').next()?.trim().parse().ok()
}

/// Parses a line of `squeue` that has a task's number and its state.
fn parse_queue_line(line: &str) -> Option<(usize, TaskState)> {
    let (task, state) = line.trim().split_once(' ')?;
    let state = if state == "PENDING" { TaskState::Pending } else { TaskState::Running };
    Some((task.parse().ok()?, state))
}

impl Backend for Slurm {
    fn name(&self) -> &str {
        NAME
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let Some(last) = tasks.len().checked_sub(1) else {
            return Err(failed("there are no tasks".to_owned()));
        };
        let run = folder::create(NAME, tasks, folder)?;
        let script = run.folder.join("array.sh");
        let text = format!("#!/bin/sh\nexec /bin/sh \"$1/$SLURM_ARRAY_TASK_ID/{SCRIPT}\"\n");
        fs::write(&script, text).map_err(Error::path(&script))?;
        let mut sbatch = Command::new("sbatch");
        sbatch.args(&self.options);
        sbatch.args(["--parsable", "--open-mode=append", &format!("--array=0-{last}")]);
        sbatch.arg("--job-name").arg(job_name(&run));
        sbatch.arg("--output").arg(log_pattern(&run));
        sbatch.arg(&script).arg(&run.folder);
        let printed = self.run(&mut sbatch)?;
        let Some(number) = printed.lines().rev().find_map(parse_job_number) else {
            return Err(failed(format!("`sbatch` gave no job number, but: {printed}")));
        };
        Ok(Handle { id: number.to_string(), ..run })
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--all", "--noheader", "--array", "--format=%K %T", "--name", &job_name(run)]);
        let queue = self.run(&mut squeue)?;
        let live: HashMap<_, _> = queue.lines().filter_map(parse_queue_line).collect();
        Ok(RunFolder(run).states(&live))
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        RunFolder(run).logs(task)
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        RunFolder(run).fetch(task, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        RunFolder(run).mark_cancelled(&self.state(run)?)?;
        self.run(Command::new("scancel").args(["--quiet", "--name", &job_name(run)]))?;
        Ok(())
    }
}
