//! The files of a run, from which its state can be told when nothing else remembers it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Handle, Task, TaskState};
use crate::process::OUTPUT;
use crate::{Error, files};

pub(super) const SCRIPT: &str = "task.sh";
pub(super) const LOG: &str = "log";
/// The file that holds a task's exit status.
const EXIT: &str = "exit";
const EXIT_DRAFT: &str = "exit.new";
const OUTPUT_FOLDER: &str = "output";
const CANCELLED: &str = "cancelled";
const MAX_OUTPUT_MIB: u64 = 256;
const MAX_LOG_BYTES: u64 = 16 << 20;

/// The folder of a run. It has a folder for each task, named by the task's number.
pub(super) struct RunFolder<'a>(pub(super) &'a Handle);

/// Makes a run's folder in `parent`, and returns a handle whose id is that folder's name.
pub(super) fn create(backend: &str, tasks: &[Task], parent: &Path) -> Result<Handle, Error> {
    let folder = write_tasks(tasks, parent).map_err(Error::path(parent))?;
    let id = folder.file_name().unwrap_or_default().display().to_string();
    Ok(Handle { backend: backend.to_owned(), id, folder, tasks: tasks.len() })
}

fn write_tasks(tasks: &[Task], parent: &Path) -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("run-").tempdir_in(parent.canonicalize()?)?;
    for (index, task) in tasks.iter().enumerate() {
        let task_folder = folder.path().join(index.to_string());
        fs::create_dir_all(task_folder.join(OUTPUT_FOLDER))?;
        fs::write(task_folder.join(SCRIPT), script(task, &task_folder)?)?;
    }
    Ok(folder.keep())
}

/// Returns a shell script that runs `task`, and leaves its log and exit status in `folder`.
fn script(task: &Task, folder: &Path) -> io::Result<Vec<u8>> {
    let mut script = Script::default();
    script.code("exec >>").word(folder.join(LOG))?.code(" 2>&1\n");

    script.code("(cd ").word(std::env::current_dir()?)?;
    for (name, value) in &task.env {
        script.code(" && export ").word(assignment(name, value))?;
    }
    script.code(" && export ").word(assignment(OUTPUT, folder.join(OUTPUT_FOLDER)))?;
    for (index, word) in task.words.iter().enumerate() {
        script.code(if index == 0 { " && exec " } else { " " }).word(word)?;
    }
    script.code(")\n");

    // The status is moved into place, so that nobody reads half of it.
    let draft = folder.join(EXIT_DRAFT);
    script.code("echo $? >").word(&draft)?;
    script.code(" && mv ").word(&draft)?.code(" ").word(folder.join(EXIT))?;
    Ok(script.0)
}

fn assignment(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut assignment = OsString::from(format!("{name}="));
    assignment.push(value);
    assignment
}

/// The text of a shell script. It is bytes, since a path need not be UTF-8.
#[derive(Default)]
struct Script(Vec<u8>);

impl Script {
    /// Appends text that the shell interprets.
    fn code(&mut self, code: &str) -> &mut Self {
        self.0.extend_from_slice(code.as_bytes());
        self
    }

    /// Appends one word, quoted so that the shell leaves it as it is.
    fn word(&mut self, word: impl AsRef<OsStr>) -> io::Result<&mut Self> {
        let quoted = shlex::bytes::try_quote(word.as_ref().as_bytes()).map_err(io::Error::other)?;
        self.0.extend_from_slice(&quoted);
        Ok(self)
    }
}

impl RunFolder<'_> {
    pub(super) fn file(&self, task: usize, name: &str) -> PathBuf {
        self.0.folder.join(task.to_string()).join(name)
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.0.folder.join(CANCELLED).exists()
    }

    /// Marks each task that has not ended, so that a status that it gets in dying does not count.
    pub(super) fn mark_cancelled(&self, states: &[TaskState]) -> Result<(), Error> {
        for (task, state) in states.iter().enumerate() {
            if !state.has_ended() {
                write_mark(self.file(task, CANCELLED))?;
            }
        }
        write_mark(self.0.folder.join(CANCELLED))
    }

    /// Returns the state of each task. `live` has the states of those that had not ended. It must
    /// be found before this call, or a task that ends in between would seem lost.
    pub(super) fn states(&self, live: &HashMap<usize, TaskState>) -> Vec<TaskState> {
        let state = |task| live.get(&task).copied().unwrap_or_else(|| self.final_state(task));
        (0..self.0.tasks).map(state).collect()
    }

    fn final_state(&self, task: usize) -> TaskState {
        // The mark is read second, so that it is seen if cancelling caused the status.
        let status = self.exit_status(task);
        if self.file(task, CANCELLED).exists() {
            return TaskState::Cancelled;
        }
        match status {
            Some(0) => TaskState::Succeeded,
            Some(status) => TaskState::Failed(status),
            None => TaskState::Lost,
        }
    }

    fn exit_status(&self, task: usize) -> Option<u8> {
        let path = self.file(task, EXIT);
        refresh_folder_of(&path);
        let text = fs::read_to_string(path).ok()?;
        text.trim().parse().ok()
    }

    /// Returns the last 16 MiB of a task's log.
    pub(super) fn logs(&self, task: usize) -> Result<String, Error> {
        let path = self.file(task, LOG);
        let mut log = Vec::new();
        unless_absent(read_end(&path, &mut log).map_err(Error::path(path)))?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    pub(super) fn fetch(&self, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.file(task, OUTPUT_FOLDER).join(file);
        refresh_folder_of(&path);
        unless_absent(files::read(&path, MAX_OUTPUT_MIB))
    }
}

/// NFS remembers that a file was absent, until its folder is opened again.
fn refresh_folder_of(file: &Path) {
    if let Some(folder) = file.parent() {
        let _ = fs::read_dir(folder);
    }
}

fn write_mark(path: PathBuf) -> Result<(), Error> {
    fs::write(&path, "").map_err(Error::path(path))
}

/// Appends the end of the file at `path` to `log`. What was read before an error stays there.
fn read_end(path: &Path, log: &mut Vec<u8>) -> io::Result<()> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(MAX_LOG_BYTES);
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(log)?;
    Ok(())
}

/// Turns the error of a missing file into `None`. A stale file counts as missing, since on a shared
/// file system that is what becomes of one that is replaced while it is read.
fn unless_absent<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(Error::Path { cause, .. })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
