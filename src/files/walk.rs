//! Finds the files of one kind in folders.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::Error;

/// Replaces each folder among `paths` by the visible files with one of `extensions` at any depth
/// in it, in sorted order. A cache inside it, such as cargo's `target`, is left out.
pub(crate) fn walk(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    extensions: &[&str],
) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        let path = path.as_ref();
        if path.is_dir() {
            files.extend(in_folder(path, extensions)?);
        } else {
            files.push(path.to_owned());
        }
    }
    if files.is_empty() {
        return Err(Error::usage("nothing is selected: there are no files"));
    }
    Ok(files)
}

fn in_folder(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Error> {
    let files = matching(folder, &|path| has_extension(path, extensions));
    if files.is_empty() {
        let cause = format!("the folder has no .{} files", extensions.join(" or ."));
        return Err(Error::path(folder)(io::Error::other(cause)));
    }
    Ok(files)
}

/// The visible files at any depth in `folder` that are wanted, in sorted order. A pipe or a device
/// is no file, and reading one might never end.
pub(crate) fn matching(folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) => {
                if entry.file_type().is_file() && is_wanted(entry.path()) {
                    files.push(entry.into_path());
                }
            }
            // A path that cannot be used is kept, so that reading it says what is wrong.
            Err(error) => {
                if let Some(path) = error.path()
                    && (path.is_dir() || is_wanted(path))
                {
                    files.push(path.to_owned());
                }
            }
        }
    }
    files
}

fn is_visible(entry: &DirEntry) -> bool {
    let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    !is_cache && !is_hidden
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(extension) = path.extension() else { return false };
    extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
}
