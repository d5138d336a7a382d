//! Runs tasks as a Slurm job array.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::folder::{self, LOG, RunFolder, SCRIPT};
use super::{Backend, Handle, Task, TaskState};
use crate::Error;
use crate::process::{self, Ended, describe_end, with_stderr};
use crate::worker::overran;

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
    /// The cluster that the Slurm commands find.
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

    /// What a command prints, if it succeeds.
    fn ask(&self, command: &mut Command) -> Result<String, Error> {
        // These are filters, which would hide the run.
        let is_filter = |name: &OsString| {
            name.to_str().is_some_and(|it| it.starts_with("SQUEUE_") || it.starts_with("SCANCEL_"))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_filter(name)) {
            command.env_remove(name);
        }
        command.envs(self.conf.iter().map(|conf| ("SLURM_CONF", conf)));
        let (ended, program) = (process::run(command, TIMEOUT), command.get_program().display());
        Err(failed(match ended {
            Ok(Ended { status: Some(status), stdout, .. }) if status.success() => {
                return Ok(stdout);
            }
            Ok(Ended { status, stderr, .. }) => {
                let end = status.map_or_else(|| overran(TIMEOUT, ""), describe_end);
                with_stderr(format!("`{program}` {end}"), &stderr, STDERR_LINES)
            }
            Err(cause) => {
                format!("cannot start `{program}`: {cause}. Run this on a machine of the cluster")
            }
        }))
    }
}

fn failed(cause: String) -> Error {
    Error::Backend { backend: NAME.to_owned(), cause }
}

/// A run is found by its name, since a number is an error once Slurm has forgotten it, and may be
/// given out again.
fn job_name(run: &Handle) -> String {
    format!("scrutineer-{}", run.folder.file_name().unwrap_or_default().display())
}

/// Slurm says in a task's log why it killed it. It expands `%` in the path, unless that has a `\`.
fn log_pattern(run: &Handle) -> String {
    match run.folder.to_str().filter(|it| !it.contains('\\')) {
        Some(folder) => format!("{}/%a/{LOG}", folder.replace('%', "%%")),
        None => "/dev/null".to_owned(),
    }
}

impl Backend for Slurm {
    fn name(&self) -> &str {
        NAME
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let last =
            tasks.len().checked_sub(1).ok_or_else(|| failed("there are no tasks".to_owned()))?;
        let run = folder::create(NAME, tasks, folder)?;
        let script = run.folder.join("array.sh");
        let text = format!("#!/bin/sh\nexec /bin/sh \"$1/$SLURM_ARRAY_TASK_ID/{SCRIPT}\"\n");
        fs::write(&script, text).map_err(Error::path(&script))?;
        let mut sbatch = Command::new("sbatch");
        sbatch.args(&self.options).args([
            "--parsable",
            "--open-mode=append",
            &format!("--array=0-{last}"),
        ]);
        sbatch
            .args(["--job-name", &job_name(&run), "--output", &log_pattern(&run)])
            .args([&script, &run.folder]);
        let said = self.ask(&mut sbatch)?;
        let number =
            said.lines().rev().find_map(|line| line.split(';').next()?.trim().parse::<u64>().ok());
        let id = number
            .ok_or_else(|| failed(format!("`sbatch` gave no job number, but: {said}")))?
            .to_string();
        Ok(Handle { id, ..run })
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let only_ours =
            ["--all", "--noheader", "--array", "--format=%K %T", "--name", &job_name(run)];
        let queue = self.ask(Command::new("squeue").args(only_ours))?;
        let live: HashMap<usize, _> = HashMap::from_iter(queue.lines().filter_map(|line| {
            let (task, state) = line.trim().split_once(' ')?;
            Some((
                task.parse().ok()?,
                if state == "PENDING" { TaskState::Pending } else { TaskState::Running },
            ))
        }));
        Ok(RunFolder(run).states(|task| live.get(&task).copied()))
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        RunFolder(run).logs(task)
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        RunFolder(run).fetch(task, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        RunFolder(run).mark_cancelled(&self.state(run)?)?;
        self.ask(Command::new("scancel").args(["--quiet", "--name", &job_name(run)])).map(drop)
    }
}
