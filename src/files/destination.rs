//! Replaces an output file in a single step.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Error;

/// An output file. A bad path shows before the run, and an old file stays whole until the new
/// one is.
#[derive(Debug)]
pub(crate) struct Destination {
    path: PathBuf,
    /// A device or a pipe cannot be replaced, so it is written in place.
    is_file: bool,
}

impl Destination {
    /// Refuses a path that cannot be written, or that is one of the `inputs` that the run reads.
    pub(crate) fn prepare(path: &Path, inputs: &[PathBuf]) -> Result<Self, Error> {
        if let Ok(output) = path.canonicalize()
            && inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == output)
        {
            let path = path.display();
            return Err(Error::usage(format!(
                "the output would replace {path}, which the run reads"
            )));
        }
        Self::try_prepare(path).map_err(Error::path(path))
    }

    fn try_prepare(path: &Path) -> io::Result<Self> {
        if let Ok(found) = fs::metadata(path) {
            if found.is_dir() {
                return Err(ErrorKind::IsADirectory.into());
            }
            if !found.is_file() {
                return Ok(Self { path: path.to_owned(), is_file: false });
            }
        }
        let path = path.canonicalize().or_else(|_| path::absolute(path))?;
        if let Some(folder) = path.parent() {
            fs::metadata(folder)?;
        }
        let destination = Self { path, is_file: true };
        // The draft is not kept, since a run that is interrupted would leave it behind.
        destination.draft()?;
        Ok(destination)
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let permissions = Permissions::from_mode(0o666);
        let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        // The full error names the draft, which would mean nothing to the user.
        draft.map_err(|cause| cause.kind().into())
    }

    /// Has `write` fill a draft, which then takes the file's place.
    pub(crate) fn replace<T>(
        self,
        write: impl FnOnce(&Path) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.is_file {
            return write(&self.path);
        }
        let draft = self.draft().map_err(Error::path(&self.path))?;
        let written = write(draft.path())?;
        match draft.persist(&self.path) {
            Ok(_) => Ok(written),
            Err(cause) => Err(Error::Path { path: self.path, cause: cause.into() }),
        }
    }

    /// Replaces the file with `text`.
    pub(crate) fn write(self, text: &str) -> Result<(), Error> {
        let path = self.path.clone();
        self.replace(|draft| fs::write(draft, text).map_err(Error::path(path)))
    }
}
