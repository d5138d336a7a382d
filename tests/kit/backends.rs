//! The local backend keeps the contract, and each check of the contract can fail.

use std::path::Path;
use std::time::Duration;

use scrutineer::soak::{Backend, Backends, Handle, Local, Task, TaskState, check_backend};
use scrutineer::{Error, Status};

use crate::support::*;

/// The local backend with the fault that the check of this name is about.
struct Faulty {
    fault: String,
    /// Tells one instance from another.
    memory: tempfile::TempDir,
}

impl Backend for Faulty {
    fn name(&self) -> &str {
        "local"
    }

    fn submit(&self, tasks: &[Task], folder: &Path) -> Result<Handle, Error> {
        let mut tasks = tasks.to_vec();
        if self.fault == "backend.arguments" {
            tasks.iter_mut().for_each(|task| task.words.retain(|word| !word.is_empty()));
        }
        std::fs::write(self.memory.path().join("submitted"), "").unwrap();
        Local::new().jobs(2).submit(&tasks, folder)
    }

    fn state(&self, run: &Handle) -> Result<Vec<TaskState>, Error> {
        let is_stranger = !self.memory.path().join("submitted").exists();
        let told = |state| match (&*self.fault, state) {
            ("backend.failure", TaskState::Failed(3)) => TaskState::Failed(1),
            ("backend.killed", TaskState::Failed(137)) => TaskState::Succeeded,
            ("backend.handle", _) if is_stranger => TaskState::Lost,
            ("backend.cancel", TaskState::Running)
                if self.memory.path().join("cancelled").exists() =>
            {
                TaskState::Cancelled
            }
            _ => state,
        };
        Ok(Local::new().state(run)?.into_iter().map(told).collect())
    }

    fn logs(&self, run: &Handle, task: usize) -> Result<String, Error> {
        Local::new().logs(run, if self.fault == "backend.logs" { 0 } else { task })
    }

    fn fetch(&self, run: &Handle, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        Local::new().fetch(run, if self.fault == "backend.outputs" { 0 } else { task }, file)
    }

    fn cancel(&self, run: &Handle) -> Result<(), Error> {
        if self.fault != "backend.cancel" {
            return Local::new().cancel(run);
        }
        // It only says so.
        std::fs::write(self.memory.path().join("cancelled"), "").unwrap();
        Ok(())
    }
}

const PATIENCE: Duration = Duration::from_secs(120);

#[test]
fn the_local_backend_keeps_the_contract() {
    for jobs in [1, 4] {
        let report = check_backend(|| Local::new().jobs(jobs), std::env::temp_dir(), PATIENCE);
        assert_eq!(with_status(&report, Status::Pass).len(), 7, "{report}");
    }
}

#[test]
fn each_check_fails_a_backend_with_its_fault() {
    for about in Backends::registry().entries() {
        let make = || Faulty { fault: about.name.clone(), memory: tempfile::tempdir().unwrap() };
        let report = check_backend(make, std::env::temp_dir(), PATIENCE);
        assert_eq!(with_status(&report, Status::Fail), [&*about.name], "{report}");
    }
}
