//! A temporary file that an interrupted run does not leave behind.

use std::env;
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};
use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::{NamedTempFile, TempPath};

use crate::error::Error;

/// A file that has no name until it is saved, so it is gone however the process ends.
#[derive(Debug)]
pub(crate) struct Draft {
    file: File,
    /// Only Linux can open a file that has no name a second time. Elsewhere a draft needs one.
    name: Option<TempPath>,
}

impl Draft {
    /// A draft in the folder for temporary files.
    pub(crate) fn temporary() -> Result<Self, Error> {
        Self::new_in(&env::temp_dir()).map_err(super::in_temporary_folder)
    }

    pub(super) fn new_in(folder: &Path) -> io::Result<Self> {
        if cfg!(target_os = "linux") {
            let file = tempfile::tempfile_in(folder).map_err(without_path)?;
            return Ok(Self { file, name: None });
        }
        let (file, name) = hidden_file(folder)?.into_parts();
        Ok(Self { file, name: Some(name) })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// The file, to be read from its start.
    pub(super) fn rewound(&self) -> io::Result<&File> {
        self.file().rewind()?;
        Ok(&self.file)
    }

    /// A path by which this process, and those that it starts from now on, can open the draft.
    pub(crate) fn share(&self) -> io::Result<PathBuf> {
        fcntl_setfd(&self.file, FdFlags::empty())?;
        Ok(self.path())
    }

    fn path(&self) -> PathBuf {
        match &self.name {
            Some(name) => name.to_path_buf(),
            None => format!("/dev/fd/{}", self.file.as_raw_fd()).into(),
        }
    }

    /// Takes the place of `file` in one step, with the owner and the mode that it had.
    pub(super) fn save_as(&self, file: &Path) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        take_over_access(&self.file, file)?;
        let link = |name: &Path| Ok(linkat(CWD, self.path(), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        if let Ok(linked) = tempfile::Builder::new().make_in(folder, link) {
            return Ok(linked.persist(file)?);
        }
        // Some file systems cannot give a name to a file that has none.
        let copy = hidden_file(folder)?;
        take_over_access(copy.as_file(), file)?;
        io::copy(&mut self.rewound()?, &mut copy.as_file())?;
        copy.persist(file)?;
        Ok(())
    }
}

fn hidden_file(folder: &Path) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(0o666);
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(without_path)
}

/// The full error names the draft, which would mean nothing to the user.
fn without_path(cause: io::Error) -> io::Error {
    cause.kind().into()
}

/// Gives `new` the owner, group and mode of `old`, if that exists.
fn take_over_access(new: &File, old: &Path) -> io::Result<()> {
    let Ok(old) = old.metadata() else { return Ok(()) };
    // Most users may not give a file away, which must not keep them from writing it.
    let _ = fchown(new, None, Some(old.gid()));
    let _ = fchown(new, Some(old.uid()), None);
    // A file system that has one mode for all files may refuse even that one.
    if new.metadata()?.mode() == old.mode() {
        return Ok(());
    }
    new.set_permissions(old.permissions())
}
