//! The local backend keeps the contract, and each check of the contract can fail.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use scrutineer::soak::{Backend, Backends, Handle, Local, Task, TaskState, check_backend};
use scrutineer::{Error, Soak, Status, Target};

use crate::soaks::assert_all_valid;
use crate::support::*;

/// The local backend with the fault that the check of this name is about.
struct Faulty {
    fault: String,
    /// A folder of marker files, which tells one instance from another.
    markers: tempfile::TempDir,
}

impl Faulty {
    fn new(fault: &str) -> Self {
        Self { fault: fault.to_owned(), markers: tempfile::tempdir().unwrap() }
    }

    fn mark(&self, event: &str) {
        std::fs::write(self.markers.path().join(event), "").unwrap();
    }

    fn is_marked(&self, event: &str) -> bool {
        self.markers.path().join(event).exists()
    }

    /// The state that this backend reports for a task whose true state is `state`.
    fn reported(&self, state: TaskState) -> TaskState {
        match (self.fault.as_str(), state) {
            ("backend.failure", TaskState::Failed(3)) => TaskState::Failed(1),
            ("backend.killed", TaskState::Failed(137)) => TaskState::Succeeded,
            ("backend.handle", _) if !self.is_marked("submitted") => TaskState::Lost,
            ("backend.cancel", TaskState::Running) if self.is_marked("cancelled") => {
                TaskState::Cancelled
            }
            _ => state,
        }
    }
}

impl Backend for Faulty {
    fn name(&self) -> &str {
        "local"
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let mut tasks = tasks.to_vec();
        if self.fault == "backend.arguments" {
            for task in &mut tasks {
                task.words.retain(|word| !word.is_empty());
            }
        }
        self.mark("submitted");
        Local::new().jobs(2).submit(&tasks, folder)
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let states = Local::new().state(run)?;
        Ok(states.into_iter().map(|state| self.reported(state)).collect())
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        let task = if self.fault == "backend.logs" { 0 } else { task };
        Local::new().logs(run, task)
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        let task = if self.fault == "backend.outputs" { 0 } else { task };
        Local::new().fetch(run, task, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        if self.fault != "backend.cancel" {
            return Local::new().cancel(run);
        }
        // The tasks keep running, and only their reported state changes.
        self.mark("cancelled");
        Ok(())
    }
}

const TIMEOUT: Duration = Duration::from_secs(120);

#[test]
fn the_local_backend_keeps_the_contract() {
    for jobs in [1, 4] {
        let report = check_backend(|| Local::new().jobs(jobs), std::env::temp_dir(), TIMEOUT);
        assert_eq!(with_status(&report, Status::Pass).len(), 7, "{report}");
    }
}

#[test]
fn each_check_fails_a_backend_with_its_fault() {
    for check in Backends::registry().entries() {
        let report = check_backend(|| Faulty::new(&check.name), std::env::temp_dir(), TIMEOUT);
        assert_eq!(with_status(&report, Status::Fail), [check.name.as_str()], "{report}");
    }
}

/// The local backend on a file system that shows the files of a task only some polls after its end.
#[derive(Default)]
struct Lagging {
    polls_since_end: AtomicUsize,
}

impl Backend for Lagging {
    fn name(&self) -> &str {
        "lagging"
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let run = Local::new().submit(tasks, folder)?;
        Ok(Handle { backend: self.name().to_owned(), ..run })
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let states = Local::new().state(run)?;
        if states.iter().all(|state| state.has_ended()) {
            self.polls_since_end.fetch_add(1, Ordering::Relaxed);
        }
        Ok(states)
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        Local::new().logs(run, task)
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        if self.polls_since_end.load(Ordering::Relaxed) < 4 {
            return Ok(None);
        }
        Local::new().fetch(run, task, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        Local::new().cancel(run)
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(10)
    }
}

#[test]
fn a_checkpoint_that_shows_late_is_no_hole() {
    let workshop = Workshop::new();
    let soak = Soak::new(100).tasks(1).state(workshop.path("state")).backend(Lagging::default());
    let report = kit().soak_target(&Target::Library(workshop.rare()), &soak).unwrap();
    assert_all_valid(&report, 100);
}
