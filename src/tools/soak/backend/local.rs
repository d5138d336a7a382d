//! Runs tasks on this machine.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use scrutineer_host::device::Cpu;

use super::folder::{self, LOG, RunFolder, SCRIPT};
use super::{Backend, Handle, Task, TaskState};
use crate::Error;
use crate::process::Child;

/// A file that is locked for as long as the process that submitted the run looks after it.
const ALIVE: &str = "alive";
/// Marks a task whose processes are gone.
const OVER: &str = "over";

/// Runs tasks as children of this process. They end when it does.
#[derive(Clone, Debug, Default)]
pub struct Local {
    jobs: Option<usize>,
}

impl Local {
    pub(crate) const NAME: &str = "local";

    /// Runs as many tasks at once as there are cores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs this many tasks at once.
    #[must_use]
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)) }
    }
}

impl Backend for Local {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let run = folder::create(Self::NAME, tasks, folder)?;
        let lock = lock(&run).map_err(Error::path(&run.folder))?;
        let queue =
            Arc::new(Queue { run: run.clone(), next_task: AtomicUsize::new(0), _lock: lock });
        let jobs = self.jobs.unwrap_or_else(Cpu::cores);
        for _ in 0..jobs.min(tasks.len()) {
            let queue = Arc::clone(&queue);
            thread::Builder::new().spawn(move || queue.run_tasks()).map_err(Error::Worker)?;
        }
        Ok(run)
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let live = if is_locked(run) { live_states(run) } else { HashMap::new() };
        Ok(RunFolder(run).states(&live))
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        RunFolder(run).logs(task)
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        RunFolder(run).fetch(task, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        RunFolder(run).mark_cancelled(&self.state(run)?)
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(200)
    }
}

/// The tasks of a run, which several threads take in turn.
struct Queue {
    run: Handle,
    next_task: AtomicUsize,
    /// It is released when the last of the threads ends.
    _lock: File,
}

impl Queue {
    fn run_tasks(&self) {
        loop {
            let task = self.next_task.fetch_add(1, Ordering::Relaxed);
            if task >= self.run.tasks {
                return;
            }
            run_task(&RunFolder(&self.run), task);
        }
    }
}

fn lock(run: &Handle) -> io::Result<File> {
    let file = File::create(run.folder.join(ALIVE))?;
    file.lock()?;
    Ok(file)
}

/// Whether some process still looks after the run.
fn is_locked(run: &Handle) -> bool {
    let Ok(file) = File::open(run.folder.join(ALIVE)) else { return false };
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// Returns the state of each task that is not over.
fn live_states(run: &Handle) -> HashMap<usize, TaskState> {
    let folder = RunFolder(run);
    let mut live = HashMap::new();
    for task in 0..run.tasks {
        if !folder.file(task, OVER).exists() {
            let has_started = folder.file(task, LOG).exists();
            live.insert(task, if has_started { TaskState::Running } else { TaskState::Pending });
        }
    }
    live
}

/// Runs one task to its end. Errors in writing are ignored: the task is then reported as lost.
fn run_task(folder: &RunFolder<'_>, task: usize) {
    if !folder.is_cancelled() {
        let mut script = Command::new("/bin/sh");
        script.arg(folder.file(task, SCRIPT)).stdout(Stdio::null()).stderr(Stdio::null());
        match Child::tethered(&mut script) {
            Ok(mut child) => {
                child.wait(|| folder.is_cancelled());
            }
            Err(cause) => {
                let _ = fs::write(folder.file(task, LOG), format!("cannot start it: {cause}"));
            }
        }
    }
    let _ = fs::write(folder.file(task, OVER), "");
}
