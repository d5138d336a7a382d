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
    jobs: Option<usize>,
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

    /// Lets at most this many tasks run at once. By default the limit is that of an option
    /// `--array=%N`, if there is one.
    #[must_use]
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)), ..self }
    }

    /// Uses the cluster of this `slurm.conf`.
    #[must_use]
    pub fn conf(self, path: impl Into<PathBuf>) -> Self {
        Self { conf: Some(path.into()), ..self }
    }

    /// The option that makes an array of the tasks up to `last`. It overrides the user's own, so
    /// it takes over the limit of that.
    fn array_option(&self, last: usize) -> String {
        match self.jobs.or_else(|| array_limit(&self.options)) {
            Some(limit) => format!("--array=0-{last}%{limit}"),
            None => format!("--array=0-{last}"),
        }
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

/// The limit after the `%` of the last `--array` or `-a` among the options of `sbatch`.
fn array_limit(options: &[OsString]) -> Option<usize> {
    let mut indices = None;
    let mut words = options.iter().filter_map(|option| option.to_str());
    while let Some(word) = words.next() {
        if word == "--array" || word == "-a" {
            indices = words.next();
        } else if let Some(value) = word.strip_prefix("--array=").or(word.strip_prefix("-a")) {
            indices = Some(value);
        }
    }
    let (_, limit) = indices?.split_once('%')?;
    limit.parse().ok()
}

/// Whether this is the line of `sbatch --parsable`: a job's number, and perhaps `;` and the name of
/// a cluster. That line is the id of a run.
fn is_job_id(line: &str) -> bool {
    let number = line.split_once(';').map_or(line, |(number, _)| number);
    number.parse::<u64>().is_ok()
}

/// A Slurm command about the jobs of `run`, on the cluster that has them.
fn command_about(program: &str, run: &Handle) -> Command {
    let mut command = Command::new(program);
    if let Some((_, cluster)) = run.id.split_once(';') {
        command.args(["--clusters", cluster]);
    }
    command.args(["--name", &job_name(run)]);
    command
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
        sbatch.args(["--parsable", "--open-mode=append", &self.array_option(last)]);
        sbatch.arg("--job-name").arg(job_name(&run));
        sbatch.arg("--output").arg(log_pattern(&run));
        sbatch.arg(&script).arg(&run.folder);
        let printed = self.run(&mut sbatch)?;
        let Some(id) = printed.lines().map(str::trim).rfind(|line| is_job_id(line)) else {
            return Err(failed(format!("`sbatch` gave no job number, but: {printed}")));
        };
        Ok(Handle { id: id.to_owned(), ..run })
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let mut squeue = command_about("squeue", run);
        squeue.args(["--all", "--noheader", "--array", "--format=%K %T"]);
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
        self.run(command_about("scancel", run).arg("--quiet"))?;
        Ok(())
    }
}
