//! Finds and reads the files that users give, and replaces one in a single step.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Target};

/// A file's bytes, unless it has more than `most_mib` MiB.
pub(crate) fn read(path: &Path, most_mib: u64) -> Result<Vec<u8>, Error> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    let mut read = || {
        let file = File::open(path)?;
        if file.metadata()?.len() > most
            || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most
        {
            return Err(io::Error::other(format!("it is past the limit of {most_mib} MiB")));
        }
        Ok(())
    };
    read().map_err(Error::path(path)).map(|()| bytes)
}

/// The same as text, without a byte-order mark.
pub(crate) fn read_text(path: &Path, most_mib: u64) -> Result<String, Error> {
    let text = String::from_utf8(read(path, most_mib)?)
        .map_err(|_| Error::path(path)(io::Error::other("it is not UTF-8: save it as that")))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// The paths, with each folder replaced by the visible files with one of `extensions` at any depth
/// in it, in sorted order. A cache inside it, such as cargo's `target`, is left out.
pub(crate) fn walk(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    extensions: &[&str],
) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        let (path, before) = (path.as_ref(), files.len());
        if !path.is_dir() {
            files.push(path.to_owned());
            continue;
        }
        let entries =
            WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let is_wanted = |it: &DirEntry| {
            let is_cache = it.file_type().is_dir() && it.path().join("CACHEDIR.TAG").exists();
            !is_cache && !it.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in entries.filter_entry(is_wanted) {
            let fits = |it: &Path| {
                it.extension()
                    .is_some_and(|it| extensions.iter().any(|known| it.eq_ignore_ascii_case(known)))
            };
            files.extend(match entry {
                Ok(it) => (!it.file_type().is_dir() && fits(it.path())).then(|| it.into_path()),
                // It is kept, so that reading it says what is wrong.
                Err(error) => error.path().filter(|it| it.is_dir() || fits(it)).map(Path::to_owned),
            });
        }
        if files.len() == before {
            return Err(Error::path(path)(io::Error::other(format!(
                "the folder has no .{} files",
                extensions.join(" or .")
            ))));
        }
    }
    if files.is_empty() {
        Err(Error::Usage("nothing is selected: there are no files".to_owned()))
    } else {
        Ok(files)
    }
}

/// An output file. A bad path shows before the run, and an old file stays whole until the new
/// one is.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    /// A device or a pipe cannot be replaced, and is written in place.
    is_file: bool,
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
                return Ok(Self { path: path.to_owned(), is_file: false });
            }
            _ => {}
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        path.parent().map(fs::metadata).transpose()?;
        // The draft is not kept, since a run that is interrupted would leave it behind.
        let destination = Self { path, is_file: true };
        destination.draft().map(|_| destination)
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let (mut draft, folder) =
            (tempfile::Builder::new(), self.path.parent().unwrap_or(&self.path));
        Ok(draft
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .map_err(|cause| cause.kind())?)
    }

    /// Has `write` fill a draft, which then takes the file's place.
    pub fn replace<T>(self, write: impl FnOnce(&Path) -> Result<T, Error>) -> Result<T, Error> {
        if !self.is_file {
            return write(&self.path);
        }
        let draft = self.draft().map_err(Error::path(&self.path))?;
        let written = write(draft.path())?;
        draft
            .persist(&self.path)
            .map(|_| written)
            .map_err(|cause| Error::path(self.path)(cause.into()))
    }

    /// Replaces the file with `text`.
    pub fn write(self, text: &str) -> Result<(), Error> {
        let path = self.path.clone();
        self.replace(|draft| fs::write(draft, text).map_err(Error::path(path)))
    }
}
