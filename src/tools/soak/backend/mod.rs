//! Where the tasks of a soak run.

mod contract;
mod folder;
mod local;
mod slurm;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;
pub use contract::{Backends, Bench, check_backend};
pub use local::Local;
pub use slurm::Slurm;

/// Runs lists of commands somewhere. [`check_backend`] holds one to this contract.
///
/// Tasks are counted from 0. A method other than `submit` must work from the [`Handle`] alone, in
/// any process.
pub trait Backend: Send + Sync {
    /// The name that marks this backend's handles.
    fn name(&self) -> &str;

    /// Starts `tasks` and does not wait. Each runs whatever becomes of the others, in this
    /// process's working directory, with `SCRUTINEER_OUTPUT` naming an empty folder of its own. The
    /// backend may keep files in `folder`, which exists and which other runs share.
    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error>;

    /// The state of each task. A task that has ended keeps its state.
    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error>;

    /// What a task has printed so far, on either stream.
    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error>;

    /// A file of a task's output folder, if it is there, even while the task runs.
    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error>;

    /// Stops the tasks that have not ended, and leaves the others as they are.
    fn cancel(&self, run: &Handle) -> Result<(), Error>;

    /// How often to ask for the state of a long run.
    fn poll_interval(&self) -> Duration {
        Duration::from_secs(10)
    }
}

/// A command, which no shell interprets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// The program, and then its arguments.
    pub words: Vec<OsString>,
    /// Variables to add to its environment.
    pub env: Vec<(String, OsString)>,
}

impl Task {
    /// A task that runs `program` with no arguments.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { words: vec![program.as_ref().to_owned()], env: Vec::new() }
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.words.push(arg.as_ref().to_owned());
        self
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }
}

/// All that it takes to find a run again. It can be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handle {
    /// The [name](Backend::name) of the run's backend.
    pub backend: String,
    /// What the backend calls the run, such as a job's number.
    pub id: String,
    /// Where the backend keeps the run's files.
    pub folder: PathBuf,
    /// The number of the run's tasks.
    pub tasks: usize,
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} job {}", self.backend, self.id)
    }
}

/// How far a task is. It displays as the rest of a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// The task has not started.
    Pending,
    /// The task has started, and has not ended.
    Running,
    /// The task's exit status is 0.
    Succeeded,
    /// The task has this exit status. If a signal killed it, that is 128 plus the signal's number.
    Failed(u8),
    /// The run was cancelled before the task ended.
    Cancelled,
    /// The task is gone with no exit status, as when a scheduler kills it or its machine fails.
    Lost,
}

impl TaskState {
    /// Whether this state is final.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str("is pending"),
            Self::Running => f.write_str("is running"),
            Self::Succeeded => f.write_str("succeeded"),
            Self::Failed(status) => write!(f, "failed with status {status}"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::Lost => f.write_str("was killed or lost"),
        }
    }
}
