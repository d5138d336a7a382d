//! Runs tasks on this machine.

use std::fs::{self, File, TryLockError};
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

/// Locked for as long as the process that submitted the run looks after it.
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

    /// Runs this many at once.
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
        let alive = File::create(run.folder.join(ALIVE)).and_then(|it| it.lock().map(|()| it));
        let shared =
            Arc::new((run.clone(), AtomicUsize::new(0), alive.map_err(Error::path(&run.folder))?));
        let jobs = self.jobs.unwrap_or_else(Cpu::cores);
        for _ in 0..jobs.min(tasks.len()) {
            let shared = Arc::clone(&shared);
            let work = move || {
                let (run, next, _alive) = &*shared;
                let tasks = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                tasks
                    .take_while(|&task| task < run.tasks)
                    .for_each(|task| run_task(&RunFolder(run), task));
            };
            thread::Builder::new().spawn(work).map_err(Error::Worker)?;
        }
        Ok(run)
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let (folder, lock) =
            (RunFolder(run), File::open(run.folder.join(ALIVE)).map(|it| it.try_lock_shared()));
        let live = |task| match (folder.file(task, OVER).exists(), folder.file(task, LOG).exists())
        {
            (false, true) => Some(TaskState::Running),
            (false, false) => Some(TaskState::Pending),
            (true, _) => None,
        };
        let is_alive = matches!(lock, Ok(Err(TryLockError::WouldBlock)));
        let before = Vec::from_iter((0..run.tasks).map(|task| live(task).filter(|_| is_alive)));
        Ok(folder.states(|task| before[task]))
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

/// Where it cannot write, the task is lost, and that is reported.
fn run_task(folder: &RunFolder<'_>, task: usize) {
    let mut script = Command::new("/bin/sh");
    script.arg(folder.file(task, SCRIPT)).stdout(Stdio::null()).stderr(Stdio::null());
    if !folder.is_cancelled() {
        match Child::tethered(&mut script) {
            Ok(mut child) => _ = child.wait(|| folder.is_cancelled()),
            Err(cause) => {
                _ = fs::write(folder.file(task, LOG), format!("cannot start it: {cause}"))
            }
        }
    }
    let _ = fs::write(folder.file(task, OVER), "");
}
