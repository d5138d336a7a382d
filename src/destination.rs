//! Replaces a file in one step.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Target};

/// An output file. A bad path shows before the run, and an old file stays whole until the new
/// one is.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    /// `None` for a device or a pipe, which cannot be replaced.
    draft: Option<NamedTempFile>,
}

impl Destination {
    /// Refuses a path that is one of the `targets` or `inputs` that the run reads.
    pub fn prepare(path: &Path, targets: &[Target], inputs: &[PathBuf]) -> Result<Self, Error> {
        let libraries = targets.iter().filter_map(|target| {
            if let Target::Library(path) = target { Some(path) } else { None }
        });
        let sources: Vec<_> = libraries.chain(inputs).collect();
        let is_source = |real: PathBuf| {
            sources.iter().any(|source| source.canonicalize().is_ok_and(|it| it == real))
        };
        if path.canonicalize().is_ok_and(is_source) {
            return Err(Error::Usage(format!(
                "the output would replace {}, which the run reads",
                path.display()
            )));
        }
        Self::try_prepare(path).map_err(|cause| Error::Path { path: path.to_owned(), cause })
    }

    fn try_prepare(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => {
                return Ok(Self { path: path.to_owned(), draft: None });
            }
            _ => {}
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        path.parent().map(fs::metadata).transpose()?;
        let mut draft = tempfile::Builder::new();
        let draft = draft
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path));
        Ok(Self { path, draft: Some(draft.map_err(|cause| cause.kind())?) })
    }

    /// Where to write before calling [`finish`](Self::finish).
    pub fn draft(&self) -> &Path {
        self.draft.as_ref().map_or(&self.path, NamedTempFile::path)
    }

    /// Puts the draft in the file's place.
    pub fn finish(self) -> Result<(), Error> {
        let persisted = self.draft.map_or(Ok(()), |draft| draft.persist(&self.path).map(drop));
        persisted.map_err(|cause| Error::Path { path: self.path, cause: cause.into() })
    }

    /// Writes the draft, and finishes.
    pub fn write(self, text: &str) -> Result<(), Error> {
        fs::write(self.draft(), text)
            .map_err(|cause| Error::Path { path: self.path.clone(), cause })?;
        self.finish()
    }
}
