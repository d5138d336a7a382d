//! The files of a run, from which its state can be told when nothing else remembers it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Handle, Task, TaskState};
use crate::process::OUTPUT;
use crate::{Error, files};

pub(super) const SCRIPT: &str = "task.sh";
pub(super) const LOG: &str = "log";
/// Holds the exit status.
const EXIT: &str = "exit";
const CANCELLED: &str = "cancelled";
const MOST_MIB: u64 = 256;
const MOST_LOG_BYTES: u64 = 16 << 20;

/// It has a folder for each task, named by its number.
pub(super) struct RunFolder<'a>(pub(super) &'a Handle);

/// Makes one in `parent`, and gives a handle whose id is its name.
pub(super) fn create(backend: &str, tasks: &[Task], parent: &Path) -> Result<Handle, Error> {
    let create = || {
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(parent.canonicalize()?)?;
        for (index, task) in tasks.iter().enumerate() {
            let own = folder.path().join(index.to_string());
            fs::create_dir_all(own.join("output"))?;
            fs::write(own.join(SCRIPT), script(task, &own)?)?;
        }
        Ok(folder.keep())
    };
    let folder = create().map_err(Error::path(parent))?;
    let id = folder.file_name().unwrap_or_default().display().to_string();
    Ok(Handle { backend: backend.to_owned(), id, folder, tasks: tasks.len() })
}

fn script(task: &Task, own: &Path) -> io::Result<Vec<u8>> {
    let (here, output) = (std::env::current_dir()?, own.join("output"));
    let [log, draft, exit] = [LOG, "exit.new", EXIT].map(|name| own.join(name));
    let mut script = Vec::new();
    let mut add = |before: &str, word: &OsStr| {
        script.extend(before.bytes().chain(
            shlex::bytes::try_quote(word.as_bytes()).map_err(io::Error::other)?.iter().copied(),
        ));
        io::Result::Ok(())
    };
    add("exec >>", log.as_ref())?;
    add(" 2>&1\n(cd ", here.as_ref())?;
    let env = task.env.iter().map(|(name, value)| (&**name, &**value));
    for (name, value) in env.chain([(OUTPUT, output.as_ref())]) {
        add(" && export ", &[name.as_ref(), value].join("=".as_ref()))?;
    }
    for (index, word) in task.words.iter().enumerate() {
        add(if index == 0 { " && exec " } else { " " }, word)?;
    }
    add(")\necho $? >", draft.as_ref())?;
    add(" && mv ", draft.as_ref())?;
    add(" ", exit.as_ref())?;
    Ok(script)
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
        let unended = (0..states.len()).filter(|&task| !states[task].has_ended());
        let marks =
            unended.map(|task| self.file(task, CANCELLED)).chain([self.0.folder.join(CANCELLED)]);
        marks.into_iter().try_for_each(|mark| fs::write(&mark, "").map_err(Error::path(mark)))
    }

    /// `live` is what was known of each task that had not ended, before this call.
    pub(super) fn states(&self, live: impl Fn(usize) -> Option<TaskState>) -> Vec<TaskState> {
        let state = |task| {
            let exit = fs::read_to_string(self.file(task, EXIT))
                .ok()
                .and_then(|it| it.trim().parse().ok());
            match (live(task), exit) {
                (Some(state), _) => state,
                _ if self.file(task, CANCELLED).exists() => TaskState::Cancelled,
                (None, Some(0)) => TaskState::Succeeded,
                (None, Some(status)) => TaskState::Failed(status),
                (None, None) => TaskState::Lost,
            }
        };
        (0..self.0.tasks).map(state).collect()
    }

    /// The last 16 MiB.
    pub(super) fn logs(&self, task: usize) -> Result<String, Error> {
        let (path, mut end) = (self.file(task, LOG), Vec::new());
        let read = File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_LOG_BYTES)))?;
            file.read_to_end(&mut end)
        });
        unless_absent(read.map_err(Error::path(path)))?;
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    pub(super) fn fetch(&self, task: usize, file: &str) -> Result<Option<Vec<u8>>, Error> {
        unless_absent(files::read(&self.file(task, "output").join(file), MOST_MIB))
    }
}

/// On a shared file system, a file that is replaced while it is read is stale.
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
