//! Decides whether an output may be written, and writes it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use super::draft::Draft;
use crate::error::Error;

/// A kind of file that the kit writes. An output replaces only a file of its own kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileKind {
    /// What a message calls it, as in "a report".
    pub(crate) name: &'static str,
    /// Whether the file at a path is of this kind.
    pub(crate) matches: fn(&Path) -> bool,
}

/// An output. A bad path shows before the run, and an old file stays whole until the new one is.
#[derive(Debug)]
pub(crate) struct Destination {
    /// The path as it was given.
    path: PathBuf,
    kind: FileKind,
    place: Place,
}

#[derive(Debug)]
enum Place {
    /// The absolute path of a file, past any links.
    File(PathBuf),
    /// A device or a pipe, which cannot be replaced.
    Stream,
    /// The standard streams may lead to a file that is being added to, such as a log.
    StandardOutput,
    StandardError,
}

impl Destination {
    /// Refuses a path that cannot be written, that is one of the `inputs` that the run reads, or
    /// that holds a file of another kind.
    pub(crate) fn prepare(path: &Path, kind: FileKind, inputs: &[PathBuf]) -> Result<Self, Error> {
        if is_among(path, inputs) {
            return Err(Error::ReplacesInput { path: path.to_owned() });
        }
        let place = Place::of(path).map_err(Error::path(path))?;
        let destination = Self { path: path.to_owned(), kind, place };
        destination.require_own_kind()?;
        if let Place::File(_) = destination.place {
            // This shows whether the folder can be written to.
            destination.draft()?;
        }
        Ok(destination)
    }

    pub(crate) fn is_standard_output(&self) -> bool {
        matches!(self.place, Place::StandardOutput)
    }

    /// The file that would be replaced, if there is one and it is not empty.
    pub(crate) fn earlier_file(&self) -> Option<&Path> {
        let Place::File(file) = &self.place else { return None };
        let has_bytes = file.metadata().is_ok_and(|found| found.len() > 0);
        has_bytes.then_some(file)
    }

    /// Makes others who call this for the same folder wait, until the lock is dropped. Some file
    /// systems have no locks.
    pub(crate) fn lock_folder(&self) -> Option<File> {
        let folder = File::open(self.folder()?).ok()?;
        folder.lock().ok()?;
        Some(folder)
    }

    /// Replaces the file with `text`.
    pub(crate) fn write(&self, text: &str) -> Result<(), Error> {
        let Place::File(_) = self.place else { return self.pour(text.as_bytes()) };
        let draft = self.draft()?;
        draft.file().write_all(text.as_bytes()).map_err(Error::path(&self.path))?;
        self.replace_with(&draft)
    }

    /// An empty draft for [`replace_with`](Self::replace_with).
    pub(crate) fn draft(&self) -> Result<Draft, Error> {
        match self.folder() {
            Some(folder) => Draft::new_in(folder).map_err(Error::path(&self.path)),
            None => Draft::temporary(),
        }
    }

    /// Puts a draft that has been filled in the file's place.
    pub(crate) fn replace_with(&self, draft: &Draft) -> Result<(), Error> {
        let Place::File(file) = &self.place else {
            return self.pour(draft.rewound().map_err(Error::path(&self.path))?);
        };
        // Another file may have appeared during the run.
        self.require_own_kind()?;
        draft.save_as(file).map_err(Error::path(&self.path))
    }

    /// Writes to a destination that is no file.
    fn pour(&self, mut bytes: impl io::Read) -> Result<(), Error> {
        let stream = match self.place {
            Place::StandardOutput => duplicate(io::stdout().as_fd()),
            Place::StandardError => duplicate(io::stderr().as_fd()),
            Place::Stream | Place::File(_) => File::options().write(true).open(&self.path),
        };
        let mut stream = stream.map_err(Error::path(&self.path))?;
        io::copy(&mut bytes, &mut stream).map_err(Error::path(&self.path))?;
        Ok(())
    }

    fn folder(&self) -> Option<&Path> {
        match &self.place {
            Place::File(file) => file.parent(),
            _ => None,
        }
    }

    fn require_own_kind(&self) -> Result<(), Error> {
        match self.earlier_file() {
            Some(file) if !(self.kind.matches)(file) => {
                Err(Error::ReplacesOtherKind { path: self.path.clone(), kind: self.kind.name })
            }
            _ => Ok(()),
        }
    }
}

impl Place {
    fn of(path: &Path) -> io::Result<Self> {
        let found = match fs::metadata(path) {
            Ok(found) => found,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return new_file(path).map(Self::File);
            }
            Err(cause) => return Err(cause),
        };
        if found.is_dir() {
            Err(ErrorKind::IsADirectory.into())
        } else if leads_to(io::stdout().as_fd(), &found) {
            Ok(Self::StandardOutput)
        } else if leads_to(io::stderr().as_fd(), &found) {
            Ok(Self::StandardError)
        } else if found.is_file() {
            path.canonicalize().map(Self::File)
        } else {
            Ok(Self::Stream)
        }
    }
}

/// Where a file that does not exist yet would be. The path may be a link to it.
fn new_file(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::metadata(folder)?;
    match path.read_link() {
        Ok(target) => new_file(&folder.join(target)),
        Err(_) => Ok(path),
    }
}

/// Whether `path` is a file, and one of `others` under any name.
fn is_among(path: &Path, others: &[PathBuf]) -> bool {
    let Ok(file) = path.metadata() else { return false };
    let mut others = others.iter().flat_map(fs::metadata);
    file.is_file() && others.any(|other| is_same_file(&file, &other))
}

fn leads_to(descriptor: BorrowedFd<'_>, file: &Metadata) -> bool {
    let opened = duplicate(descriptor).and_then(|opened| opened.metadata());
    opened.is_ok_and(|opened| is_same_file(file, &opened))
}

fn duplicate(descriptor: BorrowedFd<'_>) -> io::Result<File> {
    descriptor.try_clone_to_owned().map(File::from)
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.dev() == other.dev() && one.ino() == other.ino()
}
